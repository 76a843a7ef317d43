"""Where a photo ends in a picture that shows more than it: at a border, or at its neighbours."""

from dataclasses import replace

import cv2
import numpy as np

from sr_engine.arrays import Floats, Ints, Mask, size_of
from sr_engine.copies.framing import Framing
from sr_engine.imaging.resample import blur, resize, with_long_side
from sr_engine.matching.registration import seen_through

_BORDER_LEVELS, _BORDER_SHARE = 8, 0.7
_SEAM = 2.0  # times as steep as the picture beside it
_ALONG, _STANDING_OUT, _FAINT_STEP, _MOST_OF_EDGE = (9, 9), 1.4, 4, 0.6
_COMPARED_SIDE, _SIGMA = 256, 0.8  # pixels
_AGREEING, _EDGE_MISS = 6, 0.2  # levels, plus this share of the contrast
_LEAST_CUT = 2  # pixels that a cell must take off the photo
_LEAST_AGREEING, _LEAST_CELL = 0.85, 0.25  # of the cell, and of the photo's reach
_LEAST_CUT_EDGE = 0.3  # of the cell's edge within the picture
_THREE = np.ones((3, 3), np.uint8)


def bounded(framing: Framing, ours: Floats, theirs: Floats) -> Framing | None:
    """The framing with its cell, or None if our (H, W) levels go on with the scene where theirs end.

    A copy cannot show more of the scene than its original.
    """
    in_cell = _in_its_cell(framing, ours, theirs) if framing.is_upright else None
    return in_cell or (framing if _ends_at_a_seam(framing, ours) else None)


def _ends_at_a_seam(framing: Framing, ours: Floats) -> bool:
    covered = framing.covered(size_of(ours)).astype(np.uint8)
    depth = cv2.distanceTransform(covered, cv2.DIST_C, 3)
    outside, edge, beside = ours[covered == 0], depth == 1, (depth > 2) & (depth < 6)
    if not len(outside) or not beside.any():
        return False
    slopes = cv2.morphologyEx(ours, cv2.MORPH_GRADIENT, _THREE)
    is_plain = np.mean(np.abs(outside - np.median(outside)) < _BORDER_LEVELS) > _BORDER_SHARE
    steepening = np.median(slopes[edge]) / (np.median(slopes[beside]) + _BORDER_LEVELS)
    # Between two busy photos the step is no higher than their own, but it runs all along the edge.
    nearby, count = (cv2.blur(np.float32(plane * beside), _ALONG) for plane in (slopes, 1))
    stands_out = slopes[edge] > _STANDING_OUT * nearby[edge] / (count[edge] + 1e-3) + _FAINT_STEP
    return bool(steepening > (1 if is_plain else _SEAM) or stands_out.mean() > _MOST_OF_EDGE)


def _in_its_cell(framing: Framing, ours: Floats, theirs: Floats) -> Framing | None:
    """A photo that was cropped to fit a collage agrees with one box of it, and then no further."""
    size = with_long_side(size_of(ours), min(max(ours.shape), _COMPARED_SIDE))
    homography = framing.for_size(size_of(theirs)).homography(size)
    seen, reach = blur(seen_through(homography, theirs, size)[0], _SIGMA), framing.covered(size)
    allowed = _AGREEING + _EDGE_MISS * cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, _THREE)
    agrees = reach & (np.abs(blur(resize(ours, size, "lanczos"), _SIGMA) - seen) < allowed)
    votes, columns = np.where(agrees, 1, -1), slice(None)
    for _ in range(2):
        rows = _best_run((votes * reach)[:, columns].sum(axis=1) - ~reach.any(axis=1))
        columns = _best_run((votes * reach)[rows].sum(axis=0) - ~reach.any(axis=0))
    cell = np.zeros(size, np.bool_)
    cell[rows, columns] = True
    if cell.sum() <= _LEAST_CELL * reach.sum() or agrees[cell].mean() < _LEAST_AGREEING:
        return None
    beyond = _grown(cell, _LEAST_CUT + 1) & ~_grown(cell, _LEAST_CUT)
    if (beyond & reach & ~agrees).sum() <= _LEAST_CUT_EDGE * beyond.sum():
        return None
    # The blur spoils the agreement just inside each edge.
    top, left = (rows.start - 1) / size[0], (columns.start - 1) / size[1]
    bottom, right = (rows.stop + 1) / size[0], (columns.stop + 1) / size[1]
    return replace(framing, cell=(max(left, 0), max(top, 0), min(right, 1), min(bottom, 1)))


def _best_run(votes: Ints) -> slice:
    """The run with the greatest sum."""
    totals = np.concatenate([[0], votes.cumsum()])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(int(totals[: stop + 1].argmin()), stop)


def _grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), _THREE, iterations=pixels) > 0
