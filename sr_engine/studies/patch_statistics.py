"""How well a set of example images could serve to double a photo (Sun and Hays, section 3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sr_engine.arrays import Floats, Ints, size_of
from sr_engine.imaging.resample import resize, scaled

SIDE = 5  # pixels on each side of a patch
PREDICTORS = 9  # the nearest blurred patches, whose sharp forms predict a query's
VARIANCE = 50.0  # of the Gaussian that weighs a predictor by its distance
GRADIENT_EDGES = np.arange(0, 45, 5)  # between the bands, in levels a pixel
MEASURES = (
    "Expressiveness (distance to the nearest patch)",
    "Prediction error",
    "Prediction uncertainty",
)
_EXCLUDED_RADIUS = 10
_LEAST_PHOTO_SIDE = 32  # in a smaller photo, the excluded window could hide every example
_BLOCK = 64  # distances of which the search first takes only the least
_PYRAMID_STEP, _PYRAMID_LEVELS = 0.8, 7


@dataclass(frozen=True)
class Queries:
    """Patches of a photo, drawn evenly from each band of gradient magnitude."""

    high: Floats
    """(N, 25) levels, each patch without its mean."""
    low: Floats
    """The same patches of the photo once it has been halved and doubled again."""
    places: Floats
    """Their centres, as shares of the height and width."""
    bands: Ints


def draw_queries(grey: Floats, per_band: int, rng: np.random.Generator) -> Queries:
    """Up to `per_band` patches for each band, from (H, W) levels. A tiny photo gives none."""
    if min(grey.shape) < _LEAST_PHOTO_SIDE:
        none = np.empty((0, SIDE**2), np.float32)
        return Queries(none, none, np.empty((0, 2)), np.empty(0, int))
    magnitudes = sliding_window_view(np.hypot(*np.gradient(grey)), (SIDE, SIDE)).mean(axis=(2, 3))
    bands = np.digitize(magnitudes.ravel(), GRADIENT_EDGES) - 1
    members = (np.flatnonzero(bands == band) for band in range(len(GRADIENT_EDGES) - 1))
    chosen = np.concatenate([rng.choice(m, min(per_band, len(m)), replace=False) for m in members])
    places = (np.column_stack(np.unravel_index(chosen, magnitudes.shape)) + SIDE / 2) / grey.shape
    return Queries(_patches(grey)[chosen], _patches(_blurred(grey))[chosen], places, bands[chosen])


def internal_scales(grey: Floats) -> list[Floats]:
    """The photo at its own size and at ever smaller ones, to serve as its own examples."""
    return [
        resize(grey, scaled(size_of(grey), _PYRAMID_STEP**step)) for step in range(_PYRAMID_LEVELS)
    ]


def measure(
    queries: Queries, examples: Sequence[Floats], *, hide_own_place: bool = False
) -> Floats:
    """(3, queries) values of the `MEASURES`, by exact search.

    `hide_own_place` is for examples that are the photo itself: a 21 x 21 window there is left out.
    """
    nearest, distances, parents = [], [], []
    for example in (image for image in examples if min(image.shape) >= 2 * SIDE):
        high, low = _patches(example), _patches(_blurred(example))
        hidden = _around(queries.places, example) if hide_own_place else []
        nearest.append(_nearest(queries.high, high, 1, hidden)[1])
        found, apart = _nearest(queries.low, low, PREDICTORS, hidden)
        distances.append(apart)
        parents.append(high[found])
    error, uncertainty = _prediction(queries.high, np.hstack(parents), np.hstack(distances))
    return np.stack([np.sqrt(np.hstack(nearest).min(axis=1)), error, uncertainty])


def _prediction(truth: Floats, parents: Floats, distances: Floats) -> tuple[Floats, Floats]:
    """The squared error and the variance of the weighted mean of each query's nearest parents.

    `parents` is (N, K, 25) sharp patches, and `distances` is how far their blurred forms lie.
    """
    best = np.argsort(distances, axis=1)[:, :PREDICTORS]
    apart = np.take_along_axis(distances, best, axis=1)
    predictors = np.take_along_axis(parents, best[..., None], axis=1)
    weights = np.exp((apart[:, :1] - apart) / (2 * VARIANCE))[..., None]
    weights /= weights.sum(axis=1, keepdims=True)
    predicted = (weights * predictors).sum(axis=1)
    error = ((predicted - truth) ** 2).sum(axis=1)
    return error, (weights * (predictors - predicted[:, None]) ** 2).sum(axis=(1, 2))


def _blurred(grey: Floats) -> Floats:
    return resize(resize(grey, scaled(size_of(grey), 0.5)), size_of(grey))


def _patches(grey: Floats) -> Floats:
    patches = sliding_window_view(grey, (SIDE, SIDE)).reshape(-1, SIDE**2)
    return patches - (patches @ np.full(SIDE**2, 1 / SIDE**2, np.float32))[:, None]


def _around(places: Floats, example: Floats) -> list[Ints]:
    """For each place, the numbers of the example's patches near it."""
    grid = np.subtract(example.shape, SIDE - 1)
    steps = np.arange(-_EXCLUDED_RADIUS, _EXCLUDED_RADIUS + 1)
    corners = np.rint(places * example.shape - SIDE / 2).astype(int)
    return [
        np.asarray(np.ravel_multi_index(np.ix_(y + steps, x + steps), grid, mode="clip"))
        for y, x in corners
    ]


def _nearest(
    queries: Floats, patches: Floats, count: int, hidden: list[Ints]
) -> tuple[Ints, Floats]:
    """The indices and squared distances of each query's `count` nearest patches that are not hidden.

    Sorting every distance would be slow. The nearest all lie in the `count` blocks with the least minima.
    """
    width = max(-(-len(patches) // _BLOCK), count)
    squared = np.full((len(queries), _BLOCK * width), np.inf, np.float32)
    np.matmul(-2 * queries, patches.T, out=squared[:, : len(patches)])
    squared[:, : len(patches)] += np.einsum("ij,ij->i", patches, patches)
    for row, numbers in zip(squared, hidden, strict=False):
        row[numbers] = np.inf
    minima = squared.reshape(len(queries), _BLOCK, width).min(axis=1)
    blocks = np.argpartition(minima, count - 1)[:, :count]
    numbers = (blocks[:, None] + width * np.arange(_BLOCK)[:, None]).reshape(len(queries), -1)
    apart = np.take_along_axis(squared, numbers, axis=1)
    best = np.argsort(apart, axis=1)[:, :count]
    least = np.take_along_axis(apart, best, axis=1) + (queries**2).sum(axis=1, keepdims=True)
    return np.take_along_axis(numbers, best, axis=1).clip(max=len(patches) - 1), least.clip(min=0)
