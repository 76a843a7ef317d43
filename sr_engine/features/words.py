"""Sparse bags of visual words, softly assigned as in Philbin et al. 2008."""

from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from sr_engine import assets
from sr_engine.arrays import Bytes, Floats, Ints
from sr_engine.compute import compiled
from sr_engine.features.keypoints import LENGTH, UNIT

BRANCHES = 200
"""The vocabulary is a two-level tree, with this many branches and as many words on each."""
_BRANCHES_SEARCHED = _NEAREST = 3
_VARIANCE = 0.012  # for projected unit descriptors
_LEAST_SHARE = 0.3  # fainter votes would lengthen every search for little
_AT_ONCE = 4  # dimensions in each pass over the centres
_FAR = 2**30  # a squared distance that any centre beats


class Words(NamedTuple):
    """A unit tf-idf vector."""

    indices: Ints
    values: Floats


class Tree(NamedTuple):
    """The vocabulary, with the centres along the last axis so that their distances vectorise."""

    branches: Bytes
    """(LENGTH, BRANCHES)."""
    words: Bytes
    """(BRANCHES, LENGTH, BRANCHES)."""

    @classmethod
    def of(cls, branches: Bytes, words: Bytes) -> Self:
        """From arrays with a centre in each row."""
        assert branches.shape == words.shape[1:] == (BRANCHES, LENGTH) and len(words) == BRANCHES
        return cls(branches.T.copy(), words.mT.copy())


def bag_of_words(descriptors: Bytes) -> Words:
    """From the (N, LENGTH) descriptors of a photo's `Keypoints`."""
    vocabulary = assets.arrays("words.npz")
    indices, counts = count_words(descriptors, _tree_in(assets.FOLDER))
    # The root keeps a repeated pattern, such as windows, from outvoting the rest.
    values = np.sqrt(counts) * vocabulary["idf"][indices]
    return Words(indices, (values / max(float(np.linalg.norm(values)), 1e-9)).astype(np.float32))


@cache
def _tree_in(_folder: Path) -> Tree:
    vocabulary = assets.arrays("words.npz")
    return Tree.of(vocabulary["branches"], vocabulary["words"])


def count_words(descriptors: Bytes, tree: Tree) -> tuple[Ints, Floats]:
    """The words that get votes, in order, and the sum of the votes for each."""
    nearest, distances = _nearest_words(descriptors, *tree)
    shares = np.exp((distances[:, :1] - distances) / (2 * _VARIANCE * UNIT**2))
    shares /= shares.sum(axis=1, keepdims=True)
    kept = shares >= _LEAST_SHARE
    indices, which = np.unique(nearest[kept], return_inverse=True)
    return indices, np.bincount(which, shares[kept]).astype(np.float32)


@compiled
def _nearest_words(descriptors: Bytes, branches: Bytes, words: Bytes) -> tuple[Ints, Ints]:
    nearest = np.zeros((len(descriptors), _NEAREST), np.int32)
    distances = np.full((len(descriptors), _NEAREST), _FAR, np.int32)
    for n in range(len(descriptors)):
        chosen = np.zeros(_BRANCHES_SEARCHED, np.int32)
        _keep_nearest(
            descriptors[n], branches, 0, chosen, np.full(_BRANCHES_SEARCHED, _FAR, np.int32)
        )
        for branch in chosen:
            _keep_nearest(
                descriptors[n], words[branch], int(branch) * BRANCHES, nearest[n], distances[n]
            )
    return nearest, distances


@compiled
def _keep_nearest(descriptor: Bytes, centres: Bytes, first: int, best: Ints, least: Ints) -> None:
    """Insert any closer centres, numbered from `first`, into the sorted `best` and `least`."""
    distances = np.zeros(BRANCHES, np.float32)
    for k in range(0, LENGTH, _AT_ONCE):
        for index in range(BRANCHES):
            for step in range(_AT_ONCE):
                gap = np.float32(descriptor[k + step]) - np.float32(centres[k + step, index])
                distances[index] += gap * gap
    for index, distance in enumerate(distances):
        if distance >= least[-1]:
            continue
        place = len(best)
        while place and distance < least[place - 1]:
            place -= 1
            if place + 1 < len(best):
                best[place + 1], least[place + 1] = best[place], least[place]
        best[place], least[place] = first + index, distance
