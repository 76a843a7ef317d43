"""One lane of the streaming job: lease a query, store its outcome, announce it, and acknowledge it."""

import logging
import random
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from fasteners import ReaderWriterLock  # type: ignore[import-untyped]

from beam_jobs.library.search import Library
from beam_jobs.query.model import open_model
from beam_jobs.query.outages import (
    SERVICE_FAULTS,
    OverdueError,
    StoppedError,
    StuckError,
    probe_storage,
    retry_until_stopped,
    within,
)
from beam_jobs.query.results import ResultWriter
from beam_jobs.query.serving import (
    GIVEN_UP,
    MOST_CRASHES,
    Attempts,
    Ticket,
    answer,
)
from beam_jobs.queues.queue import LONGEST_DELAY_SECONDS, Delivery, Queue
from schemas.query_pb2 import Announcement, Result

FIRST_DELAY_SECONDS = 10
MOST_POSTPONEMENTS = 14
"""As the delay doubles up to its limit, these take an hour and a half."""
_SEEDS = 2**32

logger = logging.getLogger(__name__)

# Queries share this lock. One that was running at a crash takes it alone, so that if it crashes
# again, no other query is blamed.
_running = ReaderWriterLock()


@dataclass(frozen=True)
class Service:
    """What `serve` was asked, checked and fit to send to workers."""

    queue: Queue
    out: str
    index: str | None
    input_roots: Sequence[str]
    model: str | None
    deadline: float
    """The most seconds for the work on a query, and for each other step."""


class Answered(NamedTuple):
    announcement: Announcement
    seconds: float


