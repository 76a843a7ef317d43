"""Exact distances between descriptors."""

from collections.abc import Sequence

import numpy as np

from sr_engine import assets
from sr_engine.arrays import Bytes, Floats, to_bytes
from sr_engine.features.scene import SCENE_FEATURES, SEGMENT_FEATURES, Descriptor, Feature
from sr_engine.features.words import BRANCHES, Words

OVERALL_LENGTH = 128
_CHI_SQUARE = 0.7  # over the squared distance of root histograms, it lies between 0.5 and 1
_CHANCE_COSINE = 0.02


def chi_square(first: Floats, second: Floats) -> Floats:
    """Along the last axis: 0 for equal histograms and 1 for disjoint ones."""
    return 0.5 * ((first - second) ** 2 / np.maximum(first + second, 1e-12)).sum(axis=-1)


def feature_distances(
    features: dict[str, Feature], query: Descriptor, others: Sequence[Descriptor]
) -> dict[str, Floats]:
    """Chi-square for histograms and squared Euclidean distance for the rest, to each of `others`."""
    distances = {}
    for name, feature in features.items():
        ours = query[name] / np.float32(255)
        theirs = (
            np.array([other[name] for other in others], np.float32).reshape(-1, len(ours)) / 255
        )
        distances[name] = (
            chi_square(ours**2, theirs**2)
            if feature.is_histogram
            else ((ours - theirs) ** 2).sum(-1)
        )
    return distances


def scene_distances(query: Descriptor, others: Sequence[Descriptor]) -> dict[str, Floats]:
    """Each feature's distances over their spread in ordinary photos, so that all count equally."""
    spreads = assets.arrays("spreads.npz")
    raw = feature_distances(SCENE_FEATURES, query, others)
    return {name: distances / spreads[name] for name, distances in raw.items()}


def word_distances(query: Words, others: Sequence[Words]) -> Floats:
    """Like `scene_distances`, for visual words.

    Unrelated photos share almost no words and one place shares many. The logarithm keeps that
    from swamping the other features.
    """
    return raw_word_distances(query, others) / assets.arrays("spreads.npz")["words"]


def raw_word_distances(query: Words, others: Sequence[Words]) -> Floats:
    dense = np.zeros(BRANCHES**2, np.float32)
    dense[query.indices] = query.values
    cosines = np.array([dense[other.indices] @ other.values for other in others], np.float32)
    return np.maximum(-np.log((cosines + _CHANCE_COSINE) / (1 + _CHANCE_COSINE)), 0)


def weighted_vector(descriptor: Descriptor) -> Floats:
    """All dense features in one vector, in which squared distance is about the sum of theirs."""
    spreads = assets.arrays("spreads.npz")
    return (
        np.concatenate(
            [
                descriptor[name]
                * np.sqrt((_CHI_SQUARE if f.is_histogram else 1) / spreads[name], dtype=np.float32)
                for name, f in SCENE_FEATURES.items()
            ]
        )
        / 255
    )


def overall_vector(descriptor: Descriptor) -> Bytes:
    """`weighted_vector` cut to its main axes, so that one graph search can stand for all features."""
    model = assets.arrays("overall.npz")
    return to_bytes((weighted_vector(descriptor) - model["mean"]) @ model["axes"] + 128)


def segment_distances(query: Descriptor, others: Sequence[Descriptor]) -> Floats:
    return np.sum(list(feature_distances(SEGMENT_FEATURES, query, others).values()), axis=0)
