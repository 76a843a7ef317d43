"""The batch enlarging job."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.jobs.shared import shared_library
from beam_jobs.query.batch import Batch, BatchWorker, find_inputs
from beam_jobs.query.settings import Settings
from beam_jobs.storage import files
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Outcome
from sr_engine.compute import limit_library_threads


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
        model: files.Location | None = None,
        exhibits: bool = False,
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        self._batch, self._launcher = (
            Batch.of(out, settings, index, references, model, exhibits),
            launcher,
        )

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self._launcher)
            | "Spread" >> beam.Reshuffle()
            | "Upscale" >> beam.ParDo(_Upscale(self._batch, self._launcher))
        )


def _list(sources: list[str], launcher: Launcher) -> Iterator[Photo]:
    for photo in launcher.attempt(find_inputs, sources):
        launcher.expect(1)
        yield photo


class _Upscale(beam.DoFn):
    def __init__(self, batch: Batch, launcher: Launcher) -> None:
        self._batch, self._launcher = batch, launcher

    def setup(self) -> None:
        limit_library_threads()
        self._resources = ExitStack()
        self._worker: BatchWorker | None = None

    def process(self, photo: Photo) -> Iterator[Outcome]:
        return self._launcher.attempt(self._upscale, photo)

    def teardown(self) -> None:
        self._resources.close()

    def _upscale(self, photo: Photo) -> Iterator[Outcome]:
        index = self._batch.index
        self._worker = self._worker or BatchWorker(
            self._batch, self._resources.enter_context(shared_library(index)) if index else None
        )
        outcome = self._worker.upscale(photo)
        beam.metrics.Metrics.counter("scenesr", outcome.status).inc()
        self._launcher.advance()
        yield outcome
