"""Fit what scene description needs: textons, each feature's spread, and the blur cut."""

from pathlib import Path

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, size_of
from sr_engine.features import textons
from sr_engine.features.scene import INDEX_SIDE, SCENE_FEATURES, SceneView
from sr_engine.features.sharpness import sharpness
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize, with_long_side
from sr_engine.matching.distance import feature_distances


def k_means(points: Floats, count: int, *, rounds: int = 25) -> Floats:
    cv2.setRNGSeed(0)
    stop = (cv2.TERM_CRITERIA_MAX_ITER, rounds, 0)
    return cv2.kmeans(np.ascontiguousarray(points), count, None, stop, 1, cv2.KMEANS_PP_CENTERS)[2]


def fit_textons(photos: list[Bytes], out: Path) -> None:
    rng = np.random.default_rng(0)
    greys = (luma(resize(photo, with_long_side(size_of(photo), INDEX_SIDE))) for photo in photos)
    samples = [rng.choice(textons.filter_responses(grey).T, 60) for grey in greys]
    np.savez(out / "textons.npz", centres=k_means(np.concatenate(samples), textons.TEXTONS))


def fit_spreads(photos: list[Bytes], out: Path) -> None:
    """How much each feature's distance varies from one query to all the other photos."""
    descriptors = [SceneView(photo).describe() for photo in photos]
    distances = [feature_distances(SCENE_FEATURES, q, descriptors[100:]) for q in descriptors[:100]]
    spreads = {name: np.mean([row[name].std() for row in distances]) for name in SCENE_FEATURES}
    np.savez(out / "spreads.npz", **spreads)


def fit_blur_cut(photos: list[Bytes], out: Path) -> None:
    np.savez(out / "sharpness.npz", cut=np.quantile([sharpness(luma(p)) for p in photos], 0.01))
