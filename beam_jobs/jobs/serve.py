"""The streaming job: lease a query, store its outcome, announce it, and only then acknowledge."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import apache_beam as beam
import tenacity
from apache_beam.io.restriction_trackers import OffsetRange, OffsetRestrictionTracker
from apache_beam.transforms.core import RestrictionProvider

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.jobs.shared import shared_library
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.search import Library
from beam_jobs.query.model import checked_uri, open_model
from beam_jobs.query.results import ResultWriter
from beam_jobs.query.serving import GIVEN_UP, MOST_CRASHES, Ticket, answer
from beam_jobs.queues.queue import Delivery, Queue
from beam_jobs.storage import files
from schemas.query_pb2 import Announcement, Result
from sr_engine.compute import CORES, limit_library_threads
from sr_engine.errors import ScenesrError

Value = TypeVar("Value")

_FOREVER = 2**62
_CHECKPOINT_SECONDS = 30

logger = logging.getLogger(__name__)


class ServeQueries(beam.PTransform):
    """From the start of a pipeline to an `Announcement` for each query, without end.

    Each lane takes one query at a time, and needs a worker of its own. Set `checkpoints` on
    runners that resume a splittable DoFn; Beam's local runner would drop it.
    """

    def __init__(
        self,
        queue: Queue,
        out: files.Location,
        *,
        index: files.Location | None = None,
        input_roots: Sequence[files.Location] = (),
        model: files.Location | None = None,
        lanes: int = CORES,
        checkpoints: bool = False,
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        index_uri = IndexFolder.open(index).uri if index is not None else None
        roots = [files.absolute(root) for root in input_roots]
        self._lanes = lanes
        self._lease = _Lease(queue, checkpoints, launcher)
        self._answer = _Answer(
            queue, files.require_folder(out), index_uri, roots, checked_uri(model), launcher
        )
        queue.check()

    def expand(self, start: Any) -> beam.PCollection:
        return (
            start
            | "Lanes" >> beam.Create([self._lanes])
            | "Lease" >> beam.ParDo(self._lease)
            | "Answer" >> beam.ParDo(self._answer)
        )


class _LaneTracker(OffsetRestrictionTracker):
    """A lane can pause, but it is not work to be shared out."""

    def try_split(self, fraction_of_remainder: float) -> Any:
        return None if fraction_of_remainder else super().try_split(0)

    def check_done(self) -> None:
        """A lane may stop anywhere."""

    def is_bounded(self) -> bool:
        return False


@dataclass(eq=False)
class _Lease(beam.DoFn, RestrictionProvider):
    """Holds each message's lease while the fused step after it runs."""

    queue: Queue
    checkpoints: bool
    launcher: Launcher

    def initial_restriction(self, lanes: int) -> OffsetRange:
        return OffsetRange(0, _FOREVER)

    def split(self, lanes: int, restriction: OffsetRange) -> list[OffsetRange]:
        return [OffsetRange(0, _FOREVER) for _ in range(lanes)]

    def create_tracker(self, restriction: OffsetRange) -> _LaneTracker:
        return _LaneTracker(restriction)

    def restriction_size(self, lanes: int, restriction: OffsetRange) -> int:
        return 1

    @beam.DoFn.unbounded_per_element()
    def process(
        self, lanes: int, tracker: Any = beam.DoFn.RestrictionParam()
    ) -> Iterator[Delivery]:
        stop, started = self.launcher.stopping(), time.monotonic()
        logger.info("A lane is waiting for queries.")
        position = tracker.current_restriction().start
        while not stop.is_set() and tracker.try_claim(position := position + 1):
            with suppress(_Stopped):
                if delivery := _patiently(lambda: self.queue.take(stop), stop):
                    with self.queue.holding(delivery):
                        yield delivery
            if self.checkpoints and time.monotonic() - started > _CHECKPOINT_SECONDS:
                tracker.defer_remainder()
                return


