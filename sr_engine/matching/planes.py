"""Growing a rough homography into the planes that two photos share.

Keypoints of a thumbnail are few, and good to a pixel at best. Once one photo is bent into the other's
frame, small windows can be matched directly: many more of them, and to a fraction of a pixel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import uint64

from sr_engine.arrays import Bytes, Floats, Ints, Mask, size_of
from sr_engine.compute import compiled
from sr_engine.imaging.resample import blur, resize, with_long_side
from sr_engine.matching.registration import at_most, fit_homography, in_pixels, reach, warp

_LONG_SIDE = 192
_OVERSAMPLING = 2  # of the other photo, which warping would otherwise blur unevenly
_CORNERS, _CORNER_SPACING = 400, 4
_HALF_WINDOW = 4
_SIDE = 2 * _HALF_WINDOW + 1
_RADII = (7, 3, 2)  # pixels searched in each round of growing
_LEAST_CORRELATION = 0.75
_TOLERANCE = 0.8  # pixels
_LEAST_NEW_CORNERS = 10


@dataclass(frozen=True)
class Plane:
    homography: Floats
    """From the query to the other photo, in shares of their long sides."""
    corners: Mask
    """Which of the query's corners lie on it."""


class Corners:
    """The spots of a query's (H, W) levels that can be located both ways."""

    def __init__(self, grey: Floats) -> None:
        grey = resize(grey, with_long_side(size_of(grey), min(max(grey.shape), _LONG_SIDE)))
        self._band, self.long_side = _band(grey), max(grey.shape)
        inner = np.zeros(grey.shape, np.uint8)
        inner[_HALF_WINDOW:-_HALF_WINDOW, _HALF_WINDOW:-_HALF_WINDOW] = 1
        found = cv2.goodFeaturesToTrack(
            self._band, _CORNERS, 0.005, _CORNER_SPACING, mask=inner, blockSize=5
        )
        self._spots = np.zeros((0, 2), np.int32) if found is None else found[:, 0].astype(np.int32)

    def __len__(self) -> int:
        return len(self._spots)

    def planes(self, theirs: Floats | Bytes, seeds: Sequence[Floats], most: int) -> list[Plane]:
        """Up to `most` planes, grown from rough homographies. Each holds corners that the others lack."""
        found: list[Plane] = []
        # Shrunk once here, and not for every homography that is tried.
        theirs, first = at_most(theirs, seeds[0], _OVERSAMPLING * self.long_side)
        to_shrunk = first @ np.linalg.inv(seeds[0])
        waiting: list[Floats] = [to_shrunk @ seed for seed in seeds]
        free = np.ones(len(self), np.bool_)
        while waiting and len(found) < most:
            seed = waiting.pop(0)
            plane = self._grow(theirs, seed, free)
            if plane and (plane.corners & free).sum() >= _LEAST_NEW_CORNERS:
                found.append(Plane(np.linalg.solve(to_shrunk, plane.homography), plane.corners))
                free = free & ~plane.corners
                waiting.append(plane.homography)  # a neighbouring plane may lie within reach of it
        return found

    def _grow(self, theirs: Floats, homography: Floats, free: Mask) -> Plane | None:
        size = size_of(self._band)
        for radius in _RADII:
            mapping = in_pixels(homography, size, size_of(theirs))
            seen, inside = warp(theirs, mapping, size), reach(size_of(theirs), mapping, size)
            shifts, correlations = _best_shifts(
                self._band, _band(seen), inside, self._spots, radius
            )
            matched = correlations > _LEAST_CORRELATION
            if (matched & free).sum() < _LEAST_NEW_CORNERS:
                return None
            ours = (self._spots + np.float32(0.5)) / self.long_side
            there = cv2.perspectiveTransform((ours + shifts / self.long_side)[None], homography)[0]
            tolerance = _TOLERANCE / self.long_side
            fit = fit_homography(ours[matched & free], there[matched & free], tolerance)
            if fit is None:
                return None
            homography = fit.homography
        back = cv2.perspectiveTransform(there[None], np.linalg.inv(homography))[0]
        return Plane(homography, matched & (np.linalg.norm(back - ours, axis=1) < tolerance))


def _band(grey: Floats) -> Floats:
    return blur(grey, 0.6) - blur(grey, 2)


def _best_shifts(
    ours: Floats, theirs: Floats, inside: Mask, spots: Ints, radius: int
) -> tuple[Floats, Floats]:
    """For the window round each (x, y) spot, the shift at which it correlates best, and how well."""
    padded = np.pad(theirs, radius)
    energies = cv2.sqrBoxFilter(padded, cv2.CV_32F, (_SIDE, _SIDE), normalize=False)
    return _search(ours, padded, energies, inside, spots, radius)


@compiled
def _search(
    ours: Floats, padded: Floats, energies: Floats, inside: Mask, spots: Ints, radius: int
) -> tuple[Floats, Floats]:
    span = 2 * radius + 1
    shifts, best = np.zeros((len(spots), 2), np.float32), np.zeros(len(spots), np.float32)
    for n, (x, y) in enumerate(spots):
        if not inside[y, x]:
            continue
        top, left = y - _HALF_WINDOW, x - _HALF_WINDOW
        window = ours[top : top + _SIDE, left : left + _SIDE]
        area = padded[top : top + span + _SIDE - 1, left : left + span + _SIDE - 1]
        spreads = np.sqrt((window * window).sum() * energies[y : y + span, x : x + span] + 1)
        scores = _cross_correlation(area, window) / spreads
        i, j = divmod(scores.argmax(), span)
        if 0 < i < span - 1 and 0 < j < span - 1:  # a peak on the rim may only be a slope
            best[n] = scores[i, j]
            shifts[n, 0] = j - radius + _vertex(scores[i, j - 1], scores[i, j], scores[i, j + 1])
            shifts[n, 1] = i - radius + _vertex(scores[i - 1, j], scores[i, j], scores[i + 1, j])
    return shifts, best


@compiled
def _cross_correlation(area: Floats, window: Floats) -> Floats:
    """For each place of a window in a square area. Taking its rows as one makes the loop vectorise."""
    width, flat = len(area), area.copy().ravel()
    span = width - _SIDE + 1
    sums = np.zeros(span * width, np.float32)
    for y in range(_SIDE):
        for k in range(len(sums) - _SIDE + 1):
            total = sums[k]
            for x in range(_SIDE):
                total += window[y, x] * flat[uint64(y * width + k + x)]
            sums[k] = total
    return sums.reshape(span, width)[:, :span]


@compiled
def _vertex(before: float, peak: float, after: float) -> float:
    """Of the parabola through three samples, from the middle one."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-9)
