"""Whether one picture is a copy of another, and not only a very like photo."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from sr_engine.arrays import Floats, Size, size_of
from sr_engine.copies.alignment import Alignment, align
from sr_engine.copies.collage import bounded
from sr_engine.copies.comparison import Comparison
from sr_engine.copies.framing import Framing
from sr_engine.imaging.resample import scaled


class Scrutiny(NamedTuple):
    side: int
    """Of a square with as many pixels as are compared."""
    most_misfit: float
    least_error: float
    """Compared pixels by which an alignment may always be off."""
    least_overshoot: float
    """Compared pixels by which one frame may always seem to pass the other's edge."""
    is_rough: bool
    """Whether the alignment that it starts from may be pixels off."""


QUICK = Scrutiny(80, 0.32, 0.08, 0.8, is_rough=True)
"""For a preview. Other views of a place have a misfit of 0.25 or more, and then mostly overshoot."""
EXACT = Scrutiny(260, 0.6, 0.05, 0.1, is_rough=False)
"""For the photo itself, after the quick look. Damage shows most in the finest detail."""


class Recognition(NamedTuple):
    framing: Framing
    comparison: Comparison


_STANDARD_ERRORS = 4  # by which an alignment may be off
_SLACK = 1.3  # pixels for each unit of misfit
_CLEAR_FIT, _NEARLY_ALL = 0.12, 0.8  # a misfit, and a share of the copy
_HANDSHAKE = 0.03  # of the frame
_MOST_SHAKE = 1.0  # degrees; a copy that was turned further has corners that tell
# By how much a whole frame may seem shaken: pixels, standard errors, and pixels for each unit of misfit.
_LEAST_SHAKE, _SHAKE_ERRORS, _SHAKE_SLACK = 0.04, 3, 0.2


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
    if (aligned := _aligned(ours, theirs, homography, scrutiny)) is None:
        return None
    framing = Framing.of(aligned.affine, size_of(ours), size_of(theirs))
    found = _as_edited(
        framing.for_size(full_size or framing.photo), aligned, scrutiny, ours, theirs
    )
    return Recognition(found, aligned.comparison) if found and aligned.comparison else None


def recognise_other_crop(
    ours: Floats, theirs: Floats, homography: Floats, full_size: Size
) -> Framing | None:
    """As `recognise`, for two parts of one photo, of which neither holds the other."""
    quick = _aligned(ours, theirs, homography, QUICK._replace(most_misfit=_CLEAR_FIT))
    exact = quick and _aligned(ours, theirs, quick.affine, EXACT)
    if not (exact and exact.comparison) or exact.comparison.has_shifted_part:
        return None
    framing = Framing.of(exact.affine, size_of(ours), size_of(theirs)).for_size(full_size)
    framing = _Uncertainty.of(exact, framing, EXACT, size_of(ours)).snapped(framing)
    return framing if framing.is_upright else None


def _aligned(
    ours: Floats, theirs: Floats, homography: Floats, scrutiny: Scrutiny
) -> Alignment | None:
    size = size_of(ours)
    rough = Framing.of(homography, size, size_of(theirs))
    if not min(rough.native_size) > 1:
        return None
    aligned = align(ours, theirs, rough.homography(size), scrutiny.side, is_rough=scrutiny.is_rough)
    return aligned if aligned.comparison and aligned.misfit <= scrutiny.most_misfit else None


class _Uncertainty(NamedTuple):
    """How far off an alignment may be, in the photo's pixels."""

    pixel: float
    """One that was compared."""
    error: float
    """One standard error."""
    misfit: float
    tolerance: float

    @classmethod
    def of(cls, aligned: Alignment, framing: Framing, scrutiny: Scrutiny, size: Size) -> Self:
        compared = max(scaled(size, min(scrutiny.side / math.sqrt(math.prod(size)), 1)))
        pixel = max(framing.native_size) / compared
        error = aligned.error * compared * pixel
        tolerance = min(scrutiny.least_error * pixel + _STANDARD_ERRORS * error, pixel)
        return cls(pixel, error, aligned.misfit * pixel, tolerance)

    def snapped(self, framing: Framing) -> Framing:
        # Heavy damage errs in whole blocks, which the standard error does not allow for.
        return framing.snapped(self.tolerance, max(self.tolerance, _SLACK * self.misfit))


def _as_edited(
    framing: Framing, aligned: Alignment, scrutiny: Scrutiny, ours: Floats, theirs: Floats
) -> Framing | None:
    """The nearest framing that an editor would give, or None if it takes a move of the camera."""
    size = size_of(ours)
    pixel, error, misfit, tolerance = uncertainty = _Uncertainty.of(
        aligned, framing, scrutiny, size
    )
    if not scrutiny.is_rough:
        if whole := framing.before_point_sampling(size, tolerance):
            return whole
        if _is_shaken(
            framing, _LEAST_SHAKE * pixel + _SHAKE_ERRORS * error + _SHAKE_SLACK * misfit
        ):
            return None
    framing = uncertainty.snapped(framing)
    if not framing.is_possible(size) or _is_next_frame(framing):
        return None
    overshoot = max(tolerance, scrutiny.least_overshoot * pixel)
    # A closer view from the same spot also lies within the picture, but fits it less well.
    is_doubtful = scrutiny.is_rough and aligned.misfit > _CLEAR_FIT
    if _one_holds_the_other(framing.without_padding(size), overshoot) and not (
        is_doubtful and framing.covered(size).mean() < _NEARLY_ALL
    ):
        return framing
    return bounded(framing, ours, theirs)


def _is_shaken(framing: Framing, error: float) -> bool:
    """Whether it is the photo's whole frame, moved or tilted a little. `error` is in the photo's pixels.

    Cropping and padding move one edge without the other, and so change the size.
    """
    size, corners = np.array(framing.photo[::-1]), framing.corners()
    moves = corners - np.rint(corners / size).clip(0, 1) * size
    is_whole = np.abs(np.subtract(sorted(framing.native_size), sorted(size))).max() < error
    return bool(is_whole and error < np.abs(moves).max() < _HANDSHAKE * size.max()) and (
        np.abs(moves.mean(axis=0)).max() > error or np.linalg.norm(moves, axis=1).min() > error
    )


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
