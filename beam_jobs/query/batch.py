"""Enlarging files into a folder, skipping what is already there."""

import posixpath
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.search import Library
from beam_jobs.query.candidates import NamedPhoto
from beam_jobs.query.enlarge import check_request
from beam_jobs.query.inputs import TAG_DIGITS
from beam_jobs.query.messages import settings_message
from beam_jobs.query.model import checked_uri, open_model
from beam_jobs.query.results import ResultWriter, result_uri
from beam_jobs.query.settings import Settings, methods_that
from beam_jobs.query.stored import clear_failure, note_failure
from beam_jobs.storage import files
from beam_jobs.storage.photos import (
    content_id,
    one_photo,
    photo_file,
    read_photo,
    uri_of,
)
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Outcome
from sr_engine.errors import ScenesrError, UsageError
from sr_engine.imaging.formats import EXTENSIONS

_STEM_BYTES = 180  # leaves room for the rest within a file name's 255
_reading_references = threading.Lock()


@dataclass(frozen=True)
class Batch:
    """What a run of `upscale` was asked, checked and fit to send to workers."""

    out: str
    settings: Settings
    index: str | None
    references: list[str]
    model: str | None

    @classmethod
    def of(
        cls,
        out: files.Location,
        settings: Settings,
        index: files.Location | None,
        references: Sequence[files.Location],
        model: files.Location | None,
    ) -> Self:
        if model is not None and not settings.detail:
            names = methods_that(lambda method: "detail" in method.settings)
            raise UsageError(
                f"--model gives plausible detail, so it needs {names}, and a --detail above 0"
            )
        check_request(settings, has_index=index is not None, references=len(references))
        index_uri = IndexFolder.open(index).uri if index is not None else None
        named = [uri_of(reference.photo) for reference in read_references(references)]
        return cls(
            files.require_folder(out),
            settings,
            index_uri if settings.uses_library else None,
            named,
            checked_uri(model),
        )

    def worker(self, library: Library | None) -> Callable[[Photo], Outcome]:
        return BatchWorker(self, library).upscale


def read_references(locations: Sequence[files.Location]) -> list[NamedPhoto]:
    """The photos that the user named, read once a process for as long as their files stay the same.

    A job checks them before it starts, and then each of a worker's threads needs them.
    """
    states = tuple((uri_of(p), p.size, p.modified) for p in map(photo_file, locations))
    with _reading_references:
        return list(_read_references(states))


@lru_cache(maxsize=1)
def _read_references(states: tuple[tuple[str, int, float], ...]) -> list[NamedPhoto]:
    return [NamedPhoto.read(uri) for uri, _size, _modified in states]


class BatchWorker:
    def __init__(self, batch: Batch, library: Library | None) -> None:
        self._batch = batch
        self._writer = ResultWriter(
            library,
            read_references(batch.references),
            open_model(batch.model),
        )

    def upscale(self, photo: Photo) -> Outcome:
        try:
            with one_photo():
                outcome = self._upscale(photo)
        except ScenesrError as error:
            outcome = Outcome(status="failed", error=str(error))
        except OSError as error:  # reports get passed on, so without its path
            outcome = Outcome(
                status="failed", error=f"storage failed: {error.strerror or type(error).__name__}"
            )
        outcome.input = uri_of(photo)
        with suppress(OSError, ScenesrError):  # storage may be the very thing that failed
            if outcome.status == "failed":
                note_failure(self._batch.out, photo, outcome.error)
            else:
                clear_failure(self._batch.out, photo)
        return outcome

    def _upscale(self, photo: Photo) -> Outcome:
        data = read_photo(photo)
        output = self._output_uri(photo.path, content_id(data))
        if record := self._writer.still_current(output):
            match = record.match if record.HasField("match") else None
            return Outcome(
                status="skipped",
                output=result_uri(output, record),
                warnings=record.warnings,
                match=match,
            )
        record, enlarged = self._writer.store(
            data, posixpath.basename(photo.path), self._batch.settings, output
        )
        return Outcome(
            status="ok",
            output=result_uri(output, record),
            warnings=record.warnings,
            match=enlarged.notes.match,
        )

    def _output_uri(self, path: str, input_id: str) -> str:
        """The tag covers all that was asked, so different requests never share a name."""
        settings, library = self._batch.settings, self._writer.library
        asked = [
            path,
            input_id,
            library.folder.manifest.name if library else "",
            *(named.photo.id for named in self._writer.references),
            *([self._writer.model.id] if self._writer.model else []),
        ]
        how = settings_message(settings).SerializeToString(deterministic=True)
        tag = content_id("\0".join(asked).encode() + how)[:TAG_DIGITS]
        folder, name = posixpath.split(path)
        stem = posixpath.splitext(name)[0].encode()[:_STEM_BYTES].decode(errors="ignore")
        return files.join(
            self._batch.out,
            folder,
            f"{stem}-{settings.label()}-{tag}.{EXTENSIONS[settings.format]}",
        )
