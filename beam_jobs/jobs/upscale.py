"""The batch enlarging job."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import apache_beam as beam

from beam_jobs.jobs import libraries
from beam_jobs.jobs.launcher import Launcher
from beam_jobs.library.folder import IndexFolder
from beam_jobs.query.enlarge import check_request
from beam_jobs.query.exhibit import MOST_SHOWN, make_exhibit
from beam_jobs.query.restore import NamedPhoto
from beam_jobs.query.results import ResultWriter, looks_like_result, without_paths
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import find_photos, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Outcome
from sr_engine.compute import limit_library_threads
from sr_engine.errors import ScenesrError


class UpscalePhotos(beam.PTransform):
    """From absolute files, folders and globs to an `Outcome` for each photo, written under `out`.

    With `exhibits`, outcomes carry the pictures for a report.
    """

    def __init__(
        self,
        out: files.Location,
        settings: Settings = Settings(),
        *,
        index: files.Location | None = None,
        references: Sequence[files.Location] = (),
        exhibits: bool = False,
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        check_request(settings, has_index=index is not None, references=len(references))
        named = [uri_of(NamedPhoto.read(reference).photo) for reference in references]
        index_uri = IndexFolder.open(index).uri if index is not None else None
        self._step = _Upscale(
            files.require_folder(out), settings, index_uri, named, exhibits, launcher
        )

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self._step.launcher)
            | "Spread" >> beam.Reshuffle()
            | "Upscale" >> beam.ParDo(self._step)
        )


def _list(sources: list[str], launcher: Launcher) -> Iterator[Photo]:
    for photo in launcher.attempt(find_photos, sorted(sources)):
        if uri_of(photo) in sources or not looks_like_result(uri_of(photo)):
            launcher.expect(1)
            yield photo


@dataclass(eq=False)
class _Upscale(beam.DoFn):
    out: str
    settings: Settings
    index: str | None
    references: list[str]
    exhibits: bool
    launcher: Launcher

    def setup(self) -> None:
        limit_library_threads()
        self._writer: ResultWriter | None = None
        self._count = itertools.count()

    def process(self, photo: Photo) -> Iterator[Outcome]:
        return self.launcher.attempt(self._upscale, photo)

    def teardown(self) -> None:
        if self.index and self._writer:
            libraries.release(self.index)

    def _upscale(self, photo: Photo) -> Iterator[Outcome]:
        if not self._writer:
            references = [NamedPhoto.read(reference) for reference in self.references]
            self._writer = ResultWriter(
                self.out, libraries.acquire(self.index) if self.index else None, references
            )
        try:
            stored = self._writer.upscale(read_photo(photo), photo.path, self.settings)
            exhibit = (
                make_exhibit(stored.enlargement, stored.record)
                if self.exhibits and next(self._count) < MOST_SHOWN
                else None
            )
            outcome = Outcome(
                status="ok", output=stored.output, warnings=stored.record.warnings, exhibit=exhibit
            )
        except (ScenesrError, OSError) as error:
            outcome = Outcome(status="failed", error=without_paths(error))
        outcome.input = uri_of(photo)
        beam.metrics.Metrics.counter("scenesr", outcome.status).inc()
        self.launcher.advance()
        yield outcome
