"""The whole method: learn, reconstruct, post-process."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import compiled, in_parallel
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import back_project, fitted, resize, scaled
from sr_engine.methods.prior import prior, whole_scale
from sr_engine.methods.self_similarity.candidates import SIDE, Examples, patches
from sr_engine.methods.self_similarity.field import Field
from sr_engine.methods.self_similarity.recipe import Inference, Recipe
from sr_engine.methods.self_similarity.regression import steering_kernel_regression
from sr_engine.tiles import Tile, tiles

_TILE_OUTPUT, _MARGIN = 176, 3  # a tile's side in output pixels, and its margin in nodes
_PROJECTION_ROUNDS = 8
_PARTS_AT_ONCE = 4  # neighbourhoods, whose examples take about 50 MB each


def enlarge_from_self(
    small: Floats, size: Size, recipe: Recipe = Recipe(), *, lossy: bool = False
) -> Floats:
    """Enlarge (H, W, 3) levels. The examples shape luma; colour is interpolated."""
    if lossy:  # or its compression artefacts would serve as examples
        small = resize(prior(small, scaled(size_of(small), 2), lossy=True), size_of(small))
    scale = whole_scale(size_of(small), size)
    step, count = (2, math.ceil(math.log2(scale))) if recipe.doublings else (scale, 1)
    grey = original = luma(small)
    # Every doubling takes its examples from the input, since only that detail is real.
    neighbourhoods = _Neighbourhoods(original, step, recipe)
    for _ in range(count):
        grey = _reconstruct(grey, neighbourhoods, step, recipe)
        if recipe.back_projection:
            grey = back_project(grey, original, rounds=_PROJECTION_ROUNDS)
    large = resize(small, size)
    if recipe.back_projection:
        large = back_project(large, small)
    grey = fitted(grey, size)
    if recipe.kernel_regression:
        grey = steering_kernel_regression(grey)
    large += cv2.cvtColor(grey - luma(large), cv2.COLOR_GRAY2RGB)
    return large


class _Neighbourhoods:
    """Examples for each part of a picture, from that part and its surroundings.

    A search loses speed and accuracy as its tree grows, so this keeps time in proportion to the pixels.
    """

    def __init__(self, grey: Floats, scale: int, recipe: Recipe) -> None:
        side = recipe.neighbourhood or max(grey.shape)
        self._parts = list(tiles(size_of(grey), side, side // 4))
        self._examples_of = lru_cache(_PARTS_AT_ONCE)(
            lambda part: Examples(grey[part.padded()], scale, recipe)
        )
        self._height = len(grey)

    def batches(self, wanted: Iterable[Tile], height: int) -> Iterator[list[tuple[Tile, Examples]]]:
        """Tiles of the picture when it has grown to this height, each with its examples.

        A batch covers only a few parts, so that memory does not grow with the picture.
        """
        by_part = defaultdict[Tile, list[Tile]](list)
        for tile in wanted:
            by_part[self._part_under(tile, height)].append(tile)
        for start in range(0, len(by_part), _PARTS_AT_ONCE):
            parts = list(by_part)[start : start + _PARTS_AT_ONCE]
            found = zip(parts, in_parallel(self._examples_of, parts), strict=True)
            yield [(tile, examples) for part, examples in found for tile in by_part[part]]

    def _part_under(self, tile: Tile, height: int) -> Tile:
        """The first, in reading order, that ends below and right of the tile's centre."""
        y, x = np.mean(tile.inner, axis=1) * self._height / height
        return next(part for part in self._parts if y < part.inner[0][1] and x < part.inner[1][1])


def _reconstruct(
    grey: Floats, neighbourhoods: _Neighbourhoods, scale: int, recipe: Recipe
) -> Floats:
    """Enlarge (H, W) levels by solving the random field of each tile."""
    large = np.empty(scaled(size_of(grey), scale), np.float32)
    overlap = SIDE * (SIDE - 1) * scale**2
    taper = np.hanning(SIDE * scale + 2)[1:-1] if recipe.blend else np.ones(SIDE * scale)
    window = np.outer(taper, taper).astype(np.float32)

    def solve(tile: Tile, examples: Examples) -> None:
        parents, errors = examples.candidates(patches(grey[tile.padded()]))
        field = Field(
            parents,
            errors / np.float32(2 * recipe.sigma_r**2),
            1 / (2 * recipe.sigma_n**2 * overlap),
        )
        infer: dict[Inference, Callable[[], Floats]] = {
            "consensus": partial(field.consensus, recipe.sweeps),
            "belief-propagation": field.belief_propagation,
            "best-match": field.best_match,
        }
        beliefs = infer[recipe.inference]()
        if not recipe.blend:
            beliefs = np.eye(beliefs.shape[2], dtype=np.float32)[beliefs.argmax(axis=2)]
        large[tile.own(scale)] = _overlay(parents, beliefs, window)[tile.within(scale)]

    wanted = tiles(size_of(grey), _TILE_OUTPUT // scale, _MARGIN)
    for batch in neighbourhoods.batches(wanted, len(grey)):
        in_parallel(lambda pair: solve(*pair), batch)
    return large


@compiled
def _overlay(parents: Floats, beliefs: Floats, window: Floats) -> Floats:
    """Mix each node's (labels, side, side) parents by belief, and average the mixes where they overlap."""
    rows, columns, labels, side, _ = parents.shape
    scale, flat = side // SIDE, parents.reshape(rows, columns, labels, side * side)
    total = np.zeros(((rows + 2) * scale, (columns + 2) * scale), np.float32)
    weight, mix = np.zeros_like(total), np.empty(side * side, np.float32)
    for i in range(rows):
        for j in range(columns):
            mix[:] = 0
            for n in range(labels):
                belief = beliefs[i, j, n]
                for k in range(len(mix)):
                    mix[k] += belief * flat[i, j, n, k]
            for y in range(side):
                for x in range(side):
                    pixel = np.uint64(i * scale + y), np.uint64(j * scale + x)
                    total[pixel] += window[y, x] * mix[np.uint64(y * side + x)]
                    weight[pixel] += window[y, x]
    return (total / weight)[scale:-scale, scale:-scale]
