"""What a small network can tell of the larger image from the input alone."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from sr_engine import assets
from sr_engine.arrays import Floats, Size, size_of
from sr_engine.compute import compiled, has_spare_core, in_background
from sr_engine.imaging.resample import fitted, scaled
from sr_engine.tiles import Window, tiles

SCALE = 4
MARGIN = 16
"""Input pixels that the network sees on each side."""
_TILE = 352
_RIM = 3  # input pixels in which the network's own zero padding would tint a picture's edge
_FLAT_WINDOW = np.ones((7, 7), np.uint8)
_LEAST_BEND = 0.7  # levels off an even slope in that window, under which the change fades out

Quadruple = Callable[[Floats, bool], tuple[Floats, Floats]]
"""`quadrupled`, or a stand-in for it."""


def prior(
    small: Floats, size: Size, *, lossy: bool = False, quadruple: Quadruple | None = None
) -> Floats:
    """Enlarge (H, W, 3) levels to `size`, at most eight times. `lossy` also removes artefacts."""
    scale = whole_scale(size_of(small), size)
    if scale > SCALE:
        # A second pass from a halfway image steepens edges that interpolation would leave soft.
        return prior(
            prior(small, scaled(size_of(small), 2), lossy=lossy, quadruple=quadruple), size
        )
    one_pass = quadruple or quadrupled
    return by_tiles(size_of(small), size, lambda window: one_pass(small[window], lossy)[:1])[0]


def head_start(early: Floats, is_lossy: bool) -> Quadruple:
    """As `quadrupled`, but already at work on one input, if that is one tile and a core is spare."""
    if not has_spare_core() or max(size_of(early)) > _TILE:
        return quadrupled
    waiting = [in_background(partial(quadrupled, early, is_lossy))]

    def quadruple(small: Floats, lossy: bool) -> tuple[Floats, Floats]:
        is_started = waiting and lossy == is_lossy and np.array_equal(small, early)
        return waiting.pop().result() if is_started else quadrupled(small, lossy)

    return quadruple


def whole_scale(small: Size, large: Size) -> int:
    """The least whole factor that reaches `large`, give or take the rounding of its sides."""
    return max(
        2, *(math.ceil((big - 0.5) / little) for little, big in zip(small, large, strict=True))
    )


def whole_size(small: Size, large: Size) -> Size:
    return scaled(small, whole_scale(small, large))


def quadrupled(small: Floats, lossy: bool) -> tuple[Floats, Floats]:
    """One pass of the network: (4H, 4W, 3) levels, and the (48, H, W) features that they come from."""
    change, features = assets.network_outputs("prior.onnx", network_input(small, lossy=lossy))
    large = cv2.resize(small, None, fx=SCALE, fy=SCALE, interpolation=cv2.INTER_CUBIC)
    # The network is off by up to a level even on a flat colour or an even slope, which need no change.
    bends = cv2.dilate(cv2.absdiff(small, cv2.blur(small, (3, 3))), _FLAT_WINDOW)
    busy = cv2.transform(bends, np.full((1, 3), 1 / (3 * _LEAST_BEND))).clip(max=1)
    _add_change(large, change, busy.reshape(size_of(small)).repeat(SCALE, axis=1))
    return large, features[:, _RIM:-_RIM, _RIM:-_RIM]


def network_input(small: Floats, *, lossy: bool) -> Floats:
    """(4, H, W) with a rim: the levels, and 1 everywhere if they are lossy."""
    padded = cv2.copyMakeBorder(small, *[_RIM] * 4, cv2.BORDER_REFLECT)
    return np.stack([*cv2.split(padded), np.full(size_of(padded), lossy, np.float32)])


@compiled
def _add_change(large: Floats, change: Floats, weights: Floats) -> None:
    """`change` is planes with a rim, and `weights` has a row for each row of the input."""
    rim = SCALE * _RIM
    for y in range(len(large)):
        row, weight = large[y].ravel(), weights[y // SCALE]
        red, green, blue = (
            change[0, y + rim, rim:],
            change[1, y + rim, rim:],
            change[2, y + rim, rim:],
        )
        for x in range(len(weight)):
            row[3 * x] += weight[x] * red[x]
            row[3 * x + 1] += weight[x] * green[x]
            row[3 * x + 2] += weight[x] * blue[x]


def by_tiles(
    small: Size, size: Size, quadruple: Callable[[Window], Sequence[Floats]], margin: int = MARGIN
) -> list[Floats]:
    """Assemble the RGB pictures that `quadruple` makes of each window of an input, at `size`."""
    scale = whole_scale(small, size)
    pictures: list[Floats] = []
    for tile in tiles(small, _TILE, margin):
        parts = quadruple(tile.padded())
        if size_of(parts[0]) == size == scaled(small, SCALE):  # a lone tile needs no copying
            return list(parts)
        pictures = pictures or [np.empty((*scaled(small, scale), 3), np.float32) for _ in parts]
        for picture, part in zip(pictures, parts, strict=True):
            part = fitted(part, scaled(size_of(part), scale / SCALE))
            picture[tile.own(scale)] = part[tile.within(scale)]
    return [fitted(picture, size) for picture in pictures]
