"""What a small network can tell of the larger image from the input alone."""

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.imaging.resample import resize, scaled
from sr_engine.tiles import tiles

_SCALE = 4
_REACH = 16  # input pixels that the network sees on each side
_TILE = 352


def prior(small: Floats, size: Size, *, lossy: bool = False) -> Floats:
    """Enlarge (H, W, 3) levels to `size`, at most eight times. `lossy` also removes artefacts."""
    large = _quadruple(small, lossy)
    if size[0] > len(large):
        # A second pass from the halfway image steepens edges that interpolation would leave soft.
        large = _quadruple(resize(large, scaled(size, 1 / _SCALE)), lossy=False)
    return resize(large, size, "lanczos")


def _quadruple(small: Floats, lossy: bool) -> Floats:
    large = cv2.resize(small, None, fx=_SCALE, fy=_SCALE, interpolation=cv2.INTER_CUBIC)
    planes = np.stack([*cv2.split(small), np.full(size_of(small), lossy, np.float32)])
    for tile in tiles(size_of(small), _TILE, _REACH):
        change = assets.run_network("prior.onnx", planes[:, *tile.padded()])
        large[tile.own(_SCALE)] += cv2.merge(list(change))[tile.within(_SCALE)]
    return large
