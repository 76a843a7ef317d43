"""Noticing that an image was once a JPEG."""

import numpy as np
from scipy import fft

from sr_engine.arrays import Floats

_JUDGED = 512  # pixels on each side


def shows_jpeg_blocks(grey: Floats) -> bool:
    """JPEG sets many of each block's coefficients to zero. Off its grid, they are not."""
    if min(grey.shape) < 32:
        return False
    height, width = (min(side - 4, _JUDGED) // 8 * 8 for side in grey.shape)
    aligned, shifted = (_zero_share(grey[at : at + height, at : at + width]) for at in (0, 4))
    return aligned > shifted + 0.1 * (1 - shifted) + 0.02


def _zero_share(grey: Floats) -> float:
    blocks = grey.reshape(len(grey) // 8, 8, -1, 8)
    return float(np.mean(np.abs(fft.dctn(blocks, axes=(1, 3), norm="ortho")) < 0.6))
