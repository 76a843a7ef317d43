"""One open `Library` for all the threads of a worker process."""

import threading
from collections import Counter

from beam_jobs.library.search import Library

_lock = threading.Lock()
_open: dict[str, Library] = {}
_users = Counter[str]()


def acquire(index: str) -> Library:
    with _lock:
        if index not in _open:
            _open[index] = Library(index)
        _users[index] += 1
        return _open[index]


def release(index: str) -> None:
    """Closing with the last user frees the cache slot, which Beam's own `Shared` would not."""
    with _lock:
        _users[index] -= 1
        if not _users[index]:
            _open.pop(index).close()
