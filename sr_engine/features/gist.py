"""The GIST descriptor of Oliva and Torralba: oriented energy on a coarse grid."""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from sr_engine.arrays import Floats
from sr_engine.imaging.resample import blur, resize

SCALES, ORIENTATIONS, GRID = 4, 8, 4
LENGTH = SCALES * ORIENTATIONS * GRID**2
_SIDE, _MARGIN = 48, 8
_PADDED = _SIDE + 2 * _MARGIN


def gist(grey: Floats) -> Floats:
    """Mean Gabor magnitudes of (H, W) levels as (scale, orientation, row, column), about 0 to 1."""
    image = np.log1p(np.maximum(resize(grey, (_SIDE, _SIDE)), 0))
    image -= blur(image, 3)
    image /= 0.2 + np.sqrt(blur(image * image, 3))
    spectrum = fft.fft2(cv2.copyMakeBorder(image, *[_MARGIN] * 4, cv2.BORDER_REFLECT))
    magnitudes = np.abs(fft.ifft2(spectrum * _gabor_bank(), overwrite_x=True))
    return 4 * (_pooling() @ magnitudes @ _pooling().T).ravel()


@cache
def _gabor_bank() -> Floats:
    """Transfer functions with centre frequencies 0.3 / 1.85^j cycles a pixel."""
    fy, fx = np.meshgrid(fft.fftfreq(_PADDED), fft.fftfreq(_PADDED), indexing="ij")
    centres = (0.3 / 1.85 ** np.arange(SCALES)).reshape(-1, 1, 1, 1)
    angles = (np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS).reshape(-1, 1, 1)
    turn = np.angle((fx + 1j * fy) * np.exp(-1j * angles))
    bank = np.exp(-3.5 * (np.hypot(fx, fy) / centres - 1) ** 2 - 2 * np.pi * turn**2)
    return bank.reshape(-1, _PADDED, _PADDED).astype(np.float32)


@cache
def _pooling() -> Floats:
    """(GRID, padded side) weights that average each cell and leave out the margin."""
    cell = _SIDE // GRID
    cell_of_pixel = (np.arange(_PADDED) - _MARGIN) // cell
    return ((cell_of_pixel == np.arange(GRID)[:, None]) / cell).astype(np.float32)
