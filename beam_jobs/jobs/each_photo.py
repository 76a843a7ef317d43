"""The shape of the jobs that do one thing to each input photo, with the library open."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.jobs.shared import shared_library
from beam_jobs.query.inputs import PhotoTask, Report, find_inputs
from schemas.index_pb2 import Photo
from sr_engine.compute import limit_library_threads


class ForEachPhoto(beam.PTransform):
    """From absolute files, folders and globs to the task's report on each photo in them."""

    def __init__(self, task: PhotoTask, launcher: Launcher, exclude: tuple[str, ...] = ()) -> None:
        """`exclude` comes from `passing_over.exclusions`."""
        super().__init__()
        self.task, self.launcher, self.exclude = task, launcher, exclude

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        return (
            sources
            | "Gather sources" >> beam.combiners.ToList()
            | "List" >> beam.FlatMap(_list, self.exclude, self.launcher)
            | WorkOnPhotos(self.task, self.launcher)
        )


class WorkOnPhotos(beam.PTransform):
    """From `Photo`s to the task's report on each."""

    def __init__(self, task: PhotoTask, launcher: Launcher) -> None:
        super().__init__()
        self._work = _Work(task, launcher)

    def expand(self, photos: beam.PCollection) -> beam.PCollection:
        return photos | "Spread" >> beam.Reshuffle() | "Work" >> beam.ParDo(self._work)


def _list(sources: list[str], exclude: tuple[str, ...], launcher: Launcher) -> Iterator[Photo]:
    return launcher.attempt(find_inputs, sources, exclude)


@dataclass(eq=False)
class _Work(beam.DoFn):
    task: PhotoTask
    launcher: Launcher

    def setup(self) -> None:
        limit_library_threads()
        self._resources = ExitStack()
        self._worker: Callable[[Photo], Report] | None = None

    def process(self, photo: Photo) -> Iterator[Report]:
        return self.launcher.attempt(self._work, photo)

    def teardown(self) -> None:
        self._resources.close()

    def _work(self, photo: Photo) -> Iterator[Report]:
        if self._worker is None:  # not in `setup`, where a fault would not reach the launcher
            index = self.task.index
            library = self._resources.enter_context(shared_library(index)) if index else None
            self._worker = self.task.worker(library)
        report = self._worker(photo)
        beam.metrics.Metrics.counter("scenesr", report.status).inc()
        self.launcher.advance()
        yield report
