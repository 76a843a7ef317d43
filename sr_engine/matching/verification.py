"""Whether two photos show the same place, or are the same photo.

Keypoints propose a homography. Pixels then have to agree with it, which chance cannot arrange.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask, size_of
from sr_engine.features.keypoints import Keypoints, find_keypoints
from sr_engine.imaging.resample import blur, resize, scaled, with_long_side
from sr_engine.matching.planes import Corners
from sr_engine.matching.registration import Registration, register, seen_through

_QUERY_SIDE, _QUERY_KEYPOINTS = 200, 600
_COMPARED_SIDE = 128
_WINDOW = (9, 9)
_SLOPE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
_DAMPING = 0.7  # differences understate the slope of fine detail, so full steps overshoot
_FAINT = 1.5  # levels of band-passed contrast under which a window proves nothing
# Unrelated photos reach 9 inliers, or 5% of the area, but not both.
_LEAST_INLIERS, _LEAST_AREA = 10, 0.06
_LEAST_CORNERS = 12
_AREA_OF_ALL_CORNERS = 0.5  # the rest of a usual photo is too plain to agree on
_LEAST_COPY_INLIERS = 5
_COPY_OVERLAP, _COPY_MISFIT = 0.97, 0.25
_NOISE = 0.6  # what compression leaves in the compared band, in levels


@dataclass(frozen=True)
class Overlap:
    homography: Floats
    """From the query to the other photo, in shares of their long sides."""
    area: float
    """The share of the query whose pixels agree with the other photo."""
    same_photo: bool
    """One is a resized or cropped copy of the other."""
    other_seeds: tuple[Floats, ...] = ()
    """Rough homographies from which further planes may grow."""


class Probe:
    """A query, ready to be compared with other photos. Takes (H, W) levels."""

    def __init__(self, grey: Floats) -> None:
        long_side = max(grey.shape)
        self.keypoints: Keypoints = find_keypoints(
            grey, min(2 * long_side, _QUERY_SIDE), _QUERY_KEYPOINTS
        )
        self._full = grey
        self._grey = resize(grey, with_long_side(size_of(grey), min(long_side, _COMPARED_SIDE)))

    @cached_property
    def corners(self) -> Corners:
        return Corners(self._full)

    def verify(self, theirs: Keypoints, pixels: Callable[[], Floats]) -> Overlap | None:
        """`pixels` gives the other photo's grey levels, and is called only if they are needed."""
        found = register(self.keypoints, theirs)
        if not found:
            return None
        grey, seeds = pixels(), tuple(fit.homography for fit in found)
        if found[0].inliers >= _LEAST_COPY_INLIERS and (copy := self.as_copy(grey, seeds[0])):
            return copy
        if area := self._agreeing_area(grey, found[0]):
            return Overlap(seeds[0], area, same_photo=False, other_seeds=seeds[1:])
        # Too few keypoints, or too much parallax for one homography: try matching windows directly.
        planes = self.corners.planes(grey, seeds, most=1)
        if not planes or planes[0].corners.sum() < _LEAST_CORNERS:
            return None
        area = float(planes[0].corners.mean()) * _AREA_OF_ALL_CORNERS
        return Overlap(planes[0].homography, area, same_photo=False, other_seeds=seeds)

    def _agreeing_area(self, theirs: Floats, fit: Registration) -> float:
        """The share of the query that a homography explains, or 0 if chance might have done that."""
        if fit.inliers < _LEAST_INLIERS:
            return 0
        seen, inside = seen_through(fit.homography, theirs, size_of(self._grey))
        agreeing, textured = _agreement(self._grey, seen, inside)
        area = agreeing / self._grey.size
        # A small subject under a wide sky has little area to agree on.
        is_small_subject = fit.inliers >= 2 * _LEAST_INLIERS and 2 * agreeing > textured
        return area if area >= _LEAST_AREA or is_small_subject else 0

    def as_copy(self, theirs: Floats, homography: Floats | None = None) -> Overlap | None:
        """Test for a copy near a homography, or else for one of the whole frame."""
        size = size_of(self._grey)
        if homography is None:
            shape = np.divide(size_of(theirs), size) * max(size) / max(theirs.shape)
            homography = np.diag([shape[1], shape[0], 1])
        corners = np.array([[[0, 0], [size[1], 0], [0, size[0]], size[::-1]]]) / max(size)
        mapped = cv2.perspectiveTransform(corners, homography)[0]
        affine: Floats = np.linalg.lstsq(np.c_[corners[0], np.ones(4)], np.c_[mapped, np.ones(4)])[
            0
        ].T
        stretches = np.linalg.svd(affine[:2, :2], compute_uv=False)
        bent = np.abs(np.c_[corners[0], np.ones(4)] @ affine[:2].T - mapped).max()
        if min(size) < 8 or stretches[1] < 0.9 * stretches[0] or bent > 0.03 * stretches[0]:
            return None
        # Compare at no more than the resolution that they have to offer.
        zoom = min(0.8 * stretches[1] * max(theirs.shape) / max(size), 1)
        ours = resize(self._grey, scaled(size, zoom))
        if min(ours.shape) < 8:
            return None
        affine = refine_affine(ours, affine, theirs)
        seen, inside = seen_through(affine, theirs, size_of(ours))
        their_area = (
            theirs.size / max(theirs.shape) ** 2 / np.linalg.det(affine) * max(ours.shape) ** 2
        )
        if inside.sum() < max(_COPY_OVERLAP * min(inside.size, their_area), 64):
            return None
        is_copy = _misfit(ours, seen, inside) < _COPY_MISFIT
        return Overlap(affine, float(inside.mean()), same_photo=True) if is_copy else None


