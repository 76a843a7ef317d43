"""What a small network can tell of the larger image from the input alone."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.imaging.resample import fitted, scaled
from sr_engine.tiles import Window, tiles

SCALE = 4
MARGIN = 16
"""Input pixels that the network sees on each side."""
_TILE = 352


def prior(small: Floats, size: Size, *, lossy: bool = False) -> Floats:
    """Enlarge (H, W, 3) levels to `size`, at most eight times. `lossy` also removes artefacts."""
    scale = whole_scale(size_of(small), size)
    if scale > SCALE:
        # A second pass from a halfway image steepens edges that interpolation would leave soft.
        return prior(prior(small, scaled(size_of(small), 2), lossy=lossy), size)
    (large,) = by_tiles(
        size_of(small), size, lambda window: quadrupled(small[window], lossy=lossy)[:1]
    )
    return large


def whole_scale(small: Size, large: Size) -> int:
    """The least whole factor that reaches `large`, give or take the rounding of its sides."""
    return max(
        2, *(math.ceil((big - 0.5) / little) for little, big in zip(small, large, strict=True))
    )


def quadrupled(small: Floats, *, lossy: bool) -> tuple[Floats, Floats]:
    """One pass of the network: (4H, 4W, 3) levels, and the (48, H, W) features that they come from."""
    planes = np.stack([*cv2.split(small), np.full(size_of(small), lossy, np.float32)])
    change, features = assets.network_outputs("prior.onnx", planes)
    cubic = cv2.resize(small, None, fx=SCALE, fy=SCALE, interpolation=cv2.INTER_CUBIC)
    return cubic + cv2.merge(list(change)), features


def by_tiles(
    small: Size, size: Size, quadruple: Callable[[Window], Sequence[Floats]], margin: int = MARGIN
) -> list[Floats]:
    """Assemble the RGB pictures that `quadruple` makes of each window of an input, at `size`."""
    scale = whole_scale(small, size)
    pictures: list[Floats] = []
    for tile in tiles(small, _TILE, margin):
        parts = quadruple(tile.padded())
        pictures = pictures or [np.empty((*scaled(small, scale), 3), np.float32) for _ in parts]
        for picture, part in zip(pictures, parts, strict=True):
            part = fitted(part, scaled(size_of(part), scale / SCALE))
            picture[tile.own(scale)] = part[tile.within(scale)]
    return [fitted(picture, size) for picture in pictures]
