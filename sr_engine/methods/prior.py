"""What a small network can tell of the larger image from the input alone."""

import math

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.imaging.resample import resize, scaled
from sr_engine.tiles import tiles

_SCALE = 4
_MARGIN = 16  # input pixels that the network sees on each side
_TILE = 352


def prior(small: Floats, size: Size, *, lossy: bool = False) -> Floats:
    """Enlarge (H, W, 3) levels to `size`, at most eight times. `lossy` also removes artefacts."""
    scale = whole_scale(size_of(small), size)
    if scale > _SCALE:
        # A second pass from a halfway image steepens edges that interpolation would leave soft.
        large = _enlarge(_enlarge(small, 2, lossy), _SCALE, lossy=False)
    else:
        large = _enlarge(small, scale, lossy)
    return large if size_of(large) == size else resize(large, size, "lanczos")


def whole_scale(small: Size, large: Size) -> int:
    """The least whole factor that reaches `large`, give or take the rounding of its sides."""
    return max(
        2, *(math.ceil((big - 0.5) / little) for little, big in zip(small, large, strict=True))
    )


def _enlarge(small: Floats, scale: int, lossy: bool) -> Floats:
    large = np.empty((*scaled(size_of(small), scale), 3), np.float32)
    for tile in tiles(size_of(small), _TILE, _MARGIN):
        part = small[tile.padded()]
        planes = np.stack([*cv2.split(part), np.full(size_of(part), lossy, np.float32)])
        quadruple = cv2.merge(list(assets.run_network("prior.onnx", planes)))
        quadruple += cv2.resize(part, None, fx=_SCALE, fy=_SCALE, interpolation=cv2.INTER_CUBIC)
        if scale != _SCALE:
            quadruple = resize(quadruple, scaled(size_of(part), scale), "lanczos")
        large[tile.own(scale)] = quadruple[tile.within(scale)]
    return large
