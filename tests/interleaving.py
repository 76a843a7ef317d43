"""Commands that stop before and after each write, so that a test decides their order and their end."""

import threading
from contextlib import ExitStack, contextmanager
from unittest import mock

from beam_jobs.qdrant.client import ClientStore
from beam_jobs.storage import files

_WRITES = [
    *((files, name) for name in ("write", "write_if_unchanged", "delete")),
    *((ClientStore, name) for name in ("upsert", "delete_scenes", "set_loaded")),
]


class _Killed(BaseException):
    pass


class Command(threading.Thread):
    """It runs only inside its own methods, and starts by running up to its first write."""

    def __init__(self, function, *arguments, **options):
        super().__init__(daemon=True)
        self._call = lambda: function(*arguments, **options)
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)
        self.is_over = self.is_killed = False
        self._fault = None
        self.start()
        self._wait()

    def run(self):
        try:
            self._call()
        except BaseException as fault:
            self._fault = fault
        self.is_over = True
        self._stopped.release()

    def advance(self, stops):
        while stops > 0 and not self.is_over:
            stops -= 1
            self._go.release()
            self._wait()
        return self

    def finish(self):
        return self.advance(float("inf"))

    def kill(self):
        """As with `kill -9`, it makes no further write, not even to clean up."""
        self.is_killed = True
        self.finish()

    def stop_here(self):
        if not self.is_killed:
            self._stopped.release()
            self._go.acquire()
        if self.is_killed:
            raise _Killed

    def _wait(self):
        assert self._stopped.acquire(timeout=120)
        if self._fault and not self.is_killed:
            raise self._fault


@contextmanager
def stops_at_writes():
    def stopping(write):
        def call(*arguments):
            stop = getattr(threading.current_thread(), "stop_here", lambda: None)
            stop()
            answer = write(*arguments)
            stop()
            return answer

        return call

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(files, "concurrently", lambda f, x: [*map(f, x)]))
        for owner, name in _WRITES:
            patches.enter_context(mock.patch.object(owner, name, stopping(getattr(owner, name))))
        yield
