"""What resizing, sharpening and compression did to a copy, as far as it is a linear filter."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sr_engine.arrays import Floats, Ints, Mask
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur
from sr_engine.robust import every_nth, robust_fit

_SIGMAS = (0.5, 0.8, 1.3, 2.2)  # pixels
# Enlarging three times keeps 0.6 of a wave of ten pixels. A stronger blur is no accident.
_TESTED_FREQUENCY, _LEAST_KEPT = 0.1, 0.5
# A frequency and a gain: what every enlargement falls below, and what no way of shrinking does.
_ENLARGED, _SOFT = (0.35, 0.5), (0.25, 0.4)
_CHROMA_SIGMAS = (0.1, 0.8, 1.3, 2.2)
_WINDOW = (9, 9)
_TEXTURED = 2.0  # levels of fine detail that compression leaves alone
_SHARPEST, _AS_SHARP = 0.97, 0.55  # a quantile of the detail kept, and the share of it that counts
_FINE_SIGMA = 1.3  # pixels
_LEAST_CORRELATION = 0.6
_UNCLIPPED = 2, 253  # levels
_LEAST_FITTED, _MOST_FITTED = 16, 10_000  # pixels


@dataclass(frozen=True)
class Damage:
    amounts: Floats
    """Of unsharp masks with each of `_SIGMAS`, on luma. Negative ones blur."""
    chroma_sigma: float

    @classmethod
    def fit(cls, clean: Floats, copy: Floats, inside: Mask) -> Self:
        """From (H, W, 3) levels.

        The filter is that of the copy's sharpest parts. So a blur that hides something does not pass
        for damage, even if it covers most of the picture.
        """
        theirs, ours = luma(clean), luma(copy)
        if not len(chosen := telling_pixels(theirs, ours, inside)):
            return cls(np.zeros(len(_SIGMAS), np.float32), _CHROMA_SIGMAS[1])
        terms = np.stack([mask.ravel()[chosen] for mask in unsharp_masks(theirs)])
        amounts = robust_fit(terms.T, (ours - theirs).ravel()[chosen], width=12, ridge=1e-3)
        their_chroma, our_chroma = clean - theirs[..., None], copy - ours[..., None]
        chroma_sigma = min(
            _CHROMA_SIGMAS,
            key=lambda sigma: cv2.norm(blur(their_chroma, sigma), our_chroma, cv2.NORM_L1),
        )
        return cls(amounts.astype(np.float32), chroma_sigma)

    @property
    def is_deliberate(self) -> bool:
        """Whether the whole copy is blurred as if to hide what it shows."""
        return self._keeps_less(_TESTED_FREQUENCY, _LEAST_KEPT)

    @property
    def may_be_enlargement(self) -> bool:
        return self._keeps_less(*_ENLARGED) and not self.is_deliberate

    @property
    def is_soft(self) -> bool:
        return self._keeps_less(*_SOFT)

    def _keeps_less(self, frequency: float, gain: float) -> bool:
        """Of a wave of so many cycles a pixel."""
        masks = 1 - np.exp(-2 * (np.pi * frequency * np.array(_SIGMAS)) ** 2)
        return bool(1 + self.amounts @ masks < gain)

    def of_picture(self, clean: Floats) -> Floats:
        grey = luma(clean)
        chroma = blur(clean - grey[..., None], self.chroma_sigma)
        filtered = grey + np.tensordot(self.amounts, np.stack(unsharp_masks(grey)), 1)
        return np.clip(filtered[..., None] + chroma, 0, 255)


def unsharp_masks(grey: Floats) -> list[Floats]:
    return [grey - blur(grey, sigma) for sigma in _SIGMAS]


def telling_pixels(theirs: Floats, ours: Floats, inside: Mask) -> Ints:
    """Flat indices at which to fit a filter between (H, W) levels, or none if they are too few."""
    is_clipped = (ours < _UNCLIPPED[0]) | (ours > _UNCLIPPED[1])
    chosen = np.flatnonzero(_sharpest_parts(theirs, ours, inside) & ~is_clipped)
    return every_nth(chosen, _MOST_FITTED) if len(chosen) >= _LEAST_FITTED else chosen[:0]


def _sharpest_parts(theirs: Floats, ours: Floats, inside: Mask) -> Mask:
    a, b = (grey - blur(grey, _FINE_SIGMA) for grey in (theirs, ours))
    energy, cross, own = (cv2.blur(product, _WINDOW) for product in (a * a, a * b, b * b))
    # Something drawn over the copy is sharp too, but is not like the original.
    is_alike = cross > _LEAST_CORRELATION * np.sqrt(np.abs(energy * own))
    textured = inside & (energy > _TEXTURED**2) & is_alike
    if not textured.any():
        return inside
    gains = cross / (energy + 1e-3)
    return textured & (gains > _AS_SHARP * np.quantile(gains[textured], _SHARPEST))
