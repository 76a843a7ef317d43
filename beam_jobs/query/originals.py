"""Choosing an input's original among the copies of it that were found, and several for a collage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import cv2
import numpy as np

from beam_jobs.query.candidates import Candidate, Loaded, Unused
from sr_engine.arrays import Bytes, Floats, size_of
from sr_engine.copies.comparison import Comparison
from sr_engine.copies.copy import Copy
from sr_engine.copies.movement import differs_plainly
from sr_engine.copies.recognition import EXACT, Recognition, recognise
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image, Samples
from sr_engine.imaging.resample import blur, scaled
from sr_engine.imaging.tint import tint_of
from sr_engine.matching.verification import Overlap
from sr_engine.methods.restore.selection import is_sharper

_MOST_COMPARED = 4  # copies of one photo; each costs a full fit
_MOST_PARTS = 12
_SAME_PART = 0.7  # of one copy's region in the input, that another's covers
_MOST_EDITED = 0.7
_SAME_SIZE = 0.03
_CLEARLY_LARGER = 1.3
_OWN_TONES = 0.03  # the worth of needing no change of tone, against the logarithm of the zoom
_LIKE_FILES = 1.15  # times as long as each other, at most
_SPARSE = 4  # pixels between those whose colours are looked at
_DITHER_SIGMA = 1.5  # pixels; finer colours may be a palette's
_SURE_LEAD = 4.5  # standard errors
SPARE_RESOLUTION = 2  # decoding a JPEG at a fraction of its size is quick, but softens it


@dataclass(frozen=True)
class Original:
    candidate: Candidate
    small: Floats
    rgb: Bytes
    alpha: Samples | None

    @cached_property
    def copy(self) -> Copy:
        """Naming an original seldom needs this, and it takes longer than all the rest."""
        return Copy.fit(self.small, self.rgb, self.candidate.framing)

    @property
    def is_mostly_covered(self) -> bool:
        """A copy that is blurred all over is still a copy."""
        edits, damage = self.copy.edits, self.copy.damage
        return not damage.is_deliberate and float(edits.covered[edits.inside].mean()) > _MOST_EDITED


def find_originals(
    image: Image, small: Floats, candidates: Sequence[Candidate], scale: float
) -> list[Original]:
    """The best source of each part of an image, the largest part first. Updates the candidates.

    `small` is the image's levels at the size to compare at, and the photos are read finely enough for
    a result `scale` times larger than that.
    """
    waiting = sorted((c for c in candidates if c.same_photo), key=_promise, reverse=True)
    chosen = list[Original]()
    while waiting and len(chosen) < _MOST_PARTS:
        alike = [c for c in waiting if is_within(c, waiting[0])]
        rivals = _without_other_frames(image, small, alike)
        best = _best_of(image, small, rivals, scale)
        # If the first few fail, the rest get their turn, unless even those were too small to help.
        is_settled = best or any(_is_thumbnail(rival) for rival in rivals)
        settled = rivals if is_settled else rivals[:_MOST_COMPARED]
        waiting = [c for c in waiting if c.same_photo and c not in settled]
        chosen += [best] if best else []
        for rival in settled:
            if rival.same_photo and not (best and rival is best.candidate):
                rival.unused = rival.unused or Unused.LESSER_COPY
    return chosen


def _promise(candidate: Candidate) -> tuple[float, float, int]:
    return round(candidate.overlap.area, 1), round(candidate.zoom, 2), candidate.photo.size


def _is_thumbnail(candidate: Candidate) -> bool:
    return candidate.unused is Unused.NO_SHARPER and candidate.zoom < _CLEARLY_LARGER


def _best_of(image: Image, small: Floats, rivals: list[Candidate], scale: float) -> Original | None:
    """Of the first few copies of one photo, and between equals the earlier."""
    # It takes the detail that a smaller copy would lack to tell a larger one from an enlarged one.
    finest = max([scale, *(rival.zoom for rival in rivals[1:])])
    fits = [one for c in rivals[:_MOST_COMPARED] if (one := _fit(image, small, c, finest))]
    if len(fits) < 2:
        return next(iter(fits), None)
    best = max(_without_enlargements(fits), key=_worth)
    for loser in (one.candidate for one in fits if one is not best):
        loser.unused = Unused.LESSER_COPY
    return best


def _without_other_frames(image: Image, small: Floats, rivals: list[Candidate]) -> list[Candidate]:
    """Those that are not still frames beside the original in a burst, which become views.

    Each frame has noise of its own, and a trace of the original's survives in its copy.
    """
    frames = [rival for rival in rivals if _may_be_frames(rival, rivals[0])]
    if len(frames) < 2:
        return rivals
    start = frames[0].overlap
    compared = {one: found for one in frames if (found := _compared(image, small, one, start))}
    if compared:
        best = reduce(lambda a, b: b if compared[b].lead_over(compared[a]) > 0 else a, compared)
        for frame, comparison in compared.items():
            frame.same_photo = compared[best].lead_over(comparison) < _SURE_LEAD
        # Where the lead is too slight to be sure of, the likeliest still goes first.
        rivals = sorted(rivals, key=lambda rival: rival is not best)
    return [rival for rival in rivals if rival.same_photo]


def _compared(image: Image, small: Floats, frame: Candidate, start: Overlap) -> Comparison | None:
    """Frames that are aligned from one start share its error, which might outweigh their noise."""
    if (loaded := _load(image, small, frame, 1)) is None:
        return None
    for overlap in (start, frame.overlap):
        if found := _recognise(small, frame, loaded.rgb, overlap.homography):
            frame.overlap = overlap
            return found.comparison
    return None


def _may_be_frames(one: Candidate, other: Candidate) -> bool:
    """A camera's frames are files of much the same size, which a photo and its re-saving seldom are."""
    lengths = sorted((one.photo.size, other.photo.size))
    return one.size == other.size and lengths[1] < _LIKE_FILES * lengths[0]


