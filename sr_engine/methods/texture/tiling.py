"""Greedy tiling with half-overlapping patches: equations 1 to 3.

Each patch takes the example that is most faithful to its low frequencies and most coherent with the
gradients already laid. Candidates come from its neighbours, from the step before and from chance,
and the best one is then moved while that helps.
"""

import numpy as np
from numba import uint64

from sr_engine.arrays import Bytes, Floats, Ints, Size
from sr_engine.compute import compiled, in_bands, inlined, random_below
from sr_engine.methods.texture.examples import PATCH, Atlas

STEP = PATCH // 2
BETA = 0.1
WEIGHT_POWER = -0.8
LEAST_COST = 1.0  # keeps the weight of a perfect match finite
_LAID_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))  # rows up and columns to the left


def grid_shape(size: Size) -> Size:
    """How many patches cover an image so that every pixel lies in four."""
    return -(-size[0] // STEP) + 1, -(-size[1] // STEP) + 1


def pad_to_grid(plane: Floats) -> Floats:
    """Mirror the edges out, so that patch (i, j) starts at pixel (i, j) * STEP."""
    rows, columns = ((n + 1) * STEP for n in grid_shape(plane.shape))
    margins = [(STEP, rows - STEP - plane.shape[0]), (STEP, columns - STEP - plane.shape[1])]
    return np.pad(plane, margins, mode="symmetric")


def tile_in_bands(low: Floats, segments: Bytes, atlas: Atlas, hints: Ints, tries: int) -> Ints:
    """As `tile`, but on several cores. The first row of a band has no patches above to go by."""

    def tile_band(band: range) -> Ints:
        rows, pixels = (
            slice(band.start, band.stop),
            slice(band.start * STEP, (band.stop + 1) * STEP),
        )
        return tile(low[pixels], segments[rows], atlas, hints[rows], tries)

    return np.concatenate(in_bands(tile_band, len(segments)))


@compiled
def tile(low: Floats, segments: Bytes, atlas: Atlas, hints: Ints, tries: int) -> Ints:
    """The atlas position of each patch's example, or -1 where there is none.

    `low` is the blurred image, padded to the grid. `segments` and `hints` give each patch's input
    segment and a position worth trying.
    """
    rows, columns = segments.shape
    chosen = np.full((rows, columns), -1, np.int32)
    # Weighted sums of the x and y gradients laid so far, and of their weights.
    laid = np.zeros((3, low.shape[0], low.shape[1]), np.float32)
    wanted = np.empty((4, PATCH * PATCH), np.float32)
    candidates = np.empty(1 + len(_LAID_NEIGHBOURS) + tries, np.int64)
    state = np.zeros(1, np.int64)
    stride = atlas.stride
    for i in range(rows):
        for j in range(columns):
            _gather(low, laid, i * STEP, j * STEP, wanted)
            candidates[:] = -1
            candidates[0] = hints[i, j]
            for k, (di, dj) in enumerate(_LAID_NEIGHBOURS):
                if i >= di and 0 <= j - dj < columns and chosen[i - di, j - dj] >= 0:
                    candidates[1 + k] = chosen[i - di, j - dj] + (di * stride + dj) * STEP
            segment = segments[i, j]
            _draw(atlas, segment, state, candidates[-tries:])
            best, cost = _best(atlas, segment, wanted, candidates, -1, np.inf)
            centre = -1
            while best != centre:
                centre = best
                for k, offset in enumerate((-1, 1, -stride, stride)):
                    candidates[k] = centre + offset
                best, cost = _best(atlas, segment, wanted, candidates[:4], best, cost)
            if best >= 0:
                chosen[i, j] = best
                _lay(atlas, best, max(cost, LEAST_COST) ** WEIGHT_POWER, laid, i * STEP, j * STEP)
    return chosen


@inlined
def _draw(atlas: Atlas, segment: int, state: Ints, out: Ints) -> None:
    """Random positions for a segment, the same on every run."""
    first, count = (
        atlas.seed_starts[segment],
        atlas.seed_starts[segment + 1] - atlas.seed_starts[segment],
    )
    for k in range(len(out) if count else 0):
        seed = atlas.seeds[first + random_below(count, state)]
        down = random_below(atlas.seed_spacing, state)
        across = random_below(atlas.seed_spacing, state)
        out[k] = seed + down * atlas.stride + across


@inlined
def _best(
    atlas: Atlas, segment: int, wanted: Floats, candidates: Ints, best: int, least: float
) -> tuple[int, float]:
    """Equation 1 over some candidates."""
    low, high, allowed, stride = atlas.low, atlas.high, atlas.allowed, atlas.stride
    for at in candidates:
        if 0 <= at < len(allowed) and allowed[at] >> segment & 1:
            cost = _faithfulness(low, stride, at, wanted)
            if cost < least:
                cost += BETA * _coherence(high, stride, at, wanted)
                if cost < least:
                    best, least = at, cost
    return best, least


# Unsigned indices spare numba its check for negative ones, which would stop these vectorising.
# The compiler unrolls the inner loop and vectorises the outer, so in sums that one runs along a row.


@inlined
def _gather(low: Floats, laid: Floats, top: int, left: int, wanted: Floats) -> None:
    """Fill `wanted` with the patch less its mean, the gradients laid, and where there are any."""
    mean = np.float32(0)
    for x in range(PATCH):
        for y in range(PATCH):
            mean += low[uint64(top + y), uint64(left + x)]
    mean /= np.float32(PATCH * PATCH)
    for y in range(PATCH):
        for x in range(PATCH):
            row, column, k = uint64(top + y), uint64(left + x), uint64(y * PATCH + x)
            wanted[0, k] = low[row, column] - mean
            for plane in range(3):
                wanted[1 + plane, k] = laid[plane, row, column]
    for k in range(PATCH * PATCH):
        weight = wanted[3, k]
        inverse = np.float32(1) / weight if weight > 0 else np.float32(0)
        wanted[1, k] *= inverse
        wanted[2, k] *= inverse
        wanted[3, k] = weight > 0


@inlined
def _faithfulness(low: Floats, stride: int, at: int, wanted: Floats) -> float:
    """Equation 2."""
    mean, total = np.float32(0), np.float32(0)
    for x in range(PATCH):
        for y in range(PATCH):
            mean += low[uint64(at + y * stride + x)]
    mean /= np.float32(PATCH * PATCH)
    for x in range(PATCH):
        for y in range(PATCH):
            total += abs(wanted[0, uint64(y * PATCH + x)] + mean - low[uint64(at + y * stride + x)])
    return float(total)


@inlined
def _coherence(high: Floats, stride: int, at: int, wanted: Floats) -> float:
    """Equation 3."""
    total = np.float32(0)
    for x in range(PATCH):
        for y in range(PATCH):
            k, pixel = uint64(y * PATCH + x), at + y * stride + x
            across = high[uint64(pixel + 1)] - high[uint64(pixel)]
            down = high[uint64(pixel + stride)] - high[uint64(pixel)]
            total += wanted[3, k] * (abs(wanted[1, k] - across) + abs(wanted[2, k] - down))
    return float(total)


@inlined
def _lay(atlas: Atlas, at: int, weight: float, laid: Floats, top: int, left: int) -> None:
    high, share = atlas.high, np.float32(weight)
    for y in range(PATCH):
        for x in range(PATCH):
            row, column, pixel = uint64(top + y), uint64(left + x), at + y * atlas.stride + x
            here = high[uint64(pixel)]
            laid[0, row, column] += share * (high[uint64(pixel + 1)] - here)
            laid[1, row, column] += share * (high[uint64(pixel + atlas.stride)] - here)
            laid[2, row, column] += share