@dataclass(eq=False)
class _Answer(beam.DoFn):
    queue: Queue
    out: str
    index: str | None
    roots: list[str]
    model: str | None
    launcher: Launcher

    def setup(self) -> None:
        limit_library_threads()
        self._resources = ExitStack()
        self._library: Library | None = None
        self._model = open_model(self.model)
        self._stop = self.launcher.stopping()
        if index := self.index:
            with suppress(_Stopped):
                self._library = _patiently(
                    lambda: self._resources.enter_context(shared_library(index)), self._stop
                )

    def teardown(self) -> None:
        self._resources.close()

    def process(self, delivery: Delivery) -> Iterator[Announcement]:
        started = time.monotonic()
        try:
            announcement = self._settle(delivery)
        except _Stopped:
            with suppress(ScenesrError):  # its lease runs out anyway
                self.queue.give_back(delivery)
            return
        except BaseException:
            self._stop.set()  # or this lane would end unnoticed while the others go on
            raise
        if announcement:
            seconds, record = time.monotonic() - started, announcement.record
            beam.metrics.Metrics.counter("scenesr", record.status).inc()
            beam.metrics.Metrics.distribution("scenesr", "milliseconds").update(
                round(1000 * seconds)
            )
            logger.info(
                "%s %s %.2f s %r: %s",
                announcement.id,
                record.status,
                seconds,
                record.input,
                record.output or ascii(record.error),
            )
            yield announcement

    def _settle(self, delivery: Delivery) -> Announcement | None:
        ticket, stop = Ticket.of(delivery, self.out), self._stop
        if stop.is_set():
            raise _Stopped
        starts, record = _patiently(lambda: (ticket.starts(), ticket.stored()), stop)
        if record and record.error == GIVEN_UP and not starts:  # announced, and on its way out
            _patiently(lambda: self.queue.give_up(delivery), stop)
            return None
        if not record and starts >= MOST_CRASHES:
            record = _patiently(lambda: ticket.fail(GIVEN_UP), stop)
        announcement = ticket.announcement(
            record or _patiently(lambda: self._run(ticket, starts), stop)
        )
        _patiently(lambda: self.queue.announce(announcement), stop)
        _patiently(lambda: ticket.set_starts(0), stop)
        if announcement.record.error == GIVEN_UP:
            _patiently(lambda: self.queue.give_up(delivery), stop)
        else:
            _patiently(
                lambda: self.queue.acknowledge(delivery, failed=announcement.status != "ok"), stop
            )
        return announcement

    def _run(self, ticket: Ticket, starts: int) -> Result:
        # A query that was running at a crash runs alone, so that a second crash convicts no other.
        with _turn(alone=starts > 0):
            ticket.set_starts(starts + 1)
            try:
                return answer(ticket, ResultWriter(self._library, model=self._model), self.roots)
            except (ScenesrError, OSError):
                ticket.set_starts(starts)
                raise


_SEATS = 1024
_seats, _door = threading.Semaphore(_SEATS), threading.Lock()


@contextmanager
def _turn(*, alone: bool) -> Iterator[None]:
    count = _SEATS if alone else 1
    with _door:
        for _ in range(count):
            _seats.acquire()
    try:
        yield
    finally:
        _seats.release(count)


class _Stopped(Exception):
    """The job was asked to stop while it waited for an outage to end."""


def _patiently(step: Callable[[], Value], stop: threading.Event) -> Value:
    """Retry in place, for as long as it takes."""

    def note(state: tenacity.RetryCallState) -> None:
        beam.metrics.Metrics.counter("scenesr", "retries").inc()
        fault = state.outcome and state.outcome.exception()
        logger.warning("Trying again in %.1f s: %s", state.upcoming_sleep, fault)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((ScenesrError, OSError)),
        wait=tenacity.wait_exponential(0.25, max=15) + tenacity.wait_random(0, 0.25),
        stop=tenacity.stop_when_event_set(stop),
        sleep=tenacity.sleep_using_event(stop),
        before_sleep=note,
    )
    try:
        return retrying(step)
    except tenacity.RetryError:
        raise _Stopped from None
