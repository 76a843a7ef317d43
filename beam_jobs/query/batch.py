"""Enlarging files into a folder, skipping what is already there."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.search import Library
from beam_jobs.query.candidates import NamedPhoto
from beam_jobs.query.enlarge import check_request
from beam_jobs.query.exhibit import MOST_SHOWN, make_exhibit
from beam_jobs.query.messages import settings_message
from beam_jobs.query.model import checked_uri, open_model
from beam_jobs.query.results import ResultWriter
from beam_jobs.query.settings import BEST, METHODS, Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id, find_photos, one_photo, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Match, Outcome
from sr_engine.errors import ScenesrError, UsageError
from sr_engine.imaging.formats import EXTENSIONS

_STEM_BYTES = 180  # leaves room for the rest within a file name's 255
_RESULT_NAME = re.compile(rf"-({'|'.join(METHODS)})-([xw][\d.]+|{BEST})-[0-9a-f]{{10}}\.\w+$")


Report = Outcome | Match


class PhotoTask(Protocol):
    """Something to do to each photo, checked and fit to send to workers."""

    @property
    def index(self) -> str | None: ...

    def worker(self, library: Library | None) -> Callable[[Photo], Report]: ...


@dataclass(frozen=True)
class Batch:
    """What a run of `upscale` was asked, checked and fit to send to workers."""

    out: str
    settings: Settings
    index: str | None
    references: list[str]
    model: str | None
    exhibits: bool

    @classmethod
    def of(
        cls,
        out: files.Location,
        settings: Settings,
        index: files.Location | None,
        references: Sequence[files.Location],
        model: files.Location | None,
        exhibits: bool,
    ) -> Self:
        if model is not None and not settings.detail:
            raise UsageError(
                "--model gives plausible detail, so it needs restore or texture, and a --detail above 0"
            )
        check_request(settings, has_index=index is not None, references=len(references))
        index_uri = IndexFolder.open(index).uri if index is not None else None
        named = [uri_of(NamedPhoto.read(reference).photo) for reference in references]
        return cls(
            files.require_folder(out),
            settings,
            index_uri if settings.uses_library else None,
            named,
            checked_uri(model),
            exhibits,
        )

    def worker(self, library: Library | None) -> Callable[[Photo], Outcome]:
        return BatchWorker(self, library).upscale


def find_inputs(sources: Sequence[str]) -> Iterator[Photo]:
    """Results that lie in an input folder are left out, unless they are named themselves."""
    named = set(sources)
    return (
        p
        for p in find_photos(sorted(named))
        if uri_of(p) in named or not _RESULT_NAME.search(p.path)
    )


class BatchWorker:
    def __init__(self, batch: Batch, library: Library | None) -> None:
        self._batch, self._count = batch, itertools.count()
        self._writer = ResultWriter(
            library,
            [NamedPhoto.read(reference) for reference in batch.references],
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
        return outcome

    def _upscale(self, photo: Photo) -> Outcome:
        data = read_photo(photo)
        output = self._output_uri(photo.path, content_id(data))
        wants_exhibit = self._batch.exhibits and next(self._count) < MOST_SHOWN
        if not wants_exhibit and (record := self._writer.still_current(output)):
            match = record.match if record.HasField("match") else None
            return Outcome(status="skipped", output=output, warnings=record.warnings, match=match)
        record, enlarged = self._writer.store(
            data, posixpath.basename(photo.path), self._batch.settings, output
        )
        exhibit = make_exhibit(enlarged, record) if wants_exhibit else None
        return Outcome(
            status="ok",
            output=output,
            warnings=record.warnings,
            exhibit=exhibit,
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
        tag = content_id("\0".join(asked).encode() + how)[:10]
        folder, name = posixpath.split(path)
        stem = posixpath.splitext(name)[0].encode()[:_STEM_BYTES].decode(errors="ignore")
        return files.join(
            self._batch.out,
            folder,
            f"{stem}-{settings.label()}-{tag}.{EXTENSIONS[settings.format]}",
        )
