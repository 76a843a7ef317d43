"""The example photos at each step of the enlargement, packed for the patch search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sr_engine.arrays import Bytes, Floats, Ints, Mask, Size, size_of
from sr_engine.compute import in_parallel
from sr_engine.features.segmentation import MAX_SEGMENTS
from sr_engine.imaging.resample import resize, scaled

PATCH = 12
"""Side of a patch, in pixels of the step's output."""
MAX_EXAMPLE_SIDE = 2048
_LEAST_SIDE = PATCH + 2
_EXPANSION = 3  # label pixels by which a segment grows, to hold its transitions
_SHARP = 0.2  # least ratio of fine detail to coarse slope in a region worth copying

Bits = NDArray[np.uint16]
"""One bit for each input segment."""
assert np.iinfo(np.uint16).bits >= MAX_SEGMENTS


@dataclass(frozen=True)
class Example:
    """A matching scene."""

    grey: Floats
    labels: Bytes
    """Its segments, at any resolution."""
    matches: Sequence[tuple[int, int]]
    """Pairs of an input segment and a segment of this scene that may lend it texture."""


class Atlas(NamedTuple):
    """Examples stacked in planes `stride` wide and flattened. A patch is named by its top left."""

    high: Floats
    low: Floats
    """`high` without what each step of shrinking loses."""
    allowed: Bits
    """Which input segments may use the patch that starts here."""
    stride: int
    tops: Ints
    """The first row of each example."""
    seeds: Ints
    """Positions spread over sharp allowed regions, for one input segment after another."""
    seed_starts: Ints
    seed_spacing: int

    def locate(self, positions: Ints) -> tuple[Ints, Ints, Ints]:
        """The example, row and column of each position."""
        rows, columns = np.divmod(positions, self.stride)
        examples = np.searchsorted(self.tops, rows, side="right").astype(np.int32) - 1
        return examples, rows - self.tops[examples], columns


def example_sizes(examples: Sequence[Example], output: Size) -> list[Size]:
    """Sizes at which each scene fills the frame as the result does, unless it is smaller."""
    zooms = (np.sqrt(output[0] * output[1] / example.grey.size) for example in examples)
    return [scaled(e.grey.shape, min(zoom, 1)) for e, zoom in zip(examples, zooms, strict=True)]


def pack(
    examples: Sequence[Example], sizes: Sequence[Size], step: float, steps: int = 1
) -> list[Atlas]:
    """An atlas for each of `steps` enlargements by `step`. The last has the examples at `sizes`."""
    levels = [_Level(sizes, step**-down) for down in range(steps)]

    def place(index: int) -> None:
        """Go down one example's pyramid, where each level gives the one above its low frequencies."""
        bits = _expanded_segments(examples[index])
        pyramid = [level.sizes[index] for level in levels]
        pyramid.append(scaled(pyramid[-1], 1 / step))
        fine = resize(examples[index].grey, pyramid[0])
        for level, smaller in zip(levels, pyramid[1:], strict=True):
            shrunk = resize(fine, smaller)
            level.place(index, fine, resize(shrunk, size_of(fine)), bits)
            fine = shrunk

    in_parallel(place, range(len(examples)))
    return in_parallel(_Level.atlas, levels[::-1])


class _Level:
    """An atlas in the making, with room for examples of these sizes times `zoom`."""

    def __init__(self, sizes: Sequence[Size], zoom: float) -> None:
        zoomed = (scaled(size, zoom) for size in sizes)
        self.sizes = [
            (max(height, _LEAST_SIDE), max(width, _LEAST_SIDE)) for height, width in zoomed
        ]
        self._tops = np.cumsum([0, *(height for height, _ in self.sizes)], dtype=np.int32)
        self._stride = max(width for _, width in self.sizes)
        self._high, self._low = np.zeros((2, self._tops[-1], self._stride), np.float32)
        self._allowed = np.zeros(self._high.shape, np.uint16)
        self._cells: dict[int, _Cells] = {}

    def place(self, index: int, fine: Floats, coarse: Floats, bits: Bits) -> None:
        """Fill in one example. `bits` says who may use each pixel of its labels."""
        (height, width), top = self.sizes[index], self._tops[index]
        self._high[top : top + height, :width] = fine
        self._low[top : top + height, :width] = coarse
        # One pixel beyond the patch is read for its gradient.
        down, across = height - PATCH, width - PATCH
        self._allowed[top : top + down, :across] = cv2.resize(
            bits, (across, down), interpolation=cv2.INTER_NEAREST
        )
        rows, columns = (
            np.arange(cells, dtype=np.int32) * pixels // cells
            for cells, pixels in zip(bits.shape, (down, across), strict=True)
        )
        used, sharp = bits > 0, bits * _is_sharp(fine, coarse, size_of(bits))
        corners = np.add.outer((top + rows) * self._stride, columns)
        spacing = -(-max(height, width) // max(bits.shape))
        self._cells[index] = _Cells(corners[used], bits[used], sharp[used], spacing)

    def atlas(self) -> Atlas:
        *parts, spacings = zip(*(self._cells[n] for n in sorted(self._cells)), strict=True)
        corners, bits, sharp = map(np.concatenate, parts)
        # A segment whose matches have no sharp part makes do with all of them.
        usable = sharp | (bits & ~np.bitwise_or.reduce(sharp))
        pools = [corners[(usable & (1 << segment)) > 0] for segment in range(MAX_SEGMENTS)]
        return Atlas(
            self._high.ravel(),
            self._low.ravel(),
            self._allowed.ravel(),
            self._stride,
            self._tops[:-1],
            seeds=np.concatenate(pools),
            seed_starts=np.cumsum([0, *map(len, pools)], dtype=np.int32),
            seed_spacing=max(spacings),
        )


class _Cells(NamedTuple):
    """The pixels of one example's labels that some input segment may use."""

    corners: Ints
    """Where each starts in the atlas."""
    bits: Bits
    sharp: Bits
    """`bits` where the example is sharp, and 0 elsewhere."""
    spacing: int
    """The atlas pixels from one to the next."""


def _expanded_segments(example: Example) -> Bits:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _EXPANSION + 1,) * 2)
    bits = np.zeros(example.labels.shape, np.uint16)
    for ours, theirs in example.matches:
        bits |= cv2.dilate((example.labels == theirs).astype(np.uint16), disc) << ours
    return bits


def _is_sharp(fine: Floats, coarse: Floats, size: Size) -> Mask:
    """For each cell of a grid of this size. One row of pixels in each is sample enough."""
    rows = ((np.arange(size[0]) + 0.5) * (len(fine) - 1) / size[0]).astype(np.intp)
    lost = cv2.absdiff(fine[rows, :-1], coarse[rows, :-1])
    slope = cv2.absdiff(coarse[rows + 1, 1:], coarse[rows, :-1])
    excess = cv2.resize(lost - _SHARP * slope, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.blur(excess, (3, 3)) > 0
