"""What a photo leaves unexplained of a picture that is aligned with it, in one octave of detail."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import cv2
import numpy as np

from sr_engine.arrays import Floats, Mask

MISSED_SHARE = 0.4
"""Of a window's energy, that noise may account for."""
_WINDOW = (5, 5)
_PLAIN_MISS, _LEAST_DISTURBED = 2.5, 12  # levels, and pixels
_HALF_PATCH, _REACH, _FINENESS = 4, 4, 3  # pixels, pixels of search, and steps to each
_MOST_PATCHES, _LEAST_SHIFTED, _NEARBY = 8, 3, 20  # the last in pixels
# The least mean square miss of a patch that is worth a search, and that as a share of its energy.
_LEAST_MISS, _LEAST_MISSED = 0.5, 0.05
_BETTER, _FITTING = 0.4, 0.35  # the most that a shift may leave of the miss, and of the patch
_LEAST_SHIFT = 0.3  # pixels
_SAME_WAY = 0.8  # a cosine


@dataclass(frozen=True)
class Comparison:
    model: Floats
    """(H, W): the photo's band, with the picture's sharpness and contrast."""
    miss: Floats
    """The picture's band, less that."""
    within: Mask

    @cached_property
    def misses(self) -> Floats:
        """The mean square of the miss around each pixel."""
        return cv2.blur(self.miss * self.miss, _WINDOW)

    @cached_property
    def energies(self) -> Floats:
        """The same of the model."""
        return cv2.blur(self.model * self.model, _WINDOW)

    @property
    def is_disturbed(self) -> bool:
        """Whether some of the photo's clear detail is not in its place."""
        is_clear = self.within & (self.energies > _PLAIN_MISS**2 / 2)
        is_missed = self.misses > _PLAIN_MISS**2 + MISSED_SHARE * self.energies
        return bool((is_clear & is_missed).sum() > _LEAST_DISTURBED)

    @property
    def has_shifted_part(self) -> bool:
        """Whether some part lies a little off the rest, as a subject does that swayed between frames.

        An edit can pass for the shift of one patch, so several neighbours must have gone the same way.
        """
        found = list[tuple[Floats, Floats]]()
        for tried, (y, x) in enumerate(islice(self._worst_patches(), _MOST_PATCHES)):
            if tried >= _MOST_PATCHES // 2 and not found:
                break
            if (way := self._way_shifted(y, x)) is not None:
                found.append((np.array([y, x]), way))
        return any(
            sum(math.dist(place, other) < _NEARBY and way @ its > _SAME_WAY for other, its in found)
            >= _LEAST_SHIFTED
            for place, way in found
        )

    def _worst_patches(self) -> Iterator[tuple[int, int]]:
        half, margin, side = _HALF_PATCH, _HALF_PATCH + _REACH, 2 * _HALF_PATCH + 1
        misses, energies = (cv2.blur(a * a, (side, side)) for a in (self.miss, self.model))
        is_whole = cv2.erode(self.within.astype(np.uint8), np.ones((side, side), np.uint8)) > 0
        misses *= is_whole & (misses > _LEAST_MISSED * energies)
        misses[:margin] = misses[-margin:] = misses[:, :margin] = misses[:, -margin:] = 0
        while misses.max() > _LEAST_MISS:
            y, x = divmod(int(misses.argmax()), misses.shape[1])
            misses[y - half + 1 : y + half, x - half + 1 : x + half] = 0
            yield y, x

    def _way_shifted(self, y: int, x: int) -> Floats | None:
        """The unit vector of the shift that explains a patch's miss, if one does."""

        def around(plane: Floats, half: int) -> Floats:
            part = plane[y - half : y + half + 1, x - half : x + half + 1]
            return cv2.resize(part, None, fx=_FINENESS, fy=_FINENESS, interpolation=cv2.INTER_CUBIC)

        patch = around(self.model, _HALF_PATCH) + around(self.miss, _HALF_PATCH)
        misses = cv2.matchTemplate(around(self.model, _HALF_PATCH + _REACH), patch, cv2.TM_SQDIFF)
        least, _, place, _ = cv2.minMaxLoc(misses)
        shift, middle = np.divide(place, _FINENESS) - _REACH, _REACH * _FINENESS
        fits = least < min(_BETTER * misses[middle, middle], _FITTING * np.sum(patch * patch))
        return shift / np.hypot(*shift) if fits and np.hypot(*shift) > _LEAST_SHIFT else None

    def lead_over(self, other: Self) -> float:
        """By how many standard errors this photo misses the same picture in fewer places than another."""
        if self.miss.shape != other.miss.shape:
            return 0
        apart = np.s_[:: _WINDOW[0], :: _WINDOW[1]]
        ours, theirs = self.misses[apart], other.misses[apart]
        gains = ((theirs - ours) / (theirs + ours + 1e-3))[(self.within & other.within)[apart]]
        return float(gains.sum() / (np.linalg.norm(gains) + 1e-3))