def refine_affine(ours: Floats, affine: Floats, theirs: Floats) -> Floats:
    """Gauss-Newton steps. Keypoints are good to a pixel or so, and textured a copy takes a tenth."""
    wanted, side = _band(ours), max(ours.shape)
    y, x = (np.indices(ours.shape, np.float32) + 0.5) / side
    for _ in range(4):
        seen, inside = seen_through(affine, theirs, size_of(ours))
        band, within = _band(seen), _well_inside(inside)
        dx, dy = (side * cv2.filter2D(band, -1, taps) for taps in (_SLOPE, _SLOPE.T))
        terms = np.stack([dx * x, dx * y, dx, dy * x, dy * y, dy, band])[:, within]
        *step, gain = np.linalg.lstsq(terms @ terms.T, terms @ wanted[within])[0]
        nudge = np.reshape(step, (2, 3)) * _DAMPING / max(gain, 0.3)
        affine = affine @ (np.eye(3) + np.vstack([nudge.clip(-0.05, 0.05), (0, 0, 0)]))
    return affine


def _well_inside(inside: Floats) -> Mask:
    return cv2.erode(inside, np.ones((5, 5), np.uint8)) > 0


def _band(grey: Floats) -> Floats:
    return blur(grey, 0.7) - blur(grey, 1.6)


def _agreement(ours: Floats, theirs: Floats, inside: Floats) -> tuple[int, int]:
    """How many windows correlate, and how many have the contrast to."""
    a, b = _band(ours), _band(theirs)
    aa, ab, bb = (cv2.blur(product, _WINDOW) for product in (a * a, a * b, b * b))
    # Any two straight edges correlate, so a window must vary both ways.
    is_corner = cv2.cornerMinEigenVal(a, _WINDOW[0]) > 0.1 * aa
    textured = (aa > _FAINT**2) & (inside > 0) & is_corner
    return int((textured & (ab > 0.7 * np.sqrt(np.abs(aa * bb)))).sum()), int(textured.sum())


def _misfit(ours: Floats, theirs: Floats, inside: Floats) -> float:
    """What is left of our detail once theirs is taken away, as a share of it, allowing for contrast."""
    within = _well_inside(inside)
    a, b = _band(ours)[within], _band(theirs)[within]
    energy = float(a @ a)
    left = energy - max(float(a @ b), 0) ** 2 / (float(b @ b) + 1e-3)
    # Faint detail is mostly noise, but at least half of it has to be explained.
    allowance = min(_NOISE**2 * len(a), 0.4 * energy)
    return float(np.sqrt(max(left - allowance, 0) / energy)) if energy > 0.05 * len(a) else 1
