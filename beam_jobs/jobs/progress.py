"""Live progress. Beam's metrics arrive only when a job ends, so local workers report in-process."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol


class Watcher(Protocol):
    """Called from worker threads."""

    def expect(self, count: int) -> None: ...

    def advance(self) -> None: ...


_watchers: dict[str, Watcher] = {}


@dataclass(frozen=True)
class Progress:
    """A handle that survives pickling. In any other process it does nothing."""

    key: str = ""

    def expect(self, count: int) -> None:
        if watcher := _watchers.get(self.key):
            watcher.expect(count)

    def advance(self) -> None:
        if watcher := _watchers.get(self.key):
            watcher.advance()


@contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[Progress]:
    key = uuid.uuid4().hex
    if watcher:
        _watchers[key] = watcher
    try:
        yield Progress(key)
    finally:
        _watchers.pop(key, None)
