"""Cut an image into overlapping tiles, so that memory does not grow with its size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask, Size, size_of

Window = tuple[slice, slice]
_Span = tuple[int, int]
_FADE = 8  # pixels; at most twice the margin


@dataclass(frozen=True)
class Tile:
    """A tile and its margin. Each window can be had for a copy of the image `scale` times larger."""

    inner: tuple[_Span, _Span]
    outer: tuple[_Span, _Span]

    def padded(self, scale: int = 1) -> Window:
        """The tile and its margin, in the image."""
        return _window(self.outer, (0, 0), scale)

    def padded_in(self, image: Window) -> Window:
        """The same, in a larger image of which the image is a window."""
        return _window(self.outer, (-image[0].start, -image[1].start), 1)

    def own(self, scale: int = 1) -> Window:
        """The tile alone, in the image."""
        return _window(self.inner, (0, 0), scale)

    def within(self, scale: int = 1) -> Window:
        """The tile alone, in the padded tile."""
        return _window(self.inner, (self.outer[0][0], self.outer[1][0]), scale)

    def feather(self, scale: int = 1) -> Floats:
        """Weights on the padded tile that fade into its neighbours'. Those of all tiles sum to 1."""
        ramps = []
        for (start, stop), (first, last) in zip(self.inner, self.outer, strict=True):
            centres = (np.arange(first * scale, last * scale, dtype=np.float32) + 0.5) / scale
            rise = np.clip(0.5 + (centres - start) / _FADE, 0, 1) if first < start else 1
            fall = np.clip(0.5 + (centres - stop) / _FADE, 0, 1) if last > stop else 0
            ramps.append(np.broadcast_to(np.float32(rise - fall), centres.shape))
        return np.outer(*ramps)


def tiles(size: Size, side: int, margin: int) -> Iterator[Tile]:
    """Near-equal tiles of at most `side` pixels that cover the image once."""
    cuts = (np.linspace(0, n, math.ceil(n / side) + 1).astype(int).tolist() for n in size)
    for rows, columns in product(*map(pairwise, cuts)):
        yield _with_margin((rows, columns), size, margin)


def around(mask: Mask, margin: int) -> Tile | None:
    """The least tile that holds all of a mask, or None if that is empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    spans = (top, top + height), (left, left + width)
    return _with_margin(spans, size_of(mask), margin) if width else None


def _with_margin(spans: tuple[_Span, _Span], size: Size, margin: int) -> Tile:
    rows, columns = (
        (max(start - margin, 0), min(stop + margin, n))
        for (start, stop), n in zip(spans, size, strict=True)
    )
    return Tile(spans, (rows, columns))


def _window(spans: tuple[_Span, _Span], origin: tuple[int, int], scale: int) -> Window:
    rows, columns = (
        slice((start - zero) * scale, (stop - zero) * scale)
        for (start, stop), zero in zip(spans, origin, strict=True)
    )
    return rows, columns
