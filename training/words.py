"""Fit the projection of keypoint descriptors, and the vocabulary of visual words."""

from pathlib import Path

import numpy as np

from sr_engine import assets
from sr_engine.arrays import Bytes, to_bytes
from sr_engine.features import keypoints, words
from sr_engine.imaging.colour import luma
from training.scenes import k_means, principal_axes


def fit_words(photos: list[Bytes], out: Path) -> None:
    side, count = keypoints.LIBRARY_SIDE, keypoints.LIBRARY_COUNT
    raw = np.concatenate(
        [keypoints.root_sift(luma(photo), side, count).descriptors for photo in photos[::6]]
    )
    mean, axes = principal_axes(raw, keypoints.LENGTH)
    np.savez(out / "keypoints.npz", mean=mean, axes=axes)
    assets.arrays.cache_clear()

    photos = [*photos, *(photo[:, ::-1] for photo in photos)]
    by_photo = [keypoints.find_keypoints(luma(photo)).descriptors for photo in photos]
    points = np.concatenate(by_photo).astype(np.float32)
    branches = k_means(points[::16], words.BRANCHES)
    nearest = (points @ branches.T - (branches**2).sum(axis=1) / 2).argmax(axis=1)
    leaves = np.stack(
        [k_means(points[nearest == n], words.BRANCHES, rounds=8) for n in range(words.BRANCHES)]
    )
    tree = to_bytes(branches), to_bytes(leaves.reshape(-1, keypoints.LENGTH)).reshape(leaves.shape)
    laid_out = words.Tree.of(*tree)
    seen = np.concatenate([words.count_words(descriptors, laid_out)[0] for descriptors in by_photo])
    idf = np.log(len(photos) / (1 + np.bincount(seen, minlength=words.BRANCHES**2)))
    np.savez_compressed(
        out / "words.npz", branches=tree[0], words=tree[1], idf=idf.astype(np.float16)
    )
