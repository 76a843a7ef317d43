"""Whether one picture is a copy of another, and not only a very like photo."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.copies.alignment import align
from sr_engine.copies.framing import Framing
from sr_engine.imaging.resample import scaled


class Scrutiny(NamedTuple):
    side: int
    """Of a square with as many pixels as are compared."""
    most_misfit: float
    least_overshoot: float
    """Compared pixels by which one frame may always seem to pass the other's edge."""
    is_rough: bool
    """Whether the alignment that it starts from may be pixels off."""


QUICK = Scrutiny(80, 0.32, 0.8, is_rough=True)
"""For a preview. Other views of a place have a misfit of 0.25 or more, and then mostly overshoot."""
EXACT = Scrutiny(260, 0.6, 0, is_rough=False)
"""For the photo itself, after the quick look. Damage shows most in the finest detail."""


class Recognition(NamedTuple):
    framing: Framing
    is_disturbed: bool
    """Whether some part is plainly not as in the other picture."""


_LEAST_ERROR, _STANDARD_ERRORS = 0.08, 4  # how far off an alignment may be; the first in pixels
_SLACK = 1.3  # pixels for each unit of misfit
_HANDSHAKE = 0.03  # of the frame
_MOST_SHAKE = 1.0  # degrees; a copy that was turned further has corners that tell
_BORDER_LEVELS, _BORDER_SHARE = 8, 0.7
_SEAM = 2.0  # times as steep as the picture beside it


def recognise(
    ours: Floats,
    theirs: Floats,
    homography: Floats,
    scrutiny: Scrutiny,
    full_size: Size | None = None,
) -> Recognition | None:
    """How our (H, W) levels frame theirs, if near this homography one is a copy of the other.

    `full_size` is that of their photo, if `theirs` is a reduction of it.
    """
    size = size_of(ours)
    rough = Framing.of(homography, size, size_of(theirs))
    if not min(rough.native_size) > 1:
        return None
    aligned = align(ours, theirs, rough.homography(size), scrutiny.side, is_rough=scrutiny.is_rough)
    if aligned.misfit > scrutiny.most_misfit:
        return None
    compared = scaled(size, min(scrutiny.side / np.sqrt(ours.size), 1))
    framing = Framing.of(aligned.affine, size, size_of(theirs)).for_size(
        full_size or size_of(theirs)
    )
    error = min(_LEAST_ERROR / max(compared) + _STANDARD_ERRORS * aligned.error, 1 / max(compared))
    tolerance = error * max(framing.native_size)
    pixel = max(framing.native_size) / max(compared)
    # Heavy damage errs in whole blocks, which the standard error does not allow for.
    framing = framing.snapped(tolerance, max(tolerance, _SLACK * aligned.misfit * pixel))
    if not framing.is_possible(size) or _is_next_frame(framing):
        return None
    overshoot = max(tolerance, scrutiny.least_overshoot * pixel)
    if _one_holds_the_other(framing.without_padding(size), overshoot) or _ends_at_a_seam(
        framing, ours
    ):
        return Recognition(framing, aligned.is_disturbed)
    return None


def _is_next_frame(framing: Framing) -> bool:
    """Straightening crops a photo. Nearly the whole frame with a slight tilt is a shake of the hand."""
    is_whole = math.prod(framing.native_size) > (1 - _HANDSHAKE) * math.prod(framing.photo)
    tilt = abs((framing.turn + 45) % 90 - 45)
    return is_whole and not framing.is_upright and tilt < _MOST_SHAKE


def _one_holds_the_other(framing: Framing, tolerance: float) -> bool:
    """A copy shows part of its original, or all of it with something round it."""
    height, width = framing.photo
    theirs = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    ours = framing.corners()[[0, 1, 3, 2]].astype(np.float32)
    return any(
        all(cv2.pointPolygonTest(outer, corner.tolist(), True) > -tolerance for corner in inner)
        for outer, inner in ((theirs, ours), (ours, theirs))
    )


def _ends_at_a_seam(framing: Framing, ours: Floats) -> bool:
    """A copy cannot show more of the scene than its original, but may have a border or neighbours."""
    covered = framing.covered(size_of(ours)).astype(np.uint8)
    depth = cv2.distanceTransform(covered, cv2.DIST_C, 3)
    outside, edge, beside = ours[covered == 0], depth == 1, (depth > 2) & (depth < 6)
    if not len(outside) or not beside.any():
        return False
    slopes = cv2.morphologyEx(ours, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_plain = np.mean(np.abs(outside - np.median(outside)) < _BORDER_LEVELS) > _BORDER_SHARE
    steepening = np.median(slopes[edge]) / (np.median(slopes[beside]) + _BORDER_LEVELS)
    return bool(steepening > (1 if is_plain else _SEAM))
