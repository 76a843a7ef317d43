"""How workers report progress to the process that launched their job, and hear that it is stopping.

Beam's metrics and outputs arrive only when a job ends, and its local runner cannot be cancelled.
Workers that are threads of the launching process can report progress and wind down at once.
Faults do not depend on this: see `faults`.
"""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from fasteners import ReaderWriterLock  # type: ignore[import-untyped]

from beam_jobs.jobs import faults


class Watcher(Protocol):
    """Follows a job's progress. It is called from worker threads."""

    def expect(self, count: int) -> None: ...

    def advance(self) -> None: ...


@dataclass
class _Job:
    """What the threads of one job share with its launcher."""

    watcher: Watcher | None = None
    receive: Callable[[Any], None] | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    steps: ReaderWriterLock = field(default_factory=ReaderWriterLock)
    """Each step shares this lock while it runs."""
    fault: Exception | None = None

    def fail(self, fault: Exception) -> None:
        """Have every later step raise the fault too, and wait for those that are running."""
        self.fault = self.fault or fault
        self.stop.set()
        if not self.steps.is_reader():  # else this is a step within a step, and the outer one waits
            with self.steps.write_lock():
                pass


_jobs: dict[str, _Job] = {}


@dataclass(frozen=True)
class Launcher:
    """A handle that survives pickling. In any other process, it leaves everything to Beam."""

    key: str = ""

    def expect(self, count: int) -> None:
        if watcher := self._job().watcher:
            watcher.expect(count)

    def advance(self) -> None:
        if watcher := self._job().watcher:
            watcher.advance()

    def stopping(self) -> threading.Event:
        """Set when the job should wind down."""
        return self._job().stop

    def deliver(self, output: object) -> bool:
        """Hand an output to the launcher, and say whether that worked. It does only in its process."""
        if receive := self._job().receive:
            receive(output)
        return receive is not None

    def is_in_launching_process(self) -> bool:
        return self.key in _jobs

    def attempt[Output](
        self, step: Callable[..., Iterable[Output]], *arguments: object
    ) -> Iterator[Output]:
        """Run a step under `reporting_faults`, unless the job has failed or been stopped."""

        def run() -> Iterator[Output]:
            yield from step(*arguments)

        job, outputs = self._job(), run()
        with suppress(StopIteration):
            while True:
                # The lock is not held across the `yield`, during which Beam runs the next steps.
                with _reporting_faults(job):
                    if job.fault:  # a runner that retries must not find the step done
                        raise job.fault
                    if job.stop.is_set():
                        return
                    output = next(outputs)
                yield output

    def reporting_faults(self) -> AbstractContextManager[None]:
        """A fault that users can mend ends the job, and `runner` raises it again to the caller."""
        return _reporting_faults(self._job())

    def _job(self) -> _Job:
        return _jobs.get(self.key) or _Job()


@contextmanager
def _reporting_faults(job: _Job) -> Iterator[None]:
    try:
        with job.steps.read_lock():
            yield
    except faults.MENDABLE as fault:
        faults.label(fault)
        job.fail(fault)  # or Beam would close the other threads' stores while they use them
        raise


@contextmanager
def launching(
    watcher: Watcher | None,
    receive: Callable[[Any], None] = lambda _: None,
    stop: threading.Event | None = None,
) -> Iterator[Launcher]:
    """A launcher for one job. `receive` is given the job's outputs, and `stop` winds it down."""
    key = uuid.uuid4().hex
    job = _jobs[key] = _Job(watcher, receive, stop or threading.Event())
    try:
        yield Launcher(key)
    except BaseException:
        # Beam's threads may outlive the job, and have to find that it has been stopped.
        job.stop.set()
        _jobs[key] = _Job(receive=lambda _: None, stop=job.stop)
        raise
    del _jobs[key]
