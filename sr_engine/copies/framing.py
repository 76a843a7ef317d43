"""Which part of its original a copy shows, and which way round."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import PIL.Image

from sr_engine.arrays import Bytes, Floats, Mask, Size, size_of, to_bytes
from sr_engine.imaging.resample import resize, scaled

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

_WHOLE = 0.0, 0.0, 1.0, 1.0
_GRID = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T  # places in the copy
_OFF_THE_PHOTO = 1e-3  # the weight of those that the photo does not reach
_MOST_PADDING = 1.3  # pixels of the copy
_ERROR = 1.0  # pixels of the photo, by which a whole frame may seem short
_MOST_SKEW = 0.01  # the cosine of the angle between the copy's sides
_MOST_SQUASH = 3
_TILT_SLACK = 1.5  # times the slack, up to which a tilt is put down to error
# How many times nearer than the slack and the tolerance an edge must be, to be moved onto the
# photo's first and its last edge.
_FIRST_EDGE, _LAST_EDGE = 1.5, 2.5


@dataclass(frozen=True)
class Framing:
    matrix: Floats
    """(2, 3): from x and y as shares of the copy's width and height, to the photo's pixels."""
    photo: Size
    cell: tuple[float, float, float, float] = _WHOLE
    """Left, top, right and bottom of the part that a collage gives the photo, in shares of the copy."""

    @classmethod
    def of(cls, homography: Floats, copy: Size, photo: Size) -> Self:
        """From a map between shares of the long sides, of which only the affine part is kept."""
        places = _GRID * copy[::-1] / max(copy)
        mapped = cv2.perspectiveTransform(places[None], homography)[0] * max(photo)
        # Beyond the photo no keypoint held the homography, and its perspective runs wild.
        is_on = ((mapped >= 0) & (mapped <= photo[::-1])).all(axis=1)
        weights = np.where(is_on, 1, _OFF_THE_PHOTO)[:, None]
        terms = np.c_[_GRID, np.ones(len(_GRID))]
        return cls(np.linalg.lstsq(terms * weights, mapped * weights)[0].T, photo)

    def homography(self, copy: Size) -> Floats:
        shares = self.matrix / max(self.photo) * (max(copy) / copy[1], max(copy) / copy[0], 1)
        return np.vstack([shares, (0, 0, 1)])

    @property
    def native_size(self) -> tuple[float, float]:
        """How many of the photo's pixels span the copy's height and its width."""
        width, height = np.linalg.norm(self.matrix[:, :2], axis=0)
        return float(height), float(width)

    @property
    def box(self) -> Box:
        """The least box of the photo that holds all that the copy shows of it."""
        shown = np.array([[x, y, 1] for x in self.cell[::2] for y in self.cell[1::2]])
        corners = (shown @ self.matrix.T).clip(0, self.photo[::-1])
        left, top, right, bottom = (round(x) for x in (*corners.min(axis=0), *corners.max(axis=0)))
        return left, top, right, bottom

    @property
    def is_upright(self) -> bool:
        """Whether its sides are parallel to the photo's."""
        return bool(np.count_nonzero(self.matrix[:, :2]) == 2)

    @property
    def is_mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix[:, :2]) < 0)

    @property
    def turn(self) -> float:
        """Degrees clockwise, from 0 to 360, by which the photo was turned before any mirroring."""
        x, y = self.matrix[:, 1]  # the copy's downward direction, which mirroring leaves alone
        return round(math.degrees(math.atan2(x, y)), 1) % 360

    def is_possible(self, copy: Size) -> bool:
        """Editors turn and stretch, but a shear comes from another point of view."""
        (height, width), (across, down) = self.native_size, self.matrix[:, :2].T
        squash = width / height * copy[0] / copy[1]
        skew = abs(across @ down) / (width * height)
        return bool(skew < _MOST_SKEW + 1 / min(copy) and 1 / _MOST_SQUASH < squash < _MOST_SQUASH)

    def snapped(self, tolerance: float, slack: float) -> Self:
        """Most copies are upright and were cut at whole pixels. Knowing that removes the last error.

        `tolerance` is how far off this framing is likely to be, in the photo's pixels, and `slack` how
        far at worst. A slight tilt, or a crop that starts a pixel in, is put down to that.
        """
        sides = self.matrix[:, :2]
        tilts = np.where(np.abs(sides) < np.abs(sides).max(axis=0), sides, 0)
        if np.abs(tilts).max() > _TILT_SLACK * slack:
            return self
        start = self.matrix[:, 2] + tilts.sum(axis=1) / 2
        found = np.stack([start, start + (sides - tilts).sum(axis=1)])
        edges = np.where(np.abs(found - np.rint(found)) < tolerance, np.rint(found), found)
        for own_edge, reach in (
            (np.zeros(2), slack / _FIRST_EDGE),
            (np.array(self.photo[::-1]), tolerance / _LAST_EDGE),
        ):
            # Rounding may have taken an edge out of reach, or brought it within.
            nearest = np.minimum(np.abs(found - own_edge), np.abs(edges - own_edge))
            edges = np.where(nearest < reach, own_edge, edges)
        upright = (sides != tilts) * (edges[1] - edges[0])[:, None]
        return replace(self, matrix=np.c_[upright, edges[0]])

    def without_padding(self, copy: Size) -> Self:
        """Shrinking by a whole factor pads the last row or column, which stretches a copy a little.

        That is damage, so this is the framing as it was before.
        """
        if not self.is_upright or self.matrix[:, 2].any() or (np.diag(self.matrix) <= 0).any():
            return self
        ends, full, count = np.diag(self.matrix), np.array(self.photo[::-1]), np.array(copy[::-1])
        is_padded = (ends > full - _ERROR * (full % count == 0)) & (
            ends < full + _MOST_PADDING * ends / count
        )
        whole = full // count * count
        ends = np.where(is_padded, np.where(full - whole < full / count, whole, full), ends)
        return replace(self, matrix=np.c_[np.diag(ends), (0, 0)])

    def before_point_sampling(self, copy: Size, tolerance: float) -> Self | None:
        """The whole frame, if it seems moved as far as shrinking without a filter moves it.

        Old programs keep one pixel of each step: the first, or the one just past its middle. The
        `tolerance` is in the photo's pixels.
        """
        start, spans = self.matrix[:, 2], np.diag(self.matrix)
        steps = spans / copy[::-1]
        tilt = np.abs(self.matrix[:, :2] - np.diag(spans)).max()
        if tilt > 2 * tolerance or (np.abs(spans - self.photo[::-1]) > steps).any():
            return None
        # A step that is not whole is rounded down, which takes up to half a pixel more.
        is_first = np.abs(start + steps / 2 - 0.25) < 0.25 + tolerance
        is_middle = np.abs(start - 0.5) < min(tolerance, 0.25)
        if (is_first.all() and (start < -tolerance).all()) or is_middle.all():
            whole = np.minimum(np.rint(spans), self.photo[::-1])
            return replace(self, matrix=np.c_[np.diag(whole), (0, 0)])
        return None

    def for_size(self, photo: Size) -> Self:
        """The same part of a resized photo."""
        matrix = self.matrix * np.divide(photo, self.photo)[::-1, None]
        return replace(self, matrix=matrix, photo=photo)

    def render(self, photo: Bytes, size: Size) -> Bytes:
        """The photo as the copy frames it. Beyond its edges, their pixels are repeated."""
        framing = self.for_size(size_of(photo))
        if framing.is_upright:
            return framing._cropped(photo, size)
        # Turning blurs least at a higher resolution, but aliases at a far higher one.
        zoom = min(np.divide(framing.native_size, size))
        if zoom > 2:
            photo = to_bytes(resize(photo, scaled(size_of(photo), 2 / zoom), "lanczos"))
        return self.for_size(size_of(photo))._warped(photo, size)

    def covered(self, size: Size) -> Mask:
        """The pixels of a copy of this size whose centres lie on the photo, within its cell."""
        x, y = ((np.arange(n, dtype=np.float32) + 0.5) / n for n in size[::-1])
        left, top, right, bottom = self.cell
        inside = ((x > left) & (x < right)) & ((y > top) & (y < bottom))[:, None]
        for (a, b, c), length in zip(self.matrix.tolist(), self.photo[::-1], strict=True):
            if min(a, 0) + min(b, 0) + c < 0 or max(a, 0) + max(b, 0) + c > length:
                inside &= np.abs(a * x + (b * y + c - length / 2)[:, None]) < length / 2
        return inside

    def corners(self) -> Floats:
        """(4, 2): the copy's, in the photo's pixels."""
        return np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) @ self.matrix.T

    def _cropped(self, photo: Bytes, size: Size) -> Bytes:
        corners = self.corners().round(6)
        low, high = corners.min(axis=0), corners.max(axis=0)
        first, last = np.floor(low).astype(int), np.ceil(high).astype(int)
        columns, rows = (np.arange(a, b) for a, b in zip(first, last, strict=True))
        part = photo.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
        is_turned = self.matrix[0, 0] == 0
        width, height = size if is_turned else size[::-1]
        (left, top), (right, bottom) = low - first, high - first
        image = PIL.Image.fromarray(part).resize(
            (width, height), PIL.Image.Resampling.LANCZOS, (left, top, right, bottom)
        )
        x_step, y_step = np.sign(self.matrix[:, :2].sum(axis=1)).astype(int)
        pixels = np.asarray(image)[::y_step, ::x_step]
        return np.ascontiguousarray(pixels.swapaxes(0, 1) if is_turned else pixels)

    def _warped(self, photo: Bytes, size: Size) -> Bytes:
        height, width = scaled(size, max(min(np.divide(self.native_size, size)), 1))
        steps = self.matrix[:, :2] / (width, height)
        warped = cv2.warpAffine(
            photo,
            np.c_[steps, self.matrix[:, 2] + steps.sum(axis=1) / 2 - 0.5],
            (width, height),
            flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return to_bytes(resize(warped, size, "lanczos"))
