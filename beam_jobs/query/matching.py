"""Saying which library photo an input is a copy or a view of, without enlarging it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.search import Library
from beam_jobs.query.candidates import Candidate, from_library
from beam_jobs.query.exhibit import make_region
from beam_jobs.query.sources import Sources
from beam_jobs.storage import files
from beam_jobs.storage.photos import one_photo, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Match, Region
from sr_engine.copies.copy import Copy
from sr_engine.errors import ScenesrError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import fitted, with_long_side
from sr_engine.limits import MAX_INPUT_PIXELS

SHOWN_SIDE = 1280
"""A report shows no more pixels a side than this, so it has to know of every edit that shows there."""
_MOST_SPARES_SHOWN = 3  # matches beside the best; finding a copy's edits costs more than naming it
_FITTED_SCALE = 8  # an original is read as finely as for an enlargement, to find the same edits


@dataclass(frozen=True)
class Matching:
    """What a run of `match` was asked."""

    index: str
    exhibits: bool = False
    """Whether each match comes with the regions that a report shows."""

    @classmethod
    def of(cls, index: files.Location, *, exhibits: bool = False) -> Self:
        return cls(IndexFolder.open(index).uri, exhibits)

    def worker(self, library: Library | None) -> Callable[[Photo], Match]:
        assert library
        return partial(match_photo, library=library, exhibit=self.exhibits)


def match_image(image: Image, library: Library, *, exhibit: bool = False) -> Match:
    """The best photo for a decoded image. Its `kind` is original, view or none."""
    verified = library.same_place(image.rgb())
    candidates = from_library(image, verified)
    match = Sources.for_naming(image, candidates).match()
    if exhibit:
        match.exhibit.regions.extend(_regions(image, match, candidates))
    match.status = "ok"
    match.warnings.extend([*image.warnings, *verified.warnings])
    return match


def match_photo(photo: Photo, library: Library, *, exhibit: bool = False) -> Match:
    """A file that cannot be used is a `Match` with the status failed."""
    try:
        with one_photo():
            image = decode(read_photo(photo), max_pixels=MAX_INPUT_PIXELS)
            match = match_image(image, library, exhibit=exhibit)
    except (ScenesrError, OSError) as error:
        match = Match(status="failed", error=str(error))
    match.input = uri_of(photo)
    return match


def without_places(match: Match) -> Match:
    """For a record, which gets passed on: photos are named by id and library-relative path alone."""
    relative = Match()
    relative.CopyFrom(match)
    for one in (relative, *relative.further):
        one.ClearField("uri")
    return relative


def _regions(image: Image, match: Match, candidates: list[Candidate]) -> list[Region]:
    """For the best photo, every part of a collage, and the next few matches of the same kind.

    Views of a copy's place get none, since they may show what the copy hides.
    """
    alike = [one for one in (match, *match.further) if one.kind == match.kind and one.id]
    shown = [
        one
        for place, one in enumerate(alike)
        if place <= _MOST_SPARES_SHOWN or (one.kind == "original" and not one.unused)
    ]
    by_id = {candidate.photo.id: candidate for candidate in candidates}
    return [region for one in shown if (region := _region(image, by_id[one.id]))]


def _region(image: Image, candidate: Candidate) -> Region | None:
    """Where the input shows a photo. An original does not show where its copy was edited."""
    size = with_long_side(image.size, min(max(image.size), SHOWN_SIDE))
    if not candidate.same_photo:
        where = candidate.framing.covered(size).astype(np.float32)
        return make_region(candidate.photo.id, where, candidate.overlap.homography)
    loaded = candidate.load(image, _FITTED_SCALE * size[0] / image.size[0])
    if loaded is None:
        return None
    copy = Copy.fit(fitted(image.levels(), size), loaded.rgb, candidate.framing)
    where = (copy.edits.inside & ~copy.edited).astype(np.float32)
    return make_region(candidate.photo.id, where, copy.framing.homography(image.size))
