"""Homographies between two photos: fitting one, and seeing a photo through it.

Coordinates are shares of each photo's long side, so a homography holds at every resolution.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, Mask, Size, size_of
from sr_engine.imaging.resample import resize, scaled

TOLERANCE = 0.012
"""By how much a pair of keypoints may miss a homography, as a share of the query's long side."""
LEAST_PAIRS = 4
_ENOUGH_FOR_PERSPECTIVE = 10
_PIXELS = 256
_HARMLESS_ZOOM = 1.2  # what little aliases from that is lost in halving the warped picture
_LEAST_DETERMINANT = 1e-4


@dataclass(frozen=True)
class Registration:
    homography: Floats
    """From the query's coordinates to the other photo's. Its determinant is their ratio of areas."""
    inliers: int
    extent: Floats
    """The width and height over which the inliers are spread in the query."""


def fit_homography(
    ours: Floats, theirs: Floats, tolerance: float = TOLERANCE
) -> Registration | None:
    """Robustly, from (N, 2) points that correspond."""
    if len(ours) < LEAST_PAIRS:
        return None
    # Errors are measured in the query, and in pixels, which OpenCV's defaults are made for.
    points, tolerance = (_PIXELS * theirs, _PIXELS * ours), _PIXELS * tolerance
    if len(ours) >= _ENOUGH_FOR_PERSPECTIVE:
        back, inliers = cv2.findHomography(*points, cv2.USAC_MAGSAC, tolerance, maxIters=200)
    else:
        back, inliers = cv2.estimateAffine2D(*points, ransacReprojThreshold=tolerance)
        back = back if back is None else np.vstack([back, (0, 0, 1)])
    if back is None or not inliers.any() or not abs(np.linalg.det(back)) > _LEAST_DETERMINANT:
        return None
    homography = np.diag([1, 1, _PIXELS]) @ np.linalg.inv(back) @ np.diag([1, 1, 1 / _PIXELS])
    kept = ours[inliers.ravel() > 0]
    homography /= homography[2] @ (*kept.mean(axis=0), 1)
    fit = Registration(homography, len(kept), np.ptp(kept, axis=0))
    return fit if np.linalg.det(homography) > 0 else None


def in_pixels(homography: Floats, ours: Size, theirs: Size) -> Floats:
    """The same mapping between pixel centres of copies of the given sizes."""
    to_ours, to_theirs = (
        np.array([[max(s), 0, -0.5], [0, max(s), -0.5], [0, 0, 1]]) for s in (ours, theirs)
    )
    return to_theirs @ homography @ np.linalg.inv(to_ours)


def zoom(homography: Floats, theirs: Size, ours: Size) -> float:
    """How many of their pixels span one of ours."""
    return float(np.sqrt(abs(np.linalg.det(homography))) * max(theirs) / max(ours))


def at_most(theirs: Floats | Bytes, homography: Floats, long_side: float) -> tuple[Floats, Floats]:
    """Their photo, no finer than a query with this long side, and the homography to that copy."""
    size = size_of(theirs)
    smaller = scaled(size, min(long_side / zoom(homography, size, (1, 1)), 1))
    # Rounding the sides stretches the copy a little.
    down, across = np.divide(smaller, size) * max(size) / max(smaller)
    return resize(theirs, smaller, "lanczos"), np.diag([across, down, 1]) @ homography


def seen_through(homography: Floats, theirs: Floats | Bytes, size: Size) -> tuple[Floats, Floats]:
    """Their photo in our frame at our size, and 1 where it reaches."""
    double = scaled(size, 2)
    if zoom(homography, size_of(theirs), double) > _HARMLESS_ZOOM:
        theirs, homography = at_most(theirs, homography, max(double))
    mapping = in_pixels(homography, double, size_of(theirs))
    inside = reach(size_of(theirs), mapping @ np.diag([2, 2, 1]), size)
    return resize(warp(np.asarray(theirs, np.float32), mapping, double), size), inside.astype(
        np.float32
    )


def warp[Pixels: (Floats, Bytes)](pixels: Pixels, mapping: Floats, size: Size) -> Pixels:
    """Sample `pixels` where a homography sends each pixel of a new image."""
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    return cv2.warpPerspective(pixels, mapping, size[::-1], None, flags, cv2.BORDER_REPLICATE)


def reach(theirs: Size, mapping: Floats, size: Size) -> Mask:
    """The pixels of a new image that a homography sends into a photo of their size."""
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    return cv2.warpPerspective(np.ones(theirs, np.uint8), mapping, size[::-1], None, flags) > 0
