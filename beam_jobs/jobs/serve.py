"""The streaming job. What a lane does with a query is in `beam_jobs.query.lane`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.metrics import Metrics
from apache_beam.transforms.core import RestrictionProvider

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.jobs.shared import shared_library
from beam_jobs.library.folder import IndexFolder
from beam_jobs.query.lane import Lane, Service
from beam_jobs.query.model import checked_uri
from beam_jobs.query.serving import DEADLINE_SECONDS
from beam_jobs.queues.queue import Queue
from beam_jobs.storage import files
from schemas.query_pb2 import Announcement
from sr_engine.compute import CORES, limit_library_threads
from sr_engine.errors import UsageError

_ENDLESS = 2**62  # more turns than any lane will take
_CHECKPOINT_SECONDS = 30


class ServeQueries(beam.PTransform):
    """From the start of a pipeline to an `Announcement` for each query, without end.

    A message is acknowledged only after the steps that are fused to this one have returned from
    its announcement, so they see each at least once. Steps behind a shuffle, and steps that hold
    elements back until their bundle ends, can miss one when a worker dies.

    Each lane takes one query at a time, and needs a worker of its own. Set `checkpoints` on
    runners that resume a splittable DoFn; Beam's local runner would drop it.
    """

    def __init__(
        self,
        queue: Queue,
        out: files.Location,
        *,
        index: files.Location | None = None,
        input_roots: files.Locations = (),
        model: files.Location | None = None,
        deadline: float = DEADLINE_SECONDS,
        lanes: int = CORES,
        checkpoints: bool = False,
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        if not deadline > 0:
            raise UsageError("the deadline must be above 0")
        service = Service(
            queue,
            files.require_folder(out),
            IndexFolder.open(index).uri if index is not None else None,
            [files.absolute(root) for root in files.each_of(input_roots)],
            checked_uri(model),
            deadline,
        )
        queue.check()
        self._lanes, self._run_lane = lanes, _RunLane(service, checkpoints, launcher)

    def expand(self, start: Any) -> beam.PCollection:
        return (
            start | "Lanes" >> beam.Create([self._lanes]) | "Answer" >> beam.ParDo(self._run_lane)
        )


class _LaneTracker(OffsetRestrictionTracker):
    """A lane can pause, but it is not work to be shared out."""

    def try_split(self, fraction_of_remainder: float) -> Any:
        return None if fraction_of_remainder else super().try_split(0)

    def check_done(self) -> None:
        """A lane may stop anywhere."""

    def is_bounded(self) -> bool:
        return False


class _Lanes(RestrictionProvider):
    """Splits a number of lanes into as many endless ranges of turns, one for each worker."""

    def initial_restriction(self, lanes: int) -> OffsetRange:
        return OffsetRange(0, _ENDLESS)

    def split(self, lanes: int, restriction: OffsetRange) -> list[OffsetRange]:
        return [OffsetRange(0, _ENDLESS) for _ in range(lanes)]

    def create_tracker(self, restriction: OffsetRange) -> _LaneTracker:
        return _LaneTracker(restriction)

    def restriction_size(self, lanes: int, restriction: OffsetRange) -> int:
        return 1


@dataclass(eq=False)
class _RunLane(beam.DoFn, _Lanes):
    service: Service
    checkpoints: bool
    launcher: Launcher

    def setup(self) -> None:
        limit_library_threads()
        self._stop = self.launcher.stopping()
        count_retry = Metrics.counter("scenesr", "retries").inc
        self._lane = Lane(self.service, shared_library, self._stop, count_retry)

    @beam.DoFn.unbounded_per_element()
    def process(
        self, lanes: int, tracker: Any = beam.DoFn.RestrictionParam()
    ) -> Iterator[Announcement]:
        started, turn = time.monotonic(), tracker.current_restriction().start
        self._lane.open()
        while not self._stop.is_set() and tracker.try_claim(turn := turn + 1):
            for announcement, seconds in self._lane.answer_next():
                Metrics.counter("scenesr", announcement.status).inc()
                Metrics.distribution("scenesr", "milliseconds").update(round(1000 * seconds))
                yield announcement
            if self.checkpoints and time.monotonic() - started > _CHECKPOINT_SECONDS:
                tracker.defer_remainder()
                return

    def teardown(self) -> None:
        self._lane.close()
