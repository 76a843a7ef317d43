"""From chosen patches to the values that they propose for each pixel."""

import cv2
import numpy as np

from sr_engine.arrays import Floats, Ints, Size
from sr_engine.compute import compiled
from sr_engine.imaging.resample import blur
from sr_engine.methods.texture.examples import PATCH, Atlas
from sr_engine.methods.texture.tiling import STEP

_HANN = (np.sin(np.pi * (np.arange(PATCH) + 0.5) / PATCH) ** 2).astype(np.float32)
_MOST_GAIN = 4.0  # more would turn an example's noise into texture
_FLAT = 0.9  # levels of local contrast under which a region is left clean
_BUSY = 10.0  # and above which more contrast brings little more texture
_LEAST_TEXTURE = np.ones((33, 33), np.uint8)  # twice the input pixels
# Contrast over the least nearby: how far a texture's varies, and from where it is a feature's.
_UNEVENNESS, _FEATURE = 1.7, 2.8
_COHERENT, _COHERENCE_RAMP = 0.5, 0.4  # where an edge begins to count, and how much later fully
_TENSOR_SIGMA, _FINE_SIGMA = 2.5, 1.3  # pixels


def structure(grey: Floats) -> tuple[Floats, Floats]:
    """Where a twice-enlarged image is a coherent edge, 0 to 1, and how much texture it shows."""
    return _edges(grey), _texture_contrast(grey)


def _edges(grey: Floats) -> Floats:
    """From the coherence of the structure tensor."""
    dx, dy = (cv2.Scharr(grey, -1, *order, scale=1 / 32) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (blur(product, _TENSOR_SIGMA) for product in (dx * dx, dx * dy, dy * dy))
    coherence = np.hypot(xx - yy, 2 * xy) / (xx + yy + 1)
    return np.clip((coherence - _COHERENT) / _COHERENCE_RAMP, 0, 1)


def _texture_contrast(grey: Floats) -> Floats:
    """In levels. It is eroded, so that an edge lends none to the sky beside it.

    What stands out from its surroundings is a feature, such as an eye, a button or a letter, and gets none.
    """
    fine = blur(np.abs(grey - blur(grey, _FINE_SIGMA)), 1.2)
    eroded = cv2.erode(fine, np.ones((5, 5), np.uint8))
    local = blur(fine, 2)
    widespread = blur(cv2.morphologyEx(local, cv2.MORPH_OPEN, _LEAST_TEXTURE), 3)
    is_even = np.clip(
        (_FEATURE - local / (widespread + _FLAT / 3)) / (_FEATURE - _UNEVENNESS), 0, 1
    )
    contrast = blur(np.minimum(eroded, _UNEVENNESS * widespread) * cv2.erode(is_even, None), 1.0)
    return contrast**3 / (contrast**2 + _FLAT**2) / (1 + contrast / _BUSY)


def windows(size: Size) -> Floats:
    """(4, H, W) Hann weights of the four patches over each pixel."""
    rows, columns = (_HANN[np.add.outer([STEP, 0], np.arange(n)) % PATCH] for n in size)
    return (rows[:, None, :, None] * columns[None, :, None, :]).reshape(4, *size)


@compiled
def propose(atlas: Atlas, chosen: Ints, strengths: Floats) -> Floats:
    """The examples' fine detail as (4, H, W) on the padded grid; patches in a plane do not overlap.

    Each patch has an RMS near 1, or the texture would come in blotches. One that is far fainter
    than the strength it will be given stays under 1.
    """
    rows, columns = chosen.shape
    planes = np.zeros((4, (rows + 1) * STEP, (columns + 1) * STEP), np.float32)
    for i in range(rows):
        for j in range(columns):
            if chosen[i, j] < 0:
                continue
            patch = planes[
                i % 2 * 2 + j % 2, i * STEP : i * STEP + PATCH, j * STEP : j * STEP + PATCH
            ]
            energy = np.float32(0)
            for y in range(PATCH):
                for x in range(PATCH):
                    at = np.uint64(chosen[i, j] + y * atlas.stride + x)
                    patch[y, x] = atlas.high[at] - atlas.low[at]
                    energy += patch[y, x] ** 2
            floor = (strengths[i, j] / _MOST_GAIN) ** 2 + 1e-6
            patch *= np.float32(1 / np.sqrt(energy / PATCH**2 + floor))
    return planes
