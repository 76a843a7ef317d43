"""The line from workers back to the process that launched their job.

Beam's metrics arrive only when a job ends, and its faults as the text of a traceback. Workers that
are threads of the launching process can do better.
"""

import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from sr_engine.errors import ScenesrError

Output = TypeVar("Output")


class Watcher(Protocol):
    """Follows a job's progress. It is called from worker threads."""

    def expect(self, count: int) -> None: ...

    def advance(self) -> None: ...


@dataclass
class _Home:
    watcher: Watcher | None
    receive: Callable[[Any], None]
    stop: threading.Event
    fault: BaseException | None = None


_homes: dict[str, _Home] = {}


@dataclass(frozen=True)
class Launcher:
    """A handle that survives pickling. In any other process, it leaves everything to Beam."""

    key: str = ""

    def expect(self, count: int) -> None:
        if (home := _homes.get(self.key)) and home.watcher:
            home.watcher.expect(count)

    def advance(self) -> None:
        if (home := _homes.get(self.key)) and home.watcher:
            home.watcher.advance()

    def stopping(self) -> threading.Event:
        """Set when an endless job should wind down."""
        return home.stop if (home := _homes.get(self.key)) else threading.Event()

    def deliver(self, output: object) -> bool:
        if home := _homes.get(self.key):
            home.receive(output)
        return home is not None

    def is_near(self) -> bool:
        """Whether this worker is a thread of the launching process."""
        return self.key in _homes

    def attempt(
        self, step: Callable[..., Iterable[Output]], *arguments: object
    ) -> Iterator[Output]:
        """Run a step. After a fault that users can mend, the job's other steps do nothing."""
        home = _homes.get(self.key)
        if not (home and home.fault):
            with self.reporting_faults():
                yield from step(*arguments)

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        """Hand a fault that users can mend to the launcher, if it is in this process."""
        try:
            yield
        except (ScenesrError, OSError) as error:
            if not (home := _homes.get(self.key)):
                raise
            home.fault = home.fault or error


@contextmanager
def launching(
    watcher: Watcher | None,
    receive: Callable[[Any], None] = lambda _: None,
    stop: threading.Event | None = None,
) -> Iterator[Launcher]:
    """Raises, on leaving, the fault that stopped the job."""
    key = uuid.uuid4().hex
    home = _homes[key] = _Home(watcher, receive, stop or threading.Event())
    try:
        yield Launcher(key)
    except KeyboardInterrupt as interrupt:
        home.fault = interrupt  # and it stays registered, so that the threads wind down
        raise
    finally:
        if not isinstance(home.fault, KeyboardInterrupt):
            del _homes[key]
    if home.fault:
        raise home.fault
