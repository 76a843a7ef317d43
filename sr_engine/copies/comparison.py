"""What a photo leaves unexplained of a picture that is aligned with it, in one octave of detail."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask
from sr_engine.compute import lazy

MISSED_SHARE = 0.4
"""Of a window's energy, that noise may account for."""
_WINDOW = (5, 5)
_SLOPE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
_PLAIN_MISS, _LEAST_DISTURBED = 2.5, 12  # levels, and pixels
_SHIFTED_WINDOW, _SHIFTED_STRIDE = (11, 11), 2
_LEAST_SHIFT = 0.3  # pixels, beyond the misfit; a change of tone seems to move an edge by less
_EXPLAINED, _LEAST_EXPLAINED = (
    0.65,
    0.5,
)  # the share of a miss that a shift explains, and its levels
# An edit can pass for the shift of one edge, so many windows must agree, with slopes both ways.
_LEAST_SHIFTED, _LEAST_CORNERNESS = 15, 0.5
_RIDGE = 0.05  # of a window's slopes, since a straight edge shows no shift along it


@dataclass(frozen=True)
class Comparison:
    model: Floats
    """(H, W): the photo's band, with the picture's sharpness and contrast."""
    miss: Floats
    """The picture's band, less that."""
    within: Mask

    @lazy
    def misses(self) -> Floats:
        """The mean square of the miss around each pixel."""
        return cv2.blur(self.miss * self.miss, _WINDOW)

    @lazy
    def energies(self) -> Floats:
        """The same of the model."""
        return cv2.blur(self.model * self.model, _WINDOW)

    @lazy
    def slopes(self) -> tuple[Floats, Floats]:
        """Of the model, across and down."""
        return cv2.filter2D(self.model, -1, _SLOPE), cv2.filter2D(self.model, -1, _SLOPE.T)

    @property
    def is_disturbed(self) -> bool:
        """Whether some of the photo's clear detail is not in its place."""
        is_clear = self.within & (self.energies > _PLAIN_MISS**2 / 2)
        is_missed = self.misses > _PLAIN_MISS**2 + MISSED_SHARE * self.energies
        return bool((is_clear & is_missed).sum() > _LEAST_DISTURBED)

    def has_shifted_part(self, misfit: float) -> bool:
        """Whether some part lies a little off the rest, as a subject does that swayed between frames."""
        miss, dx, dy = (plane * self.within for plane in (self.miss, *self.slopes))
        xx, xy, yy, xm, ym, mm = (
            cv2.blur(a * b, _SHIFTED_WINDOW)[::_SHIFTED_STRIDE, ::_SHIFTED_STRIDE]
            for a, b in ((dx, dx), (dx, dy), (dy, dy), (dx, miss), (dy, miss), (miss, miss))
        )
        is_corner = 4 * (xx * yy - xy * xy) > _LEAST_CORNERNESS * (xx + yy) ** 2
        # Lucas and Kanade's least squares, for every window at once.
        ridge = _RIDGE * (xx + yy) + 1e-3
        xx, yy = xx + ridge, yy + ridge
        across, down = np.divide((yy * xm - xy * ym, xx * ym - xy * xm), xx * yy - xy * xy)
        explained = across * xm + down * ym
        is_shifted = (explained > _EXPLAINED * mm) & (explained > _LEAST_EXPLAINED**2)
        is_far = across**2 + down**2 > (_LEAST_SHIFT + misfit) ** 2
        return bool((is_corner & is_shifted & is_far).sum() >= _LEAST_SHIFTED)

    def lead_over(self, other: Self) -> float:
        """By how many standard errors this photo misses the same picture in fewer places than another."""
        if self.miss.shape != other.miss.shape:
            return 0
        apart = np.s_[:: _WINDOW[0], :: _WINDOW[1]]
        ours, theirs = self.misses[apart], other.misses[apart]
        gains = ((theirs - ours) / (theirs + ours + 1e-3))[(self.within & other.within)[apart]]
        return float(gains.sum() / (np.linalg.norm(gains) + 1e-3))
