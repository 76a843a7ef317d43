"""Enlarging every frame of an animation, or every page of a file."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from beam_jobs.query.enlargement import SHARE_DIGITS, Contribution, Enlargement, Notes
from beam_jobs.query.settings import BEST, DEFAULT_SCALE, MAX_SCALE, Settings
from schemas.query_pb2 import Source
from sr_engine.arrays import Size
from sr_engine.errors import ImageError
from sr_engine.imaging.image import Image
from sr_engine.imaging.provenance import Provenance
from sr_engine.limits import MAX_OUTPUT_PIXELS_IN_ALL_FRAMES

EnlargeOne = Callable[[Image, Settings], Enlargement]


def enlarge_frames(image: Image, settings: Settings, enlarge_one: EnlargeOne) -> Enlargement:
    """Enlarge each frame with `enlarge_one`, and join the results and their notes.

    The limits are checked before the work, as far as the sizes can be known by then.
    """
    frames = image.each_frame()
    if len(frames) == 1:
        return enlarge_one(image, settings)
    if settings.scale == BEST and image.timing:
        # An animation has one size, so its first frame chooses the scale for all.
        best = enlarge_one(frames[0], settings).image.size[1] / image.size[1]
        settings = replace(settings, scale=min(best, MAX_SCALE) if best > 1 else DEFAULT_SCALE)
    sizes = [settings.output_size(frame.size) for frame in frames]
    done: list[Enlargement] = []
    for number, frame in enumerate(frames):
        _check_total(sizes)
        done.append(enlarge_one(frame, settings))
        sizes[number] = done[-1].image.size  # a page's best size is known only now
    large, notes = Image.of_frames([one.image for one in done]), _notes_of(done)
    if image.timing:  # an animation has one XMP packet, which has to speak for every frame
        provenance = Provenance(notes.true_share, notes.plausible_share)
        large = large.marked_as_result(provenance, strip=settings.strip)
    return Enlargement(large, notes)


def _check_total(sizes: Sequence[Size]) -> None:
    if sum(height * width for height, width in sizes) > MAX_OUTPUT_PIXELS_IN_ALL_FRAMES:
        raise ImageError(
            f"the results of its {len(sizes)} frames or pages would together pass the limit of "
            f"{MAX_OUTPUT_PIXELS_IN_ALL_FRAMES // 10**6} megapixels"
        )


def _notes_of(frames: Sequence[Enlargement]) -> Notes:
    """Shares are of all the frames' area. The match and the maps are the first frame's."""
    areas = np.array([np.prod(frame.image.size) for frame in frames])
    weights, notes = areas / areas.sum(), [frame.notes for frame in frames]
    seconds = Counter[str]()
    for one in notes:
        seconds.update(one.seconds)
    return Notes(
        contributions=_contributions_of(notes, weights.tolist()),
        match=notes[0].match,
        true_share=round(float(weights @ [one.true_share for one in notes]), SHARE_DIGITS),
        plausible_share=round(float(weights @ [n.plausible_share for n in notes]), SHARE_DIGITS),
        seconds={stage: round(total, 4) for stage, total in seconds.items()},
        warnings=list(dict.fromkeys(warning for one in notes for warning in one.warnings)),
        lacks_photos=any(one.lacks_photos for one in notes),
    )


def _contributions_of(notes: Sequence[Notes], weights: Sequence[float]) -> list[Contribution]:
    """Every photo that gave detail to any frame is credited once."""
    contributions: dict[str, Contribution] = {}
    for one, weight in zip(notes, weights, strict=True):
        for given in one.contributions:
            if (key := given.source.id) not in contributions:
                source = Source()
                source.CopyFrom(given.source)
                source.share = 0
                where = given.map if one is notes[0] else np.zeros_like(given.map)
                contributions[key] = replace(given, source=source, map=where)
            contributions[key].source.share += weight * given.source.share
    for given in contributions.values():
        given.source.share = float(f"{given.source.share:.3g}")
    return sorted(contributions.values(), key=lambda given: -given.source.share)
