"""How far a picture's colours follow from its luma, as those of a sepia or black-and-white one do."""

from typing import NamedTuple

import numpy as np

from sr_engine.arrays import Bytes, Floats
from sr_engine.imaging.colour import luma
from sr_engine.robust import every_nth

_DEGREE, _FITTED = 3, 1200
# Levels of chroma that luma does not explain, which a quarter of the pixels pass.
_MONOTONE, _COLOURED, _QUANTILE = 2.0, 6.0, 0.75


class Tint(NamedTuple):
    polynomials: Floats
    """They give each channel's chroma from the luma, taken from 0 to 1."""
    rest: Floats
    """(N, 3): the chroma that they leave unexplained."""

    @property
    def is_monotone(self) -> bool:
        return self._colourfulness() < _MONOTONE

    @property
    def is_coloured(self) -> bool:
        """Plainly so, and over more of the picture than a sticker covers."""
        return self._colourfulness() > _COLOURED

    def _colourfulness(self) -> float:
        return float(np.quantile(np.abs(self.rest).max(axis=1), _QUANTILE))


def tint_of(colours: Floats | Bytes) -> Tint:
    """From (N, 3) levels."""
    some = every_nth(colours, _FITTED).astype(np.float32)
    grey = luma(some[None])[0]
    powers, chroma = np.vander(grey / 255, _DEGREE + 1, increasing=True), some - grey[:, None]
    polynomials = np.linalg.lstsq(powers, chroma, rcond=1e-3)[0]
    return Tint(polynomials, chroma - powers @ polynomials)
