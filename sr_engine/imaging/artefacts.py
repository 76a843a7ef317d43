"""Noticing that an image was once a JPEG."""

import numpy as np
from scipy import fft

from sr_engine.arrays import Floats

_BLOCK = 8  # pixels on each side
_OFF_GRID = _BLOCK // 2
_LEAST_SIDE, _JUDGED_SIDE = 32, 512  # pixels; of a larger image, only the top left corner is read
_ZERO = 0.6  # rounding to whole levels leaves a coefficient of zero about this small
# The zeros on the grid must pass those off it by a share of the other coefficients, and a margin.
_EXTRA_ZEROS, _MARGIN = 0.1, 0.02


def shows_jpeg_blocks(grey: Floats) -> bool:
    """Whether (H, W) levels were once a JPEG that has not been cropped or resized since.

    JPEG sets many DCT coefficients of each block to zero. Blocks off its grid have fewer zeros.
    """
    if min(grey.shape) < _LEAST_SIDE:
        return False
    height, width = (min(side - _OFF_GRID, _JUDGED_SIDE) // _BLOCK * _BLOCK for side in grey.shape)
    aligned, shifted = (_zero_share(grey[at:, at:][:height, :width]) for at in (0, _OFF_GRID))
    return aligned > shifted + _EXTRA_ZEROS * (1 - shifted) + _MARGIN


def _zero_share(grey: Floats) -> float:
    blocks = grey.reshape(len(grey) // _BLOCK, _BLOCK, -1, _BLOCK)
    return float(np.mean(np.abs(fft.dctn(blocks, axes=(1, 3), norm="ortho")) < _ZERO))
