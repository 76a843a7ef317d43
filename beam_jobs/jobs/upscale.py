"""The batch enlarging job."""

from collections.abc import Iterator

import apache_beam as beam

from beam_jobs.jobs import libraries
from beam_jobs.jobs.progress import Progress
from beam_jobs.library.folder import IndexFolder
from beam_jobs.query.enlarge import require_index
from beam_jobs.query.results import ResultWriter
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from beam_jobs.storage.photos import find_photos, read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Outcome
from sr_engine.compute import limit_library_threads
from sr_engine.errors import ImageError


class UpscalePhotos(beam.PTransform):
    """From absolute files, folders and globs to an `Outcome` for each photo, written under `out`."""

    def __init__(
        self,
        out: files.Location,
        settings: Settings,
        *,
        index: files.Location | None = None,
        progress: Progress | None = None,
    ) -> None:
        super().__init__()
        require_index(settings, has_index=index is not None)
        self._out, self._settings, self._progress = (
            files.absolute(out),
            settings,
            progress or Progress(),
        )
        self._index = IndexFolder.open(index).uri if index else None

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self._out, self._progress)
            | "Spread" >> beam.Reshuffle()
            | "Upscale"
            >> beam.ParDo(_Upscale(self._out, self._index, self._progress), self._settings)
        )


def _list(sources: list[str], out: str, progress: Progress) -> Iterator[Photo]:
    for photo in find_photos(sorted(sources)):
        is_in_nested_out = uri_of(photo).startswith(f"{out}/") and out.startswith(f"{photo.root}/")
        if not is_in_nested_out:
            progress.expect(1)
            yield photo


class _Upscale(beam.DoFn):
    def __init__(self, out: str, index: str | None, progress: Progress) -> None:
        self._out, self._index, self._progress = out, index, progress

    def setup(self) -> None:
        limit_library_threads()
        self._writer = ResultWriter(
            self._out, libraries.acquire(self._index) if self._index else None
        )

    def process(self, photo: Photo, settings: Settings) -> Iterator[Outcome]:
        try:
            output, record = self._writer.upscale(read_photo(photo), photo.path, settings)
            outcome = Outcome(status="ok", output=output, warnings=record.warnings)
        except (ImageError, OSError) as error:
            outcome = Outcome(status="failed", error=str(error))
        outcome.input = uri_of(photo)
        beam.metrics.Metrics.counter("scenesr", outcome.status).inc()
        self._progress.advance()
        yield outcome

    def teardown(self) -> None:
        if self._index and hasattr(self, "_writer"):
            libraries.release(self._index)
