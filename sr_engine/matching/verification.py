"""Whether two photos show the same place, or are the same photo.

Keypoints propose a homography. Pixels then have to agree with it, which chance cannot arrange.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sr_engine.arrays import Floats, size_of
from sr_engine.copies.recognition import QUICK, recognise
from sr_engine.features.keypoints import Keypoints, Sift, root_sift
from sr_engine.imaging.resample import blur, resize, with_long_side
from sr_engine.matching.pairing import Pairing
from sr_engine.matching.planes import Corners
from sr_engine.matching.registration import Registration, seen_through

_QUERY_SIDE, _QUERY_KEYPOINTS = 200, 600
_FEW_KEYPOINTS = 120
# By which a copy's keypoints may seem to make one side nearer than the other.
_MOST_PERSPECTIVE = 0.04
_WORKING_SIDE, _COMPARED_SIDE = 400, 128
_WINDOW = (9, 9)
_FAINT = 1.5  # levels of band-passed contrast under which a window proves nothing
# Unrelated photos reach 9 inliers, or 5% of the area, but not both.
_LEAST_INLIERS, _LEAST_AREA = 10, 0.06
_AMPLE_INLIERS, _SURE_INLIERS = 20, 30  # to vouch for a small subject, and for its perspective
_LEAST_CORRELATION = 0.7
_LEAST_CORNERNESS = 0.1  # a window's variation along its edge, over its energy
_PLAIN_VIEW = 0.15  # of the query
_LEAST_CORNERS = 12
_AREA_OF_ALL_CORNERS = 0.5  # the rest of a usual photo is too plain to agree on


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

    @property
    def is_plain_view(self) -> bool:
        """Whether it agrees too widely for the query to be a mirrored copy of something symmetrical."""
        return not self.same_photo and self.area > _PLAIN_VIEW


def query_sift(grey: Floats, fineness: float = 2) -> Sift:
    """Keypoints of (H, W) levels, looked for in a copy up to `fineness` times as large."""
    return root_sift(grey, min(round(fineness * max(grey.shape)), _QUERY_SIDE), _QUERY_KEYPOINTS)


class Probe:
    """A query's (H, W) levels, ready to be compared with other photos."""

    def __init__(self, grey: Floats, sift: Sift | None = None) -> None:
        """`sift` is what `query_sift` gives, if that is known."""
        long_side = max(grey.shape)
        self.sift = sift or query_sift(grey)
        self.keypoints = self.sift.projected()
        self._working = resize(grey, with_long_side(size_of(grey), min(long_side, _WORKING_SIDE)))
        self._grey = resize(grey, with_long_side(size_of(grey), min(long_side, _COMPARED_SIDE)))

    @property
    def is_plain(self) -> bool:
        """Whether it is too small or too smooth for keypoints to be relied on."""
        return len(self.keypoints.frames) < _FEW_KEYPOINTS

    @cached_property
    def corners(self) -> Corners:
        return Corners(self._working)

    def verify(
        self, theirs: Keypoints, pixels: Callable[[], Floats], *, copies_only: bool = False
    ) -> Overlap | None:
        """`pixels` gives the other photo's grey levels, and is called only if they are needed."""
        pairing = Pairing(self.keypoints, theirs)
        found = pairing.registrations()
        for start in self._starts_for_a_copy(pairing, found):
            if copy := self.as_copy(pixels(), start):
                return copy
        return self._as_view(pixels(), found) if found and not copies_only else None

    def _starts_for_a_copy(self, pairing: Pairing, found: list[Registration]) -> Iterator[Floats]:
        # A few pairs fix a shift, turn and zoom better than they fix a homography.
        is_faint = found[0].inliers < _LEAST_INLIERS if found else self.is_plain
        if is_faint and (similarity := pairing.faint_similarity()) is not None:
            yield similarity
        if found and not _shows_perspective(found[0]):
            yield found[0].homography

    def _as_view(self, grey: Floats, found: list[Registration]) -> Overlap | None:
        seeds = tuple(fit.homography for fit in found)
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
        is_small_subject = fit.inliers >= _AMPLE_INLIERS and 2 * agreeing > textured
        return area if area >= _LEAST_AREA or is_small_subject else 0

    def as_copy(self, theirs: Floats, homography: Floats | None = None) -> Overlap | None:
        """Test for a copy near a homography, or else for one of the whole frame."""
        size = size_of(self._working)
        if homography is None:
            shape = np.divide(size_of(theirs), size) * max(size) / max(theirs.shape)
            homography = np.diag([shape[1], shape[0], 1])
        if (found := recognise(self._working, theirs, homography, QUICK)) is None:
            return None
        framing = found.framing
        return Overlap(
            framing.homography(size), float(framing.covered(size).mean()), same_photo=True
        )


def _shows_perspective(fit: Registration) -> bool:
    """Where its keypoints lie, which in a collage is only a part of the query."""
    perspective = np.abs(fit.homography[2, :2] * fit.extent**2).max()
    return bool(fit.inliers >= _SURE_INLIERS and perspective >= _MOST_PERSPECTIVE)


def _band(grey: Floats) -> Floats:
    return blur(grey, 0.7) - blur(grey, 1.6)


def _agreement(ours: Floats, theirs: Floats, inside: Floats) -> tuple[int, int]:
    """How many windows correlate, and how many have the contrast to."""
    a, b = _band(ours), _band(theirs)
    aa, ab, bb = (cv2.blur(product, _WINDOW) for product in (a * a, a * b, b * b))
    # Any two straight edges correlate, so a window must vary both ways.
    is_corner = cv2.cornerMinEigenVal(a, _WINDOW[0]) > _LEAST_CORNERNESS * aa
    textured = (aa > _FAINT**2) & (inside > 0) & is_corner
    correlates = ab > _LEAST_CORRELATION * np.sqrt(np.abs(aa * bb))
    return int((textured & correlates).sum()), int(textured.sum())
