"""The batch enlarging job."""

from collections.abc import Iterator

import apache_beam as beam

from beam_jobs.jobs import libraries
from beam_jobs.jobs.launcher import Launcher
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.search import Library
from beam_jobs.query.enlarge import require_index
from beam_jobs.query.results import ResultWriter
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import find_photos, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Outcome
from sr_engine.compute import limit_library_threads
from sr_engine.errors import ScenesrError


class UpscalePhotos(beam.PTransform):
    """From absolute files, folders and globs to an `Outcome` for each photo, written under `out`."""

    def __init__(
        self,
        out: files.Location,
        settings: Settings,
        *,
        index: files.Location | None = None,
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        require_index(settings, has_index=index is not None)
        self._out, self._settings, self._launcher = (
            files.require_folder(out),
            settings,
            launcher,
        )
        self._index = IndexFolder.open(index).uri if index is not None else None

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self._out, self._launcher)
            | "Spread" >> beam.Reshuffle()
            | "Upscale"
            >> beam.ParDo(_Upscale(self._out, self._index, self._launcher), self._settings)
        )


def _list(sources: list[str], out: str, launcher: Launcher) -> Iterator[Photo]:
    for photo in find_photos(sorted(sources)):
        is_in_nested_out = uri_of(photo).startswith(f"{out}/") and out.startswith(f"{photo.root}/")
        if not is_in_nested_out:
            launcher.expect(1)
            yield photo


class _Upscale(beam.DoFn):
    def __init__(self, out: str, index: str | None, launcher: Launcher) -> None:
        self._out, self._index, self._launcher = out, index, launcher

    def setup(self) -> None:
        limit_library_threads()
        self._library: Library | None = None

    def process(self, photo: Photo, settings: Settings) -> Iterator[Outcome]:
        return self._launcher.attempt(self._upscale, photo, settings)

    def teardown(self) -> None:
        if self._index and self._library:
            libraries.release(self._index)

    def _upscale(self, photo: Photo, settings: Settings) -> Iterator[Outcome]:
        if self._index and not self._library:
            self._library = libraries.acquire(self._index)
        writer = ResultWriter(self._out, self._library)
        try:
            output, record = writer.upscale(read_photo(photo), photo.path, settings)
            outcome = Outcome(status="ok", output=output, warnings=record.warnings)
        except (ScenesrError, OSError) as error:
            outcome = Outcome(status="failed", error=str(error))
        outcome.input = uri_of(photo)
        beam.metrics.Metrics.counter("scenesr", outcome.status).inc()
        self._launcher.advance()
        yield outcome
