"""The ways in which programs shrink a photo.

At a small, strong pattern two filters differ by as much as blurring the pattern does. So a hidden
number plate can be told from a plain one only once the copy's own filter is known.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import PIL.Image

from sr_engine.arrays import Floats, Mask, size_of
from sr_engine.copies.damage import telling_pixels, unsharp_masks
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize
from sr_engine.robust import robust_fit

_FILTERS = PIL.Image.Resampling.BOX, PIL.Image.Resampling.BILINEAR, PIL.Image.Resampling.HAMMING
_SAMPLINGS = cv2.INTER_LINEAR, cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT
_GAMMA = 2.2


@dataclass(frozen=True)
class Shrinking:
    plain: Floats
    """(H, W): the luma of the photo, reduced by Lanczos's filter or, if the copy was, by none."""
    variations: Floats
    """(K, H, W) changes to that, of which a sum gives nearly any other reduction, sharpened or not."""

    @classmethod
    def of(cls, large: Floats, clean: Floats, ours: Floats) -> Self:
        """`clean` is the Lanczos reduction of the (H, W, 3) levels `large`. `ours` is the copy's luma."""
        size, grey, filtered = size_of(clean), luma(large), luma(clean.clip(0, 255))
        aliased, *sampled = (cv2.resize(grey, size[::-1], interpolation=how) for how in _SAMPLINGS)
        plain = min(filtered, *sampled, key=lambda one: cv2.norm(one, ours, cv2.NORM_L1))
        image = PIL.Image.fromarray(grey)
        others = [np.asarray(image.resize(size[::-1], how)) for how in _FILTERS]
        light = resize(cv2.pow(large, _GAMMA), size, "lanczos").clip(0, 255**_GAMMA)
        others += aliased, resize(grey, size), luma(cv2.pow(light, 1 / _GAMMA))
        changes = [other.clip(0, 255) - plain for other in others]
        return cls(plain, np.stack([*unsharp_masks(plain), *changes, *_shifts(plain)]))

    def like(self, ours: Floats, expected: Floats, inside: Mask) -> Floats:
        """The reduction that is most like our (H, W) luma, of which `expected` is a first guess."""
        chosen = telling_pixels(expected, ours, inside)
        terms = self.variations.reshape(len(self.variations), -1)[:, chosen].T
        amounts = robust_fit(terms, (ours - self.plain).ravel()[chosen], width=12, ridge=1e-3)
        return self.varied(amounts) if len(chosen) else expected

    def varied(self, amounts: Floats) -> Floats:
        change = np.tensordot(amounts.astype(np.float32), self.variations, 1)
        return np.clip(self.plain + change, 0, 255)


def _shifts(grey: Floats) -> list[Floats]:
    """What is left of the error in alignment: a shift and a stretch along each axis."""
    dy, dx = (np.gradient(grey, axis=axis) for axis in (0, 1))
    y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in grey.shape)
    return [dx, dx * x, dy, dy * y[:, None]]
