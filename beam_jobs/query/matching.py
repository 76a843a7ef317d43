"""Saying which library photo an input is a copy or a view of, without enlarging it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.search import Library
from beam_jobs.query.candidates import from_library
from beam_jobs.query.restore import Sources
from beam_jobs.storage import files
from beam_jobs.storage.photos import one_photo, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Match
from sr_engine.errors import ScenesrError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.image import Image
from sr_engine.limits import MAX_INPUT_PIXELS

_COMPARED_SIDE = 320


@dataclass(frozen=True)
class Matching:
    """What a run of `match` was asked."""

    index: str

    @classmethod
    def of(cls, index: files.Location) -> Self:
        return cls(IndexFolder.open(index).uri)

    def worker(self, library: Library | None) -> Callable[[Photo], Match]:
        assert library
        return partial(match_photo, library=library)


def match_image(image: Image, library: Library) -> Match:
    """The best photo for a decoded image. Its `kind` is original, view or none."""
    verified = library.same_place(image.rgb())
    candidates = from_library(image, verified)
    match = Sources.of(image, candidates, math.inf, long_side=_COMPARED_SIDE).match()
    match.status = "ok"
    match.warnings.extend(verified.warnings)
    return match


def match_photo(photo: Photo, library: Library) -> Match:
    """A file that cannot be used is a `Match` with the status failed."""
    try:
        with one_photo():
            match = match_image(decode(read_photo(photo), max_pixels=MAX_INPUT_PIXELS), library)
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
