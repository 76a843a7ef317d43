"""Drawing where a source was used, and the part of the source that it was.

A page shows of a source only the part that it gave. What a copy crops away, blurs, erases or paints
over was not given, so it stays hidden.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from beam_jobs.pictures.data_urls import at_most, shade_url
from beam_jobs.query.exhibit import unpack
from schemas.query_pb2 import Region
from sr_engine.arrays import Bytes, Floats, Mask, Size, size_of, to_bytes
from sr_engine.imaging.image import Samples
from sr_engine.imaging.resample import with_long_side
from sr_engine.matching.registration import in_pixels, zoom

_SHADE_SIDE, _SHADE_OPACITY = 768, 225
_LEAST_PART = 1 / 16  # of a source's side; a smaller part is not read at the full resolution asked
_FULLY_LIT = 0.5  # of a source's greatest part in any pixel
_FAINT = 0.03  # of the same; under this, a pixel took nothing that could be seen
_BLANK = 72  # the grey that stands for what is not shown; black would pass for a dark photo's own

Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of a photo's sides."""


@dataclass(frozen=True)
class Use:
    """A stored `Region`, unpacked."""

    map: Floats
    homography: Floats | None
    segments: Mask | None

    @classmethod
    def of(cls, region: Region, alpha: Samples | None) -> Self:
        """`alpha` is the input's. Where that is transparent, it took nothing."""
        where = unpack(region.map)
        if alpha is not None:
            where *= _resized(alpha > 0, size_of(where))
        homography = np.reshape(region.homography, (3, 3)) if region.homography else None
        segments = unpack(region.segments) > 0 if region.segments else None
        return cls(where, homography, segments)

    @cached_property
    def given(self) -> Mask:
        """The pixels of the input that took something from the source."""
        return self.map > _FAINT * self.map.max()

    def shade(self) -> str:
        """A source that shares its region with many others is lit as brightly as one that is alone."""
        return shade(self.map / max(_FULLY_LIT * float(self.map.max()), 1e-6))

    def long_side_for(self, photo_side: int) -> int:
        """How large to read the source, for the part that the input shows to span `photo_side`."""
        if self.homography is None:
            return photo_side
        return round(photo_side / max(zoom(self.homography, (1, 1), (1, 1)), _LEAST_PART))

    def part_of(self, photo: Bytes) -> tuple[Bytes, Box] | None:
        """The source cut down to what it gave and blank between, and where that lies in it."""
        shown = self._given_in(size_of(photo))
        left, top, width, height = cv2.boundingRect(shown.astype(np.uint8))
        if not width:
            return None
        window, (rows, columns) = np.s_[top : top + height, left : left + width], shown.shape
        box = (left / columns, top / rows, width / columns, height / rows)
        return cv2.copyTo(photo[window], shown[window].view(np.uint8), blank((height, width))), box

    def lay_over(self, canvas: Bytes, photo: Bytes) -> None:
        """Draw what the source gave onto a picture with the input's frame."""
        assert self.homography is not None
        size = size_of(canvas)
        photo = at_most(photo, self.long_side_for(max(size)))  # warping does not filter
        mapping = in_pixels(self.homography, size, size_of(photo))
        warped, inside = (
            cv2.warpPerspective(pixels, mapping, size[::-1], None, kind | cv2.WARP_INVERSE_MAP, rim)
            for pixels, kind, rim in (
                (photo, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE),
                (np.ones(size_of(photo), np.uint8), cv2.INTER_NEAREST, cv2.BORDER_CONSTANT),
            )
        )
        np.copyto(canvas, warped, where=(_resized(self.given, size) & (inside > 0))[..., None])

    def _given_in(self, size: Size) -> Mask:
        if self.segments is not None:
            return _resized(self.segments, size)
        if self.homography is None:
            return np.zeros(size, np.bool_)
        # No finer than the source is here, or a small hidden spot might fall between its pixels.
        side = min(max(self.map.shape), max(size) * zoom(self.homography, (1, 1), (1, 1)))
        given = _resized(self.given, with_long_side(size_of(self.map), max(round(side), 1)))
        mapping = in_pixels(self.homography, size_of(given), size)
        flags = cv2.INTER_NEAREST
        return cv2.warpPerspective(given.astype(np.uint8), mapping, size[::-1], flags=flags) > 0


def shade(lit: Floats) -> str:
    """A picture to lay over another, which veils it but for where the (H, W) map `lit` nears 1."""
    return shade_url(_BLANK, at_most(to_bytes(_SHADE_OPACITY * (1 - lit.clip(0, 1))), _SHADE_SIDE))


def blank(size: Size) -> Bytes:
    return np.full((*size, 3), _BLANK, np.uint8)


def _resized(mask: Mask, size: Size) -> Mask:
    """A new pixel is set only if all that it covers was."""
    unset = cv2.resize((~mask).astype(np.float32), size[::-1], interpolation=cv2.INTER_AREA)
    return unset == 0
