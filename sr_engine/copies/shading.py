"""Changes of colour that vary from place to place, such as a gradient, dodging, or local contrast."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask, size_of
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, with_long_side
from sr_engine.robust import robust_weights

_SIDE = 100  # cells along the long side of the grid that it is fitted on
_LEAST_CELL = 2  # pixels, over which compression and sharpening average out
# In cells. The gain is far broader than anything hidden, so that it cannot account for a blur.
_OFFSET_SIGMA, _GAIN_SIGMA = 2.0, 15.0
_GAIN_RANGE, _FAINT = (0.5, 2), 1.0
_BROAD, _LEAST_MISS = 0.7, 3.0  # a quantile of the smooth miss, and the levels that it must reach
_LEAST_BENEFIT = 0.6  # the most that it may leave of the miss
_ROUNDS = 3


@dataclass(frozen=True)
class Shading:
    gains: Floats
    offsets: Floats
    """(h, w) factors and (h, w, 3) levels, on a coarse grid over the copy."""

    @classmethod
    def fit(cls, clean: Floats, copy: Floats, inside: Mask) -> Self | None:
        """From (H, W, 3) levels, or None unless they differ smoothly over much of the picture."""
        side = min(_SIDE, max(inside.shape) // _LEAST_CELL)
        grid = with_long_side(size_of(copy), side)[::-1]
        theirs, ours, reach = (
            cv2.resize(np.float32(plane), grid, interpolation=cv2.INTER_AREA)
            for plane in (clean, copy, inside)
        )
        usable = reach > 1 - 1e-3
        if not usable.any():
            return None
        weights = _weights(ours - theirs, usable)
        if _broad_miss(_mean(ours - theirs, weights, _OFFSET_SIGMA), usable) < _LEAST_MISS:
            return None
        for _ in range(_ROUNDS):
            gains = _gains(luma(theirs), luma(ours), weights)
            wanted = ours - gains[..., None] * theirs
            offsets = _mean(wanted, weights, _OFFSET_SIGMA)
            weights = _weights(wanted - offsets, usable)
        before, after = (_broad_miss(miss, usable) for miss in (ours - theirs, wanted - offsets))
        return cls(gains, offsets) if after < _LEAST_BENEFIT * before else None

    def applied(self, levels: Floats) -> Floats:
        """To (H, W, 3) levels of any size."""
        gains, offsets = (
            cv2.resize(plane, levels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
            for plane in (self.gains, self.offsets)
        )
        offsets += levels * gains[..., None]
        return offsets.clip(0, 255, out=offsets)


def _gains(theirs: Floats, ours: Floats, weights: Floats) -> Floats:
    a, b = (
        grey - _mean(grey[..., None], weights, _OFFSET_SIGMA)[..., 0] for grey in (theirs, ours)
    )
    cross, energy = (blur(weights * (a * other + _FAINT), _GAIN_SIGMA) + 1e-6 for other in (b, a))
    return np.clip(cross / energy, *_GAIN_RANGE)


def _weights(miss: Floats, usable: Mask) -> Floats:
    """Little where something covers the photo."""
    weights = np.zeros(usable.shape, np.float32)
    weights[usable] = robust_weights(np.square(miss[usable]).sum(axis=1), width=12)
    return weights


def _mean(levels: Floats, weights: Floats, sigma: float) -> Floats:
    """Of (h, w, C) levels around each cell. Where little has weight, it is taken from further off."""
    both = np.dstack([levels, np.ones_like(weights)]) * weights[..., None]
    sums = blur(both, sigma) + 0.02 * blur(both, 4 * sigma)
    return sums[..., :-1] / (sums[..., -1:] + 1e-9)


def _broad_miss(miss: Floats, usable: Mask) -> float:
    return float(np.quantile(np.abs(miss[usable]).max(axis=1), _BROAD))
