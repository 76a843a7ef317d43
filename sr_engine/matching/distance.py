"""Exact distances between descriptors."""

from collections.abc import Sequence

import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats
from sr_engine.features.scene import SCENE_FEATURES, SEGMENT_FEATURES, Descriptor, Feature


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


def segment_distances(query: Descriptor, others: Sequence[Descriptor]) -> Floats:
    return np.sum(list(feature_distances(SEGMENT_FEATURES, query, others).values()), axis=0)
