"""Fit what scene description needs: textons, the features' weights, and the blur cut."""

from pathlib import Path

import cv2
import numpy as np
from scipy.sparse.linalg import svds

from sr_engine import assets
from sr_engine.arrays import Bytes, Floats, size_of
from sr_engine.features import textons
from sr_engine.features.keypoints import find_keypoints
from sr_engine.features.scene import INDEX_SIDE, SCENE_FEATURES, Descriptor, SceneView
from sr_engine.features.sharpness import sharpness
from sr_engine.features.words import bag_of_words
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize, with_long_side
from sr_engine.matching.distance import (
    OVERALL_LENGTH,
    feature_distances,
    raw_word_distances,
    weighted_vector,
)

_RESPONSES_A_PHOTO = 60  # pixels whose filter responses are clustered
_PHOTOS_A_QUERY = 20
_LARGEST_COORDINATE = 127  # so that the main axes fit into signed bytes
_TAIL = 0.01
_BLUR_SIGMA, _BLUR_SIDE = 3, 800  # the least blur that the filter must notice, and at what size


def k_means(points: Floats, count: int, *, rounds: int = 25) -> Floats:
    """The (count, D) centres of (N, D) points. With fewer points than clusters, some repeat."""
    points = np.resize(points, (max(len(points), count), points.shape[1]))
    cv2.setRNGSeed(0)
    stop = (cv2.TERM_CRITERIA_MAX_ITER, rounds, 0)
    return cv2.kmeans(np.ascontiguousarray(points), count, None, stop, 1, cv2.KMEANS_PP_CENTERS)[2]


def principal_axes(points: Floats, count: int) -> tuple[Floats, Floats]:
    """The mean, and the directions of most variance as columns. With too few points, the last are zero."""
    mean, found = points.mean(axis=0), min(count, len(points) - 1)
    axes = svds(points - mean, found, random_state=0)[2][::-1].T
    return mean, np.pad(axes, ((0, 0), (0, count - found)))


def fit_textons(photos: list[Bytes], out: Path) -> None:
    rng = np.random.default_rng(0)
    greys = (luma(resize(photo, with_long_side(size_of(photo), INDEX_SIDE))) for photo in photos)
    samples = [rng.choice(textons.filter_responses(grey).T, _RESPONSES_A_PHOTO) for grey in greys]
    np.savez(out / "textons.npz", centres=k_means(np.concatenate(samples), textons.TEXTONS))


def fit_weights(photos: list[Bytes], out: Path) -> None:
    """Weigh the features against each other, and find the main axes of all of them together."""
    descriptors = [SceneView(photo).describe() for photo in photos]
    _fit_spreads(photos, descriptors, out)
    assets.arrays.cache_clear()  # the axes are those of vectors that the new spreads weigh
    _fit_overall_axes(descriptors, out)


def _fit_spreads(photos: list[Bytes], descriptors: list[Descriptor], out: Path) -> None:
    """How much each feature's distance varies from a query to other photos."""
    bags = [bag_of_words(find_keypoints(luma(photo)).descriptors) for photo in photos]
    queries = len(photos) // _PHOTOS_A_QUERY + 1
    rows = [
        feature_distances(SCENE_FEATURES, descriptors[n], descriptors[queries:])
        | {"words": raw_word_distances(bags[n], bags[queries:])}
        for n in range(queries)
    ]
    np.savez(
        out / "spreads.npz",
        allow_pickle=False,
        **{name: np.mean([row[name].std() for row in rows]) for name in rows[0]},
    )


def _fit_overall_axes(descriptors: list[Descriptor], out: Path) -> None:
    vectors = np.stack([weighted_vector(descriptor) for descriptor in descriptors])
    mean, axes = principal_axes(vectors, OVERALL_LENGTH)
    axes *= _LARGEST_COORDINATE / np.abs((vectors - mean) @ axes).max()
    np.savez(out / "overall.npz", mean=mean, axes=axes.astype(np.float16))


def fit_blur_cut(photos: list[Bytes], out: Path) -> None:
    """Halfway between the softest 1% of the photos, and the sharpest 1% of them once blurred."""
    sharp = [sharpness(luma(photo)) for photo in photos]
    soft = [sharpness(out_of_focus(photo)) for photo in photos]
    cut = (np.quantile(sharp, _TAIL) + np.quantile(soft, 1 - _TAIL)) / 2
    np.savez(out / "sharpness.npz", cut=cut)


def out_of_focus(photo: Bytes) -> Floats:
    """Its grey levels, just blurred enough that the filter must notice."""
    return np.rint(blur(luma(photo), _BLUR_SIGMA * max(photo.shape) / _BLUR_SIDE))
