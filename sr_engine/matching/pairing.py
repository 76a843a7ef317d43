"""Pairing the keypoints of two photos, and finding the homographies that the pairs agree on."""

import cv2
import numpy as np

from sr_engine.arrays import Floats, Ints, Mask
from sr_engine.compute import compiled
from sr_engine.features.keypoints import UNIT, Keypoints
from sr_engine.matching.registration import LEAST_PAIRS, TOLERANCE, Registration, fit_homography

_LOWE_RATIO = 0.92
_FURTHEST = 0.42 * UNIT  # between descriptors of one point
_MOST_GROUPS = 4
_GUIDED_ROUNDS, _GUIDED_REACH = 2, 3 * TOLERANCE
# By how much two pairs of one group may differ, as shares: in their turn and zoom, and in the step
# from one to the other.
_SIMILARITY_SLACK, _STEP_SLACK = 0.4, 0.224


class Pairing:
    """A query's keypoints against another photo's."""

    def __init__(self, ours: Keypoints, theirs: Keypoints) -> None:
        self._ours, self._theirs = ours.frames, theirs.frames
        self._distances = theirs.squared_distances(ours)
        self._pairs = _distinct_pairs(self._distances)

    def registrations(self) -> list[Registration]:
        """A homography for each group of pairs that move together, the largest group first.

        The first has gathered more pairs along its fit. The others are rough.
        """
        pairs, found = self._pairs, list[Registration]()
        for _ in range(_MOST_GROUPS):
            group = _consensus(*self._frames(pairs))
            if group.sum() < LEAST_PAIRS:
                break
            if fit := self._fit(pairs[group]):
                found.append(fit if found else self._widened(fit))
            pairs = pairs[~group]
        return found

    def faint_similarity(self) -> Floats | None:
        """A shift, turn and zoom from as few as two pairs. Only pixels can tell it from chance."""
        here, there = self._frames(self._pairs[_consensus(*self._frames(self._pairs))])
        if len(np.unique(here[:, 0])) < 2:
            return None
        similarity, _ = cv2.estimateAffinePartial2D(here[:, :2].copy(), there[:, :2].copy())
        return None if similarity is None else np.vstack([similarity, (0, 0, 1)])

    def _frames(self, pairs: Ints) -> tuple[Floats, Floats]:
        return self._ours[pairs[:, 0]], self._theirs[pairs[:, 1]]

    def _fit(self, pairs: Ints) -> Registration | None:
        here, there = self._frames(pairs)
        return fit_homography(here[:, :2], there[:, :2])

    def _widened(self, fit: Registration) -> Registration:
        for _ in range(_GUIDED_ROUNDS):
            pairs = _guided_pairs(fit.homography, self._ours, self._theirs, self._distances)
            fit = self._fit(pairs) or fit
        return fit


@compiled
def _distinct_pairs(distances: Floats) -> Ints:
    """Our keypoints' nearest neighbours that pass Lowe's ratio test. `distances` is (theirs, ours)."""
    count = distances.shape[1]
    nearest = np.zeros(count, np.int32)
    first, second = np.full(count, np.inf, np.float32), np.full(count, np.inf, np.float32)
    # Distances are exact and never negative, so their bits sort as integers, whose comparisons vectorise.
    least, next_least = first.view(np.int32), second.view(np.int32)
    for j in range(len(distances)):
        row, number = distances[j].view(np.int32), np.int32(j)
        for i in range(count):
            new, old = row[i], least[i]
            nearest[i] = max(nearest[i], number if new < old else np.int32(0))  # numbers only grow
            least[i], next_least[i] = min(new, old), min(next_least[i], max(new, old))
    is_distinct = (first < _LOWE_RATIO**2 * second) & (first < _FURTHEST**2)
    return _one_to_one(np.where(is_distinct, nearest, -1), distances)


@compiled
def _guided_pairs(homography: Floats, ours: Floats, theirs: Floats, distances: Floats) -> Ints:
    """The most alike keypoints among those that the homography brings close together."""
    nearest = np.full(len(ours), -1)
    for i in range(len(ours)):
        x, y, w = homography[:, 0] * ours[i, 0] + homography[:, 1] * ours[i, 1] + homography[:, 2]
        place, least = complex(x / w, y / w), _FURTHEST**2
        for j in range(len(theirs) if w > 0 else 0):
            is_close = _squared(place - complex(theirs[j, 0], theirs[j, 1])) < _GUIDED_REACH**2
            if is_close and distances[j, i] < least:
                nearest[i], least = j, distances[j, i]
    return _one_to_one(nearest, distances)


@compiled
def _one_to_one(nearest: Ints, distances: Floats) -> Ints:
    """(N, 2) pairs of ours and theirs, from each of ours' choice or -1. The closest suitor wins."""
    partner = np.full(len(distances), -1)
    for i, j in enumerate(nearest):
        if j >= 0 and (partner[j] < 0 or distances[j, i] < distances[j, partner[j]]):
            partner[j] = i
    theirs = np.flatnonzero(partner >= 0)
    return np.column_stack((partner[theirs], theirs))


@compiled
def _consensus(ours: Floats, theirs: Floats) -> Mask:
    """Each pair of frames implies a shift, turn and zoom. Which pairs fit the most popular one?"""
    similarity = theirs[:, 2] / ours[:, 2] * np.exp(1j * (theirs[:, 3] - ours[:, 3]))
    here, there = ours[:, 0] + 1j * ours[:, 1], theirs[:, 0] + 1j * theirs[:, 1]
    best, most = np.zeros(len(ours), np.bool_), 0
    for i in range(len(ours)):
        fits, count = np.zeros(len(ours), np.bool_), 0
        slack = _SIMILARITY_SLACK**2 * _squared(similarity[i])
        for j in range(len(ours)):
            if _squared(similarity[j] - similarity[i]) < slack:
                expected = similarity[i] * (here[j] - here[i])
                miss = _squared(there[j] - there[i] - expected)
                fits[j] = miss < _STEP_SLACK**2 * _squared(expected) + TOLERANCE**2
                # SIFT gives a spot once for each strong orientation; it counts once.
                count += fits[j] and not (j and fits[j - 1] and here[j] == here[j - 1])
        if count > most:
            best, most = fits, count
    return best


@compiled
def _squared(value: complex) -> float:
    return value.real**2 + value.imag**2