def is_within(candidate: Candidate, other: Candidate) -> bool:
    ours, theirs = (c.framing.covered((48, 48)) for c in (candidate, other))
    return bool((ours & theirs).sum() >= _SAME_PART * ours.sum())


def _load(image: Image, small: Floats, candidate: Candidate, scale: float) -> Loaded | None:
    return candidate.load(image, SPARE_RESOLUTION * scale * len(small) / image.size[0])


def _recognise(
    small: Floats, candidate: Candidate, rgb: Bytes, start: Floats
) -> Recognition | None:
    """On the photo itself, which puts the candidate right."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    found = recognise(luma(small), grey, start, EXACT, candidate.size)
    candidate.same_photo = found is not None
    if found:
        candidate.framing = found.framing
    return found


def _fit(image: Image, small: Floats, candidate: Candidate, scale: float) -> Original | None:
    if (loaded := _load(image, small, candidate, scale)) is None:
        return None
    rgb, original = loaded.rgb, Original(candidate, small, *loaded)
    if (found := _recognise(small, candidate, rgb, candidate.overlap.homography)) is None:
        return None
    is_disturbed = found.comparison.is_disturbed and differs_plainly(
        small, found.framing.render(rgb, size_of(small)).astype(np.float32)
    )
    if (is_disturbed and original.is_mostly_covered) or _lacks_its_colours(original):
        candidate.same_photo = False
        return None
    # A frame from a tripod is no original, but lends its detail in the same way. What transparency
    # hides is filled in, which would pass for movement.
    candidate.same_photo = image.alpha is not None or not _has_moved(original, found, is_disturbed)
    is_cleaner = image.lossy and abs(candidate.zoom - 1) < _SAME_SIZE and original.copy.is_resaved
    if not (is_cleaner or is_sharper(rgb, candidate.overlap.homography, size_of(small))):
        candidate.unused = Unused.NO_SHARPER
        return None
    return original


def _lacks_its_colours(original: Original) -> bool:
    """A picture in colour was not made from one in sepia or in black and white."""
    framing = original.candidate.framing.for_size(size_of(original.rgb))
    left, top, right, bottom = framing.box
    shown = original.rgb[top:bottom:_SPARSE, left:right:_SPARSE].reshape(-1, 3)
    if not (len(shown) and tint_of(shown).is_monotone):
        return False
    shared = blur(original.small, _DITHER_SIGMA)[framing.covered(size_of(original.small))]
    return len(shared) > 0 and tint_of(shared).is_coloured


def _has_moved(original: Original, found: Recognition, is_disturbed: bool) -> bool:
    """A change of tone is no proof, since clipping shifts edges too."""
    if found.comparison.has_shifted_part and not original.copy.look.toning:
        return True
    return is_disturbed and original.copy.edits.shows_movement


def _without_enlargements(fits: list[Original]) -> list[Original]:
    """A copy that was blown up from another is larger than that one, and no better."""

    def is_enlarged(one: Original, source: Original) -> bool:
        if one.candidate.zoom < _CLEARLY_LARGER * source.candidate.zoom:
            return False
        # Enlarged four times, it lacks two octaves, and then only the coarser one tells.
        sizes = (scaled(one.candidate.input_size, source.candidate.zoom / n) for n in (1, 2))
        return not all(
            is_sharper(one.rgb, one.candidate.overlap.homography, size) for size in sizes
        )

    return [one for one in fits if not any(is_enlarged(one, other) for other in fits)]


def _worth(original: Original) -> tuple[bool, float]:
    """Octaves of detail over the part that it shows unedited."""
    candidate, copy = original.candidate, original.copy
    octaves = np.mean(copy.edits.inside & ~copy.edits.covered) * math.log(candidate.zoom)
    return candidate.same_photo, round(octaves - _OWN_TONES * bool(copy.look.toning), 2)
