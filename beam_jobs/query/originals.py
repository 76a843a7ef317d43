"""Choosing an input's original among the copies of it that were found, and several for a collage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beam_jobs.query.candidates import Candidate
from sr_engine.arrays import Floats, size_of
from sr_engine.copies.copy import Copy
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import fitted, with_long_side
from sr_engine.methods.restore.selection import as_original, is_sharper

_MOST_COMPARED = 4  # copies of one photo; each costs a full fit
_MOST_PARTS = 12
_SAME_PART = 0.7  # of one copy's region in the input, that another's covers
_MOST_EDITED = 0.7
_LEAST_ZOOM = 1.02
_OWN_TONES = 0.03  # the worth of needing no change of tone, against the logarithm of the zoom
_SPARE_RESOLUTION = 2  # decoding a JPEG at a fraction of its size is quick, but softens it


@dataclass(frozen=True)
class Original:
    candidate: Candidate
    copy: Copy


def find_originals(
    image: Image, candidates: Sequence[Candidate], scale: float, *, long_side: int | None = None
) -> list[Original]:
    """The best source of each part of an image, the largest part first. Updates the candidates.

    They are read finely enough for a result `scale` times larger. With `long_side`, the image is
    compared at no more than that, which is enough to name them.
    """
    waiting = [c for c in candidates if c.same_photo]
    waiting.sort(
        key=lambda c: (round(c.overlap.area, 1), round(c.zoom, 2), c.photo.size), reverse=True
    )
    small = image.levels()
    if long_side and max(image.size) > long_side:
        small = fitted(small, with_long_side(image.size, long_side))
    chosen = list[Original]()
    while waiting and len(chosen) < _MOST_PARTS:
        rivals = [c for c in waiting if _is_within(c, waiting[0])]
        fits = [one for c in rivals[:_MOST_COMPARED] if (one := _fit(image, small, c, scale))]
        best = max(_without_enlargements(fits), key=_worth, default=None)
        settled = rivals if best else rivals[:_MOST_COMPARED]
        waiting = [c for c in waiting if c not in settled]
        if best:
            chosen.append(best)
            for rival in rivals:
                if rival is not best.candidate:
                    rival.unused = rival.unused or "the library holds a better copy"
    return chosen


def _is_within(candidate: Candidate, other: Candidate) -> bool:
    ours, theirs = (c.framing.covered((48, 48)) for c in (candidate, other))
    return bool((ours & theirs).sum() >= _SAME_PART * ours.sum())


def _fit(image: Image, small: Floats, candidate: Candidate, scale: float) -> Original | None:
    rgb = candidate.load(image, _SPARE_RESOLUTION * scale * len(small) / image.size[0])
    if rgb is None:
        return None
    copy = as_original(small, rgb, candidate.overlap.homography, candidate.size)
    if copy is None or copy.edited[copy.edits.inside].mean() > _MOST_EDITED:
        candidate.same_photo = False
        return None
    candidate.framing, candidate.same_photo = copy.framing, not copy.edits.shows_movement
    if candidate.zoom < _LEAST_ZOOM or not is_sharper(
        rgb, candidate.overlap.homography, size_of(small)
    ):
        candidate.refuse_as_soft()
        return None
    return Original(candidate, copy)


def _without_enlargements(fits: list[Original]) -> list[Original]:
    """A copy that was blown up from another is larger than that one, and no better."""

    def is_enlarged(one: Original, source: Original) -> bool:
        height, width = (round(side) for side in source.copy.framing.native_size)
        homography = one.copy.framing.homography((height, width))
        is_read_in_full = size_of(one.copy.photo) == one.candidate.size
        return (
            is_read_in_full
            and one.candidate.zoom > 1.3 * source.candidate.zoom
            and not is_sharper(one.copy.photo, homography, (height, width))
        )

    return [one for one in fits if not any(is_enlarged(one, other) for other in fits)]


def _worth(original: Original) -> tuple[bool, float, int]:
    """Octaves of detail over the part that it shows unedited; between equals, the larger file."""
    candidate, copy = original.candidate, original.copy
    octaves = np.mean(copy.edits.inside & ~copy.edited) * math.log(candidate.zoom)
    is_toned = not np.array_equal(copy.toning.mixes, np.eye(3))
    return candidate.same_photo, round(octaves - _OWN_TONES * is_toned, 2), candidate.photo.size
