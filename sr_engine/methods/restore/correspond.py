"""Matching windows of the input in a view, to a fraction of an output pixel."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sr_engine.arrays import Floats, Ints
from sr_engine.compute import compiled, in_bands, inlined
from sr_engine.methods.restore import patchmatch
from sr_engine.methods.restore.windows import (
    WINDOW,
    Windows,
    corner,
    first_sample,
    is_allowed,
    misfit,
)

_RELAXING_ROUNDS = 8
_SMOOTHNESS, _INERTIA = 3.0, 0.02  # pulls towards the neighbours, and towards staying put
_PARTING = 0.4  # input pixels between two windows' offsets, beyond which they stop pulling
_LEAST_LEFT = 0.1  # of a misfit; the linear model promises more than a shift can keep
_AROUND = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))
_HERE, _BELOW, _ABOVE, _RIGHT, _LEFT = range(len(_AROUND))


class Field(NamedTuple):
    """For each window: its offset in the view in output pixels as (y, x), its misfit and gain."""

    offsets: Floats
    costs: Floats
    gains: Floats


class _Equations(NamedTuple):
    """Lucas and Kanade's normal equations for each window's shift, divided by its misfit."""

    yy: Floats
    xy: Floats
    xx: Floats
    y: Floats
    x: Floats


def correspond(windows: Windows) -> Field:
    """Find each of the input's windows in the view, by PatchMatch and then Lucas-Kanade steps."""
    whole, shape = patchmatch.search(windows), windows.variances.shape
    equations = _Equations(*np.zeros((len(_Equations._fields), *shape), np.float32))
    costs, gains = np.full(shape, np.inf, np.float32), np.ones(shape, np.float32)
    in_bands(
        lambda rows: _linearise(windows, whole, rows.start, rows.stop, equations, costs, gains),
        len(whole),
    )
    offsets = _relax(equations, whole.astype(np.float32), windows.scale)
    return Field(offsets, costs * _share_left(equations, offsets - whole), gains)


def _share_left(equations: _Equations, shifts: Floats) -> Floats:
    """Of each window's misfit, after its shift by a fraction of a pixel."""
    y, x = shifts.clip(-1, 1).astype(np.float32).transpose(2, 0, 1)
    curvature = equations.yy * y * y + 2 * equations.xy * x * y + equations.xx * x * x
    return np.maximum(1 - 2 * (y * equations.y + x * equations.x) + curvature, _LEAST_LEFT)


@compiled
def _linearise(
    windows: Windows,
    offsets: Ints,
    first: int,
    end: int,
    out: _Equations,
    costs: Floats,
    gains: Floats,
) -> None:
    """Fill in some rows of the last three arguments."""
    ours, variances, weights, _, allowed, scale = windows
    samples = np.empty((len(_AROUND), WINDOW * WINDOW), np.float32)
    for i in range(first, end):
        for j in range(variances.shape[1]):
            top, left = corner(i, offsets[i, j, 0], scale), corner(j, offsets[i, j, 1], scale)
            if not is_allowed(allowed, scale, top, left):
                continue
            _sample_around(windows, top, left, samples)
            cross = square = yy = xy = xx = ours_y = ours_x = theirs_y = theirs_x = np.float32(0)
            for n in range(WINDOW * WINDOW):
                value, weight = samples[_HERE, n], weights[n]
                down = samples[_BELOW, n] - samples[_ABOVE, n]
                across = samples[_RIGHT, n] - samples[_LEFT, n]
                cross += ours[i, j, n] * value
                square += weight * value * value
                yy += weight * down * down
                xy += weight * down * across
                xx += weight * across * across
                ours_y += ours[i, j, n] * down
                ours_x += ours[i, j, n] * across
                theirs_y += weight * value * down
                theirs_x += weight * value * across
            cost, gain = misfit(variances[i, j], cross, square)
            costs[i, j], gains[i, j] = cost, gain
            slope = gain / 2  # the differences span two pixels
            linear, quadratic = slope / cost, slope * slope / cost
            out.yy[i, j], out.xy[i, j], out.xx[i, j] = (
                quadratic * yy,
                quadratic * xy,
                quadratic * xx,
            )
            out.y[i, j] = linear * (ours_y - gain * theirs_y)
            out.x[i, j] = linear * (ours_x - gain * theirs_x)


@inlined
def _sample_around(windows: Windows, top: int, left: int, samples: Floats) -> None:
    """The view's window at a pixel and at its four neighbours, each less its mean."""
    _, _, weights, phases, allowed, scale = windows
    for k, (dy, dx) in enumerate(_AROUND):
        start, mean = first_sample(allowed, scale, top + dy, left + dx), np.float32(0)
        for y in range(WINDOW):
            for x in range(WINDOW):
                value = phases[uint64(start + y * allowed.shape[1] + x)]
                samples[k, y * WINDOW + x] = value
                mean += weights[y * WINDOW + x] * value
        for n in range(WINDOW * WINDOW):
            samples[k, n] -= mean


@compiled
def _relax(equations: _Equations, start: Floats, scale: int) -> Floats:
    """Solve each window's equations while pulling it towards the neighbours that moved with it.

    That settles what one window cannot: the position along an edge, or under compression noise.
    """
    offsets, furthest = start.copy(), scale / 2
    for _ in range(_RELAXING_ROUNDS):
        for i in range(start.shape[0]):
            for j in range(start.shape[1]):
                pull, down, across = _pull_of_neighbours(offsets, start, i, j, scale)
                yy, xy, xx = (
                    equations.yy[i, j] + pull,
                    equations.xy[i, j],
                    equations.xx[i, j] + pull,
                )
                down, across = down + equations.y[i, j], across + equations.x[i, j]
                inverse = 1 / (yy * xx - xy * xy + 1e-12)
                dy, dx = (xx * down - xy * across) * inverse, (yy * across - xy * down) * inverse
                offsets[i, j, 0] = start[i, j, 0] + min(max(dy, -furthest), furthest)
                offsets[i, j, 1] = start[i, j, 1] + min(max(dx, -furthest), furthest)
    return offsets


@inlined
def _pull_of_neighbours(
    offsets: Floats, start: Floats, i: int, j: int, scale: int
) -> tuple[float, float, float]:
    """Its strength, and that times the shift from `start` that it asks for, down and across."""
    pull, down, across = _INERTIA, 0.0, 0.0
    for v, u in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
        if 0 <= v < offsets.shape[0] and 0 <= u < offsets.shape[1]:
            y, x = offsets[v, u, 0], offsets[v, u, 1]
            gap = (y - offsets[i, j, 0]) ** 2 + (x - offsets[i, j, 1]) ** 2
            weight = _SMOOTHNESS / (1 + gap / (_PARTING * scale) ** 2) ** 2
            pull += weight
            down += weight * (y - start[i, j, 0])
            across += weight * (x - start[i, j, 1])
    return pull / scale**2, down / scale**2, across / scale**2
