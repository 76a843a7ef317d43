"""Finding the inputs of `upscale` and `match`, and what is done to each."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from beam_jobs.library.search import Library
from beam_jobs.query.methods import METHODS
from beam_jobs.query.settings import BEST
from beam_jobs.storage.photos import OnUnread, find_photos, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Match, Outcome

TAG_DIGITS = 10
"""A result's name ends in this many hex digits, which stand for all that was asked."""
_RESULT_NAME = re.compile(
    rf"-({'|'.join(METHODS)})-([xw][\d.]+|{BEST})-[0-9a-f]{{{TAG_DIGITS}}}\.\w+$"
)

Report = Outcome | Match


class PhotoTask(Protocol):
    """Something to do to each photo, checked and fit to send to workers."""

    @property
    def index(self) -> str | None: ...

    def worker(self, library: Library | None) -> Callable[[Photo], Report]: ...


def find_inputs(
    sources: Sequence[str], exclude: tuple[str, ...] = (), on_unread: OnUnread = lambda _: None
) -> Iterator[Photo]:
    """Like `find_photos`, but results in an input folder are left out unless they are named."""
    named = set(sources)
    for photo in find_photos(sorted(named), exclude, on_unread):
        if uri_of(photo) in named or not _RESULT_NAME.search(photo.path):
            yield photo
