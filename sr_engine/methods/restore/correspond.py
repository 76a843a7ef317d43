"""Matching windows of the input in a view, to a fraction of an output pixel.

The view is blurred with the shrinking kernel but not decimated. Sampling it every `scale` pixels
from any start then gives what the camera would have seen there, so a comparison costs 64 samples
whatever the scale. Windows are centred on every second pixel corner of the input.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import uint64

from sr_engine.arrays import Floats, Ints, Mask, size_of
from sr_engine.compute import compiled
from sr_engine.imaging.resample import bicubic_kernel

WINDOW, STRIDE = 8, 2
MARGIN = 12
"""Input pixels by which a view extends past the input on each side."""
Real = float | np.float32
_WINDOW_SIGMA = 1.3
_SWEEPS, _RANDOM_TRIES, _RELAXING_ROUNDS = 3, 6, 8
_HOME_ADVANTAGE = 0.5
_SMOOTHNESS = 3.0
_GAIN_LIMIT = 1.4
_FAINT = 4.0  # variance under which contrast says nothing about gain


class Field(NamedTuple):
    """For each window: its offset in the view in output pixels as (y, x), its misfit and gain."""

    offsets: Floats
    costs: Floats
    gains: Floats


class _Problem(NamedTuple):
    ours: Floats
    """(rows, columns, 64): each window less its mean, times the weights."""
    variances: Floats
    weights: Floats
    phases: Floats
    """(scale, scale, H, W): the blurred view, decimated from each start."""
    allowed: Mask
    scale: int


def correspond(small: Floats, view: Floats, inside: Mask, scale: int) -> Field:
    """Match (H, W) levels in a grey view."""
    taps = (
        bicubic_kernel((np.arange(5 * scale) - 2.5 * scale + 0.5) / scale).astype(np.float32)
        / scale
    )
    blurred = cv2.sepFilter2D(view, -1, taps, taps, anchor=(2 * scale, 2 * scale))
    height, width = size_of(inside)
    phases = np.ascontiguousarray(
        blurred.reshape(height, scale, width, scale).transpose(1, 3, 0, 2)
    )
    # Indexed by a window's top left; its middle must be inside, and all of it on the canvas.
    allowed = np.zeros_like(inside)
    covered = cv2.erode(inside.astype(np.uint8), np.ones((2, 2), np.uint8), anchor=(0, 0)) > 0
    middle = np.s_[WINDOW // 2 : -WINDOW // 2 - 2]
    allowed[1 : -WINDOW - 1, 1 : -WINDOW - 1] = covered[middle, middle]
    bell = np.exp(-0.5 * ((np.arange(WINDOW) - (WINDOW - 1) / 2) / _WINDOW_SIGMA) ** 2)
    weights = (np.outer(bell, bell) / bell.sum() ** 2).astype(np.float32).ravel()
    windows = _windows(small)
    windows = windows - (windows @ weights)[..., None]
    problem = _Problem(windows * weights, windows**2 @ weights, weights, phases, allowed, scale)
    offsets = _search(problem, _SWEEPS)
    return _refine(problem, offsets, _RELAXING_ROUNDS)


def _windows(small: Floats) -> Floats:
    padded = np.pad(small, (WINDOW // 2, WINDOW // 2 + STRIDE - 1), mode="symmetric")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (WINDOW, WINDOW))[::STRIDE, ::STRIDE]
    return windows.reshape(*size_of(windows), -1)


@compiled
def _corner(node: int, offset: int, scale: int) -> int:
    """Where a window starts in the view, along one axis."""
    return (node * STRIDE - WINDOW // 2 + MARGIN) * scale + offset


@compiled
def _fit(variance: float, covariance: Real, theirs: Real) -> tuple[Real, Real]:
    """The misfit of two windows, and the gain that it allows theirs."""
    gain = min(
        max(np.sqrt((variance + _FAINT) / (max(theirs, 0) + _FAINT)), 1 / _GAIN_LIMIT), _GAIN_LIMIT
    )
    return max(variance - 2 * gain * covariance + gain * gain * theirs, 0), gain


@compiled
def _search(problem: _Problem, sweeps: int) -> Ints:
    """PatchMatch over whole output pixels, from the view's own alignment."""
    ours, variances, weights, phases, allowed, scale = problem
    rows, columns = variances.shape
    height, width = allowed.shape
    flat = phases.ravel()
    offsets = np.zeros((rows, columns, 2), np.int32)
    costs = np.full((rows, columns), np.inf, np.float32)
    state = uint64(1)
    for sweep in range(sweeps):
        back = 1 if sweep % 2 == 0 else -1
        for row in range(rows):
            for column in range(columns):
                i, j = (row, column) if back == 1 else (rows - 1 - row, columns - 1 - column)
                # The present offset, two neighbours', ever nearer random ones, and four small steps.
                for attempt in range(0 if sweep == 0 else 1, 7 + _RANDOM_TRIES):
                    dy, dx = offsets[i, j, 0], offsets[i, j, 1]
                    if attempt in (1, 2):
                        v, u = (i - back, j) if attempt == 1 else (i, j - back)
                        if not (0 <= v < rows and 0 <= u < columns) or (
                            offsets[v, u, 0] == dy and offsets[v, u, 1] == dx
                        ):
                            continue
                        dy, dx = offsets[v, u, 0], offsets[v, u, 1]
                    elif attempt >= 3 + _RANDOM_TRIES:
                        k = attempt - 3 - _RANDOM_TRIES
                        dy, dx = dy + (-1, 1, 0, 0)[k], dx + (0, 0, -1, 1)[k]
                    elif attempt:
                        state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
                        reach = max((max(height, width) * scale) >> (3 * (attempt - 3)) // 2, 2)
                        dy += (np.int64(state >> uint64(48)) * (2 * reach + 1) >> 16) - reach
                        dx += (
                            np.int64(state >> uint64(32) & uint64(65535)) * (2 * reach + 1) >> 16
                        ) - reach
                    top, phase_y = divmod(_corner(i, dy, scale), scale)
                    left, phase_x = divmod(_corner(j, dx, scale), scale)
                    if not (0 <= top < height and 0 <= left < width and allowed[top, left]):
                        continue
                    start = ((phase_y * scale + phase_x) * height + top) * width + left
                    level = flat[start]  # taken off, or float32 would lose faint variances
                    mean = square = cross = np.float32(0)
                    for y in range(WINDOW):
                        for x in range(WINDOW):
                            value = flat[uint64(start + y * width + x)] - level
                            weighted = weights[uint64(y * WINDOW + x)] * value
                            mean += weighted
                            square += weighted * value
                            cross += ours[i, j, uint64(y * WINDOW + x)] * value
                    cost = _fit(variances[i, j], cross, square - mean * mean)[0]
                    # A look-alike elsewhere has to be clearly better than the spot that geometry gives.
                    cost = (cost + 0.1) * (
                        1 + _HOME_ADVANTAGE * min((abs(dy) + abs(dx)) / (2 * scale), 1)
                    )
                    if cost < costs[i, j]:
                        costs[i, j], offsets[i, j, 0], offsets[i, j, 1] = cost, dy, dx
    return offsets


def _refine(problem: _Problem, whole: Ints, rounds: int) -> Field:
    normals, costs, gains = _linearise(problem, whole)
    offsets = _relax(normals, whole.astype(np.float32), rounds, problem.scale)
    y, x = (offsets - whole).clip(-1, 1).transpose(2, 0, 1)
    yy, xy, xx, by, bx = normals.transpose(2, 0, 1)
    left = np.maximum(1 - 2 * (y * by + x * bx) + yy * y * y + 2 * xy * x * y + xx * x * x, 0.1)
    return Field(offsets, (costs * left).astype(np.float32), gains)


@compiled
def _linearise(problem: _Problem, offsets: Ints) -> tuple[Floats, Floats, Floats]:
    """Each window's Lucas-Kanade equations (yy, xy, xx, y, x) over its cost, the cost, and the gain."""
    ours, variances, weights, phases, allowed, scale = problem
    rows, columns = variances.shape
    normals = np.zeros((rows, columns, 5), np.float32)
    costs, gains = (
        np.full((rows, columns), np.inf, np.float32),
        np.ones((rows, columns), np.float32),
    )
    samples = np.empty((5, WINDOW * WINDOW), np.float32)
    for i in range(rows):
        for j in range(columns):
            top, left = _corner(i, offsets[i, j, 0], scale), _corner(j, offsets[i, j, 1], scale)
            if not allowed[top // scale, left // scale]:
                continue
            for k, (dy, dx) in enumerate(((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))):
                (v, phase_y), (u, phase_x) = divmod(top + dy, scale), divmod(left + dx, scale)
                mean = np.float32(0)
                for y in range(WINDOW):
                    for x in range(WINDOW):
                        value = phases[phase_y, phase_x, uint64(v + y), uint64(u + x)]
                        samples[k, y * WINDOW + x] = value
                        mean += weights[y * WINDOW + x] * value
                for n in range(WINDOW * WINDOW):
                    samples[k, n] -= mean
            cross = square = yy = xy = xx = ours_y = ours_x = theirs_y = theirs_x = np.float32(0)
            for n in range(WINDOW * WINDOW):
                value, weight = samples[0, n], weights[n]
                down, across = samples[1, n] - samples[2, n], samples[3, n] - samples[4, n]
                cross += ours[i, j, n] * value
                square += weight * value * value
                yy += weight * down * down
                xy += weight * down * across
                xx += weight * across * across
                ours_y += ours[i, j, n] * down
                ours_x += ours[i, j, n] * across
                theirs_y += weight * value * down
                theirs_x += weight * value * across
            cost, gain = _fit(variances[i, j], cross, square)
            costs[i, j], gains[i, j] = cost + 0.1, gain
            slope = gain / 2
            for k, term in enumerate(
                (
                    slope * yy,
                    slope * xy,
                    slope * xx,
                    ours_y - gain * theirs_y,
                    ours_x - gain * theirs_x,
                )
            ):
                normals[i, j, k] = slope * term / costs[i, j]
    return normals, costs, gains


@compiled
def _relax(normals: Floats, start: Floats, rounds: int, scale: int) -> Floats:
    """Solve each window's equations while pulling it towards the neighbours that moved with it.

    That settles what one window cannot: the position along an edge, or under compression noise.
    """
    rows, columns = start.shape[:2]
    offsets = start.copy()
    for _ in range(rounds):
        for i in range(rows):
            for j in range(columns):
                pull, down, across = 0.02 / scale**2, 0.0, 0.0
                for v, u in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)):
                    if 0 <= v < rows and 0 <= u < columns:
                        gap = (offsets[v, u, 0] - offsets[i, j, 0]) ** 2 + (
                            offsets[v, u, 1] - offsets[i, j, 1]
                        ) ** 2
                        weight = _SMOOTHNESS / scale**2 / (1 + gap / (0.4 * scale) ** 2) ** 2
                        pull += weight
                        down += weight * (offsets[v, u, 0] - start[i, j, 0])
                        across += weight * (offsets[v, u, 1] - start[i, j, 1])
                yy, xy, xx = normals[i, j, 0] + pull, normals[i, j, 1], normals[i, j, 2] + pull
                down, across = down + normals[i, j, 3], across + normals[i, j, 4]
                determinant = yy * xx - xy * xy + 1e-12
                offsets[i, j, 0] = start[i, j, 0] + min(
                    max((xx * down - xy * across) / determinant, -scale / 2), scale / 2
                )
                offsets[i, j, 1] = start[i, j, 1] + min(
                    max((yy * across - xy * down) / determinant, -scale / 2), scale / 2
                )
    return offsets
