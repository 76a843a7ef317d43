"""Finding the homography between two photos from their keypoints.

Coordinates are shares of each photo's long side, so a homography holds at every resolution.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, Ints, Mask, Size, size_of
from sr_engine.compute import compiled
from sr_engine.features.keypoints import UNIT, Keypoints
from sr_engine.imaging.resample import resize, scaled, warp

_RATIO = 0.92
_FURTHEST = 0.42 * UNIT  # between descriptors of one point
_TOLERANCE = 0.012
_PIXELS = 256
_LEAST_CONSENSUS = 4
_MOST_GROUPS = 4
_ENOUGH_FOR_PERSPECTIVE = 10


@dataclass(frozen=True)
class Registration:
    homography: Floats
    """From the query's coordinates to the other photo's. Its determinant is their ratio of areas."""
    inliers: int


def register(ours: Keypoints, theirs: Keypoints) -> list[Registration]:
    """A homography for each group of matches that move together, the largest group first.

    The first has gathered more matches along its fit. The others are rough.
    """
    distances = _descriptor_distances(ours, theirs)
    pairs, found = _distinct_pairs(distances), list[Registration]()
    for _ in range(_MOST_GROUPS):
        here, there = ours.frames[pairs[:, 0]], theirs.frames[pairs[:, 1]]
        group = _consensus(here, there)
        if group.sum() < _LEAST_CONSENSUS:
            break
        if fit := fit_homography(here[group, :2], there[group, :2]):
            found.append(fit if found else _widened(fit, ours.frames, theirs.frames, distances))
        pairs = pairs[~group]
    return found


def faint_registration(ours: Keypoints, theirs: Keypoints) -> Floats | None:
    """A shift, turn and zoom from as few as two matches. Only pixels can tell it from chance."""
    pairs = _distinct_pairs(_descriptor_distances(ours, theirs))
    here, there = ours.frames[pairs[:, 0]], theirs.frames[pairs[:, 1]]
    group = _consensus(here, there)
    if len(np.unique(here[group, 0])) < 2:
        return None
    similarity, _ = cv2.estimateAffinePartial2D(here[group, :2], there[group, :2])
    return None if similarity is None else np.vstack([similarity, (0, 0, 1)])


def _widened(fit: Registration, ours: Floats, theirs: Floats, distances: Floats) -> Registration:
    for _ in range(2):
        pairs = _guided_pairs(fit.homography, ours, theirs, distances)
        fit = fit_homography(ours[pairs[:, 0], :2], theirs[pairs[:, 1], :2]) or fit
    return fit


def fit_homography(
    ours: Floats, theirs: Floats, tolerance: float = _TOLERANCE
) -> Registration | None:
    """Robustly, from (N, 2) points that correspond."""
    if len(ours) < _LEAST_CONSENSUS:
        return None
    # Errors are measured in the query, and in pixels, which OpenCV's defaults are made for.
    points, tolerance = (_PIXELS * theirs, _PIXELS * ours), _PIXELS * tolerance
    if len(ours) >= _ENOUGH_FOR_PERSPECTIVE:
        back, inliers = cv2.findHomography(*points, cv2.USAC_MAGSAC, tolerance, maxIters=200)
    else:
        back, inliers = cv2.estimateAffine2D(*points, ransacReprojThreshold=tolerance)
        back = back if back is None else np.vstack([back, (0, 0, 1)])
    if back is None or not inliers.any() or not abs(np.linalg.det(back)) > 1e-4:
        return None
    homography = np.diag([1, 1, _PIXELS]) @ np.linalg.inv(back) @ np.diag([1, 1, 1 / _PIXELS])
    homography /= homography[2] @ (*ours[inliers.ravel() > 0].mean(axis=0), 1)
    return Registration(homography, int(inliers.sum())) if np.linalg.det(homography) > 0 else None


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
    smaller, homography = at_most(theirs, homography, max(double))
    seen, inside = warp(smaller, in_pixels(homography, double, size_of(smaller)), double)
    return resize(seen, size), inside[::2, ::2]


def _descriptor_distances(ours: Keypoints, theirs: Keypoints) -> Floats:
    """Squared, from each of ours to each of theirs."""
    a, b = (side.descriptors - np.float32(128) for side in (ours, theirs))
    distances = a @ (-2 * b.T)
    distances += np.einsum("ij,ij->i", a, a)[:, None]
    distances += np.einsum("ij,ij->i", b, b)
    return distances


@compiled
def _distinct_pairs(distances: Floats) -> Ints:
    """Nearest neighbours that pass Lowe's ratio test, using each of their keypoints once."""
    partner = np.full(distances.shape[1], -1, np.int32)
    for i in range(len(distances)):
        best, first, second = -1, np.inf, np.inf
        for j in range(distances.shape[1]):
            if distances[i, j] < second:
                second = max(first, distances[i, j])
                if distances[i, j] < first:
                    best, first = j, distances[i, j]
        is_distinct = first < min(_RATIO**2 * second, _FURTHEST**2)
        if is_distinct and (partner[best] < 0 or first < distances[partner[best], best]):
            partner[best] = i
    return _as_pairs(partner)


@compiled
def _guided_pairs(homography: Floats, ours: Floats, theirs: Floats, distances: Floats) -> Ints:
    """The most alike keypoints among those that the homography brings close together."""
    partner = np.full(len(theirs), -1, np.int32)
    for i in range(len(ours)):
        x, y, w = homography[:, 0] * ours[i, 0] + homography[:, 1] * ours[i, 1] + homography[:, 2]
        best, least = -1, _FURTHEST**2
        for j in range(len(theirs) if w > 0 else 0):
            if (
                distances[i, j] < least
                and np.hypot(x / w - theirs[j, 0], y / w - theirs[j, 1]) < 3 * _TOLERANCE
            ):
                best, least = j, distances[i, j]
        if best >= 0 and (partner[best] < 0 or least < distances[partner[best], best]):
            partner[best] = i
    return _as_pairs(partner)


@compiled
def _as_pairs(partner: Ints) -> Ints:
    theirs = np.flatnonzero(partner >= 0)
    return np.column_stack((partner[theirs].astype(np.int64), theirs))


@compiled
def _consensus(ours: Floats, theirs: Floats) -> Mask:
    """Each pair of frames implies a shift, turn and zoom. Which pairs fit the most popular one?"""
    turn_and_zoom = theirs[:, 2] / ours[:, 2] * np.exp(1j * (theirs[:, 3] - ours[:, 3]))
    here, there = ours[:, 0] + 1j * ours[:, 1], theirs[:, 0] + 1j * theirs[:, 1]
    best, most = np.zeros(len(ours), np.bool_), 0
    for i in range(len(ours)):
        fits, count = np.zeros(len(ours), np.bool_), 0
        for j in range(len(ours)):
            if _squared(turn_and_zoom[j] - turn_and_zoom[i]) < 0.16 * _squared(turn_and_zoom[i]):
                expected = turn_and_zoom[i] * (here[j] - here[i])
                fits[j] = (
                    _squared(there[j] - there[i] - expected)
                    < 0.05 * _squared(expected) + _TOLERANCE**2
                )
                # SIFT gives a spot once for each strong orientation; it counts once.
                count += fits[j] and not (j and fits[j - 1] and here[j] == here[j - 1])
        if count > most:
            best, most = fits, count
    return best


@compiled
def _squared(value: complex) -> float:
    return value.real**2 + value.imag**2
