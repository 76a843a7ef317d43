"""Running a task over input photos, and gathering its reports."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

from beam_jobs.jobs.launcher import Watcher, launching
from beam_jobs.library.search import Library
from beam_jobs.query.inputs import PhotoTask, Report, find_inputs
from beam_jobs.storage.photos import OnUnread
from schemas.index_pb2 import Photo
from sr_engine.compute import limit_library_threads

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions


@dataclass(frozen=True)
class Inputs:
    """What the user named, and the photos that it holds."""

    sources: list[str]
    exclude: tuple[str, ...]
    photos: list[Photo]

    @classmethod
    def find(cls, sources: list[str], exclude: tuple[str, ...], on_unread: OnUnread) -> Self:
        return cls(sources, exclude, list(find_inputs(sources, exclude, on_unread)))


def run_task[Kind: Report](
    task: PhotoTask,
    inputs: Inputs,
    kind: type[Kind],
    on_report: Callable[[Kind], None],
    *,
    scratch: str,
    options: PipelineOptions | None,
    watcher: Watcher | None,
) -> list[Kind]:
    """The reports in the order of their inputs. A cluster's come back by way of `scratch`."""
    reports = dict[str, Kind]()

    def receive(report: Kind) -> None:
        if reports.setdefault(report.input, report) is report:  # a cluster may retry
            on_report(report)

    if options is None and len(inputs.photos) <= 1:
        # One photo is done sooner than Beam is imported.
        limit_library_threads()
        with Library(task.index) if task.index else nullcontext() as library:
            for photo in inputs.photos:
                receive(cast(Kind, task.worker(library)(photo)))
    else:
        from beam_jobs.jobs import placement, runner
        from beam_jobs.jobs.each_photo import ForEachPhoto, WorkOnPhotos

        with launching(watcher, receive) as launcher:
            launcher.expect(len(inputs.photos))
            # A cluster lists the photos for itself, since a job's graph is too small to carry them.
            job, start = (
                (WorkOnPhotos(task, launcher), inputs.photos)
                if placement.is_local(options)
                else (ForEachPhoto(task, launcher, inputs.exclude), inputs.sources)
            )
            runner.run(job, start, kind, launcher, scratch=scratch, options=options)
    return [reports[uri] for uri in sorted(reports)]
