"""The learning phase: parents of each patch's nearest neighbours, one level down the pyramid."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sr_engine.arrays import Floats, Ints, size_of
from sr_engine.compute import compiled
from sr_engine.imaging.resample import resize
from sr_engine.methods.self_similarity.prefetch import prefetch
from sr_engine.methods.self_similarity.recipe import Recipe
from sr_engine.methods.self_similarity.search import NEIGHBOURS, BestBinFirst, ExactSearch

SIDE = 3
_FAINT = 5.0  # added to a patch's contrast, so that noise is not magnified
_LEAST_SIDE = 4  # pixels of the smaller copy, so that it has NEIGHBOURS patches to offer
_LOOK_AHEAD = 2  # nodes, which take about as long as a read from memory


def patches(grey: Floats, scale: int = 1) -> Floats:
    """(H, W, pixels): the patch around each pixel of an image `scale` times smaller."""
    windows = sliding_window_view(np.pad(grey, scale, mode="symmetric"), (SIDE * scale,) * 2)[
        ::scale, ::scale
    ]
    return windows.reshape(*size_of(windows), -1)


class Examples:
    """Pairs of a small patch and its parent, from (H, W) levels and their copy `scale` times smaller."""

    def __init__(self, grey: Floats, scale: int, recipe: Recipe) -> None:
        self._recipe, self._turns = recipe, _symmetries(SIDE * scale)
        grey = np.pad(
            grey, [(0, max(_LEAST_SIDE * scale - n, 0)) for n in grey.shape], mode="symmetric"
        )
        lower = (len(grey) // scale, grey.shape[1] // scale)
        grey = grey[: lower[0] * scale, : lower[1] * scale]
        keys, mean, contrast, turn = self._normalise(
            patches(resize(grey, lower)).reshape(-1, SIDE**2)
        )
        parents = (patches(grey, scale).reshape(len(keys), -1) - mean[:, None]) / contrast[:, None]
        self._parents = np.take_along_axis(parents, self._turns[turn], axis=1)
        self._search = (ExactSearch if recipe.exact_search else BestBinFirst)(keys @ _COSINES)

    def candidates(self, small: Floats) -> tuple[Floats, Floats]:
        """For (H, W, 9) patches: (H, W, 10, side, side) parents, best first, and mean squared errors."""
        keys, mean, contrast, turn = self._normalise(small.reshape(-1, SIDE**2))
        squares, nearest = self._search.nearest(keys @ _COSINES)
        parents = _gather(
            self._parents, nearest, np.argsort(self._turns, axis=1), turn, mean, contrast
        )
        errors = squares * (contrast[:, None] / SIDE) ** 2
        shape, side = (*size_of(small), NEIGHBOURS), round(parents.shape[-1] ** 0.5)
        return parents.reshape(*shape, side, side), errors.reshape(shape)

    def _normalise(self, small: Floats) -> tuple[Floats, Floats, Floats, Ints]:
        """Each patch in a standard form, with its mean, contrast and turn.

        Turning every patch so that it brightens most to the right, then downwards, does the work of
        storing all eight turns.
        """
        if not self._recipe.normalise:
            zeros = np.zeros(len(small), np.float32)
            return small, zeros, zeros + 1, zeros.astype(np.int64)
        mean = small @ np.full(SIDE**2, 1 / SIDE**2, np.float32)
        centred = small - mean[:, None]
        contrast = np.sqrt(np.einsum("ij,ij->i", centred, centred) / SIDE**2) + np.float32(_FAINT)
        turns = _symmetries(SIDE)
        turn = (centred @ _SLOPE[np.argsort(turns, axis=1)].T).argmax(axis=1)
        return (
            np.take_along_axis(centred, turns[turn], axis=1) / contrast[:, None],
            mean,
            contrast,
            turn,
        )


def _symmetries(side: int) -> Ints:
    """(8, side * side) orders of a patch's pixels, the first unchanged."""
    grid = np.arange(side * side).reshape(side, side)
    return np.array([np.rot90(g, k).ravel() for g in (grid, grid.T) for k in range(4)])


_SLOPE = np.add.outer([-1, 0, 1], [-2, 0, 2]).ravel().astype(np.float32)
# A rotation that gathers most variance on a few axes, which is what a k-d tree splits along.
_BASIS = np.array([[1, 1, 1], [-1, 0, 1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
_COSINES = np.kron(_BASIS, _BASIS).T.astype(np.float32)


@compiled
def _gather(
    parents: Floats, nearest: Ints, orders: Ints, turn: Ints, mean: Floats, contrast: Floats
) -> Floats:
    """The nearest examples' parents, each given its node's turn, mean and contrast back."""
    out = np.empty((len(nearest), NEIGHBOURS, parents.shape[1]), np.float32)
    for node in range(len(nearest)):
        order, level, gain = orders[turn[node]], mean[node], contrast[node]
        upcoming = nearest[min(node + _LOOK_AHEAD, len(nearest) - 1)]
        for n in range(NEIGHBOURS):
            prefetch(parents[upcoming[n]])
            parent, into = parents[nearest[node, n]], out[node, n]
            for k in range(len(order)):
                into[k] = level + gain * parent[np.uint64(order[k])]
    return out
