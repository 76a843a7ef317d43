"""Fit the projection of keypoint descriptors, and the vocabulary of visual words."""

from pathlib import Path

import numpy as np

from sr_engine import assets
from sr_engine.arrays import Bytes, to_bytes
from sr_engine.features import keypoints, words
from sr_engine.imaging.colour import luma
from training.scenes import k_means, principal_axes

_PHOTO_STEP, _POINT_STEP = 6, 16  # the projection and the branches are fitted to every so many
_LEAF_ROUNDS = 8


def fit_words(photos: list[Bytes], out: Path) -> None:
    _fit_projection(photos[::_PHOTO_STEP], out)
    assets.arrays.cache_clear()  # the vocabulary is of descriptors in the new projection
    _fit_vocabulary([*photos, *(photo[:, ::-1] for photo in photos)], out)


def _fit_projection(photos: list[Bytes], out: Path) -> None:
    side, count = keypoints.LIBRARY_SIDE, keypoints.LIBRARY_COUNT
    raw = np.concatenate(
        [keypoints.root_sift(luma(photo), side, count).descriptors for photo in photos]
    )
    mean, axes = principal_axes(raw, keypoints.LENGTH)
    np.savez(out / "keypoints.npz", mean=mean, axes=axes)


def _fit_vocabulary(photos: list[Bytes], out: Path) -> None:
    """A tree of two levels by k-means, and the inverse document frequency of each of its leaves."""
    by_photo = [keypoints.find_keypoints(luma(photo)).descriptors for photo in photos]
    points = np.concatenate(by_photo).astype(np.float32)
    branches = k_means(points[::_POINT_STEP], words.BRANCHES)
    nearest = (points @ branches.T - (branches**2).sum(axis=1) / 2).argmax(axis=1)
    leaves = np.stack(
        [
            k_means(points[nearest == n], words.BRANCHES, rounds=_LEAF_ROUNDS)
            for n in range(words.BRANCHES)
        ]
    )
    tree = to_bytes(branches), to_bytes(leaves.reshape(-1, keypoints.LENGTH)).reshape(leaves.shape)
    laid_out = words.Tree.of(*tree)
    seen = np.concatenate([words.count_words(descriptors, laid_out)[0] for descriptors in by_photo])
    idf = np.log(len(photos) / (1 + np.bincount(seen, minlength=words.BRANCHES**2)))
    np.savez_compressed(
        out / "words.npz", branches=tree[0], words=tree[1], idf=idf.astype(np.float16)
    )
