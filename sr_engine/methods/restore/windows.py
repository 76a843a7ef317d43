"""Comparing a window of the input with any spot of a view.

The view is blurred with the shrinking kernel but not decimated. Sampling it every `scale` pixels
from any start then gives what the camera would have seen there, so a comparison costs 64 samples
whatever the scale. Windows are centred on every second pixel corner of the input.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import uint64

from sr_engine.arrays import Floats, Mask, size_of
from sr_engine.compute import inlined
from sr_engine.imaging.resample import bicubic_kernel

WINDOW, STRIDE = 8, 2
MARGIN = 12
"""Input pixels by which a view extends past the input on each side."""
LEAST_COST = 0.1  # levels squared, so that a perfect match has a finite weight
Real = float | np.float32
# Input pixels. A narrow window follows parallax, and a wide one sees through compression noise.
_CLEAN_SIGMA, _LOSSY_SIGMA = 1.1, 1.55
_GAIN_LIMIT = 1.4
_FAINT = 4.0  # variance under which contrast says nothing about gain


class InputWindows(NamedTuple):
    ours: Floats
    """(rows, columns, 64): each window less its mean, times the weights."""
    variances: Floats
    weights: Floats


class Windows(NamedTuple):
    """The input's windows, and the view that they are looked for in. Flat, for compiled loops."""

    ours: Floats
    variances: Floats
    weights: Floats
    phases: Floats
    """(scale, scale, H, W), flattened: the blurred view, decimated from each start."""
    allowed: Mask
    """(H, W), by a window's top left: whether its middle shows the photo."""
    scale: int


def input_windows(small: Floats, *, lossy: bool) -> InputWindows:
    """From (H, W) levels."""
    sigma = _LOSSY_SIGMA if lossy else _CLEAN_SIGMA
    bell = np.exp(-0.5 * ((np.arange(WINDOW) - (WINDOW - 1) / 2) / sigma) ** 2)
    weights = (np.outer(bell, bell) / bell.sum() ** 2).astype(np.float32).ravel()
    padded = np.pad(small, (WINDOW // 2, WINDOW // 2 + STRIDE - 1), mode="symmetric")
    squares = np.lib.stride_tricks.sliding_window_view(padded, (WINDOW, WINDOW))[::STRIDE, ::STRIDE]
    centred = squares.reshape(-1, WINDOW**2).copy()
    centred -= (centred @ weights)[:, None]
    weighted = centred * weights
    return InputWindows(
        weighted.reshape(*size_of(squares), -1),
        np.vecdot(weighted, centred).reshape(size_of(squares)),
        weights,
    )


def against_view(ours: InputWindows, view: Floats, inside: Mask, scale: int) -> Windows:
    """`view` is grey and has its margin, and `inside` says where it shows its photo."""
    return Windows(*ours, _phases(view, scale), _allowed(inside), scale)


def _phases(view: Floats, scale: int) -> Floats:
    places = (np.arange(5 * scale) + 0.5) / scale - 2.5
    taps = (bicubic_kernel(places) / scale).astype(np.float32)
    blurred = cv2.sepFilter2D(view, -1, taps, taps, anchor=(2 * scale, 2 * scale))
    blocks = blurred.reshape(len(view) // scale, scale, -1, scale)
    return blocks.transpose(1, 3, 0, 2).ravel()


def _allowed(inside: Mask) -> Mask:
    """The outermost places are left out, so that a window can also be read a pixel further on."""
    allowed = np.zeros_like(inside)
    covered = cv2.erode(inside.astype(np.uint8), np.ones((2, 2), np.uint8), anchor=(0, 0)) > 0
    middle = np.s_[WINDOW // 2 : -WINDOW // 2 - 2]
    allowed[1 : -WINDOW - 1, 1 : -WINDOW - 1] = covered[middle, middle]
    return allowed


@inlined
def corner(node: int, offset: int, scale: int) -> int:
    """Where a window starts in the view, along one axis."""
    return (node * STRIDE - WINDOW // 2 + MARGIN) * scale + offset


@inlined
def is_allowed(allowed: Mask, scale: int, top: int, left: int) -> bool:
    """Whether a window may start at this pixel of the view."""
    height, width = allowed.shape
    is_on_canvas = 0 <= top < height * scale and 0 <= left < width * scale
    return is_on_canvas and allowed[uint64(top) // uint64(scale), uint64(left) // uint64(scale)]


@inlined
def first_sample(allowed: Mask, scale: int, top: int, left: int) -> int:
    """Where in `phases` the window starts. Its rows lie as far apart as those of `allowed`."""
    height, width = allowed.shape
    row, column = np.int64(uint64(top) // uint64(scale)), np.int64(uint64(left) // uint64(scale))
    phase = (top - row * scale) * scale + left - column * scale
    return int((phase * height + row) * width + column)


@inlined
def misfit(variance: float, covariance: Real, theirs: Real) -> tuple[Real, Real]:
    """Of two windows, from their variances and covariance; and the gain that it allows theirs."""
    gain = np.sqrt((variance + _FAINT) / (max(theirs, 0) + _FAINT))
    gain = min(max(gain, 1 / _GAIN_LIMIT), _GAIN_LIMIT)
    return max(variance - 2 * gain * covariance + gain * gain * theirs, 0) + LEAST_COST, gain
