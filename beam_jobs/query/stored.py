"""Finding what `upscale` and `serve` left in a folder, failures included."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from beam_jobs.query import exhibit
from beam_jobs.query.names import InputNames
from beam_jobs.query.results import read_record, read_record_file, write_record_file
from beam_jobs.query.wording import without_folders
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Outcome, Result
from sr_engine.errors import ImageError

_RECORD_NAME = re.compile(r"-([0-9a-f]{10}|[0-9a-f]{32})\.json$")  # of upscale, or of serve
_DAMAGED = "its record is missing or damaged"


@dataclass(frozen=True)
class Stored:
    """The stored result, or the failure, of one input."""

    name: str
    """The input's path below the folder that it was found in."""
    record: Result
    output: str = ""
    input: str = ""
    """Where the input's file is, if that is known."""


def note_failure(out: str, photo: Photo, error: str) -> None:
    """Keep it for a later report. It is hidden, since a record among the results promises an image."""
    name = posixpath.basename(photo.path)
    record = Result(status="failed", input=name, error=without_folders(error))
    write_record_file(_failure_uri(out, photo), record)


def clear_failure(out: str, photo: Photo) -> None:
    files.delete(_failure_uri(out, photo))


def stored_of(outcomes: Sequence[Outcome], names: InputNames) -> list[Stored]:
    """What one run of `upscale` stored."""

    def record(outcome: Outcome) -> Result:
        found = read_record(outcome.output) if outcome.output else None
        return found or Result(status="failed", error=outcome.error or _DAMAGED)

    records = files.concurrently(record, outcomes)
    return [
        Stored(names.of(outcome.input), found, outcome.output, outcome.input)
        for found, outcome in zip(records, outcomes, strict=True)
    ]


def stored_in(folder: str) -> list[Stored]:
    """Every result and failure in a folder and below it, in the order of their names."""

    def read(path: str) -> Stored:
        uri, (below, name) = files.join(folder, path), posixpath.split(path)
        record = read_record_file(uri)
        if not (record and record.status):
            record = Result(status="failed", input=name, error=_DAMAGED)
        shown = posixpath.join(below.removesuffix(exhibit.FOLDER), record.input)
        # A record names the image beside it, and may not lead to any other file.
        extension = posixpath.splitext(record.output)[1]
        return Stored(shown, record, posixpath.splitext(uri)[0] + extension)

    found = files.concurrently(read, _record_paths(folder))
    return sorted(found, key=lambda stored: (stored.name, stored.output))


def with_inputs(stored: Sequence[Stored], photos: Iterable[Photo]) -> list[Stored]:
    """The results, each with the place of its input if that is among the photos, under any name."""
    places = {}
    for photo in photos:
        with suppress(ImageError):
            places[content_id(read_photo(photo))] = uri_of(photo)
    return [replace(one, input=places.get(one.record.input_id, "")) for one in stored]


def _record_paths(folder: str, below: str = "") -> Iterator[str]:
    """The records and notes of failure under `folder`, as relative paths. Links are not followed."""
    here, hidden = files.join(folder, below).rstrip("/"), f"{below}{exhibit.FOLDER}"
    for name, _ in files.children(here):
        if _RECORD_NAME.search(name):
            yield below + name
        elif name.endswith("/") and not files.local_path(files.join(here, name)).is_symlink():
            yield from _record_paths(folder, below + name)
    for name in files.names(files.join(folder, hidden)):
        if name.endswith(".failed"):
            yield f"{hidden}/{name}"


def _failure_uri(out: str, photo: Photo) -> str:
    key = content_id(uri_of(photo).encode())
    return files.join(out, posixpath.dirname(photo.path), exhibit.FOLDER, f"{key}.failed")