class Lane:
    """Works on one query at a time. All the lanes of a process share `stop`."""

    def __init__(
        self,
        service: Service,
        open_library: Callable[[str], AbstractContextManager[Library]],
        stop: threading.Event,
        on_retry: Callable[[], None],
    ) -> None:
        self._service, self._queue, self._open_library = service, service.queue, open_library
        self._stop = stop
        self._wait_out = partial(retry_until_stopped, stop=stop, on_retry=on_retry)
        self._resources, self._model = ExitStack(), open_model(service.model)
        self._library: Library | None = None
        self._turn: Generator[Answered] | None = None

    def open(self) -> None:
        """Open the library, unless it is open. An outage is waited out, until the lane is stopped."""
        with suppress(StoppedError):
            if (index := self._service.index) and not self._library:
                self._library = self._wait_out(
                    lambda: self._resources.enter_context(self._open_library(index))
                )
            logger.info("A lane is waiting for queries.")

    def answer_next(self) -> Iterator[Answered]:
        """Wait a while for a query, and yield its announcement once that is stored and published.

        The message is acknowledged only when the caller comes back for more. If it never does, the
        message returns to the queue.
        """
        self._turn = self._take_turn()
        return self._turn

    def close(self) -> None:
        if self._turn:
            self._turn.close()  # lets go of its lease, if the caller failed on the announcement
        self._resources.close()

    def _take_turn(self) -> Generator[Answered]:
        try:
            if delivery := self._wait_out(partial(self._queue.take, self._stop)):
                with self._queue.holding(delivery):
                    yield from self._settle_or_return(delivery)
        except StoppedError:
            return
        except BaseException:
            self._stop.set()  # or this lane would end unnoticed while the others go on
            raise

    def _settle_or_return(self, delivery: Delivery) -> Iterator[Answered]:
        ticket = Ticket.of(delivery, self._service.out)
        try:
            if self._stop.is_set():
                raise StoppedError
            yield from self._settle(ticket, delivery)
        except StoppedError:
            self._give_back(delivery, 0)
        except StuckError as stuck:
            delay = self._count_postponement(ticket)
            logger.warning("%s goes back to the queue for %d s: %s", ticket.id, delay, stuck)
            self._give_back(delivery, delay)

    def _settle(self, ticket: Ticket, delivery: Delivery) -> Iterator[Answered]:
        """Store the outcome, announce it, and only then take the message off the queue."""
        started = time.monotonic()
        if record := self._outcome(ticket):
            announcement = ticket.announcement(record)
            self._retry(partial(self._queue.announce, announcement))
            seconds = time.monotonic() - started
            _log(announcement, seconds)
            yield Answered(announcement, seconds)
            with suppress(StuckError):  # a count that stays behind does no harm
                self._retry(partial(ticket.save_attempts, Attempts()))
        if record is None or record.error == GIVEN_UP:
            self._retry(partial(self._queue.give_up, delivery))
        else:
            self._retry(partial(self._queue.acknowledge, delivery, failed=record.status != "ok"))

    def _outcome(self, ticket: Ticket) -> Result | None:
        """The query's record, or `None` if an earlier delivery gave it up and announced that."""
        attempts = Attempts()
        try:
            attempts = self._retry(ticket.attempts)
            if record := self._retry(ticket.stored):
                return None if record.error == GIVEN_UP and not attempts.starts else record
            if attempts.starts >= MOST_CRASHES:
                return self._fail(ticket, GIVEN_UP)
            return self._wait_out(partial(self._run, ticket, attempts), probe=self._probe)
        except OverdueError as overdue:  # another try would leave another thread behind
            return self._fail(ticket, str(overdue))
        except StuckError as stuck:
            if stuck.is_refusal:
                return self._fail(ticket, f"storage refuses this query's files: {stuck.summary}")
            if attempts.postponements >= MOST_POSTPONEMENTS:
                return self._fail(ticket, f"it kept failing ({stuck.summary}); see the job's log")
            raise

    def _run(self, ticket: Ticket, attempts: Attempts) -> Result:
        """The lane's thread holds the lock, so that overdue work, which runs on, does not keep it."""
        with _running.write_lock() if attempts.starts else _running.read_lock():
            return self._in_time(partial(self._answer, ticket, attempts))

    def _answer(self, ticket: Ticket, attempts: Attempts) -> Result:
        ticket.save_attempts(attempts._replace(starts=attempts.starts + 1))
        try:
            writer = ResultWriter(self._library, model=self._model)
            return answer(ticket, writer, self._service.input_roots)
        except SERVICE_FAULTS:
            ticket.save_attempts(attempts)  # that was no crash
            raise

    def _fail(self, ticket: Ticket, reason: str) -> Result:
        """Whoever waits hears of the failure, even if storage will not take its record."""
        with suppress(StuckError):
            return self._retry(partial(ticket.fail, reason))
        return ticket.failure(reason)

    def _count_postponement(self, ticket: Ticket) -> int:
        """Returns the seconds for which the query is to wait."""
        with suppress(OverdueError, *SERVICE_FAULTS):
            starts, postponements = self._in_time(ticket.attempts)
            self._in_time(partial(ticket.save_attempts, Attempts(starts, postponements + 1)))
            return min(FIRST_DELAY_SECONDS * 2**postponements, LONGEST_DELAY_SECONDS)
        return LONGEST_DELAY_SECONDS

    def _give_back(self, delivery: Delivery, delay: int) -> None:
        with suppress(*SERVICE_FAULTS):  # its lease runs out anyway
            self._queue.give_back(delivery, delay)

    def _retry[Value](self, step: Callable[[], Value]) -> Value:
        return self._wait_out(partial(self._in_time, step), probe=self._probe)

    def _in_time[Value](self, step: Callable[[], Value]) -> Value:
        return within(self._service.deadline, step, probe=self._probe)

    def _probe(self) -> None:
        """Make a small request of each service that any query needs."""
        self._queue.check()
        probe_storage(self._service.out)
        if self._library:
            self._library.random(random.randrange(_SEEDS), 1)


def _log(announcement: Announcement, seconds: float) -> None:
    record = announcement.record
    outcome = record.output or ascii(record.error)
    logger.info(
        "%s %s %.2f s %r: %s", announcement.id, record.status, seconds, record.input, outcome
    )
