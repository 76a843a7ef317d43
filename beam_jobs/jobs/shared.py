"""One open library or store for all the threads of a worker process."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from beam_jobs.library.search import Library

_lock = threading.Lock()
_open: dict[Hashable, tuple[Any, ExitStack]] = {}
_users = Counter[Hashable]()


@contextmanager
def shared[Resource](
    key: Hashable, opener: Callable[[], AbstractContextManager[Resource]]
) -> Iterator[Resource]:
    """Open a resource for its first user, and close it after its last.

    Beam's own `Shared` never closes anything, so a library would keep its slot in the cache.
    """
    with _lock:
        if key not in _open:
            stack = ExitStack()
            _open[key] = stack.enter_context(opener()), stack
        _users[key] += 1
    try:
        yield _open[key][0]
    finally:
        with _lock:
            _users[key] -= 1
            if not _users[key]:
                del _users[key]
                _open.pop(key)[1].close()


def shared_library(index: str) -> AbstractContextManager[Library]:
    return shared(("library", index), lambda: Library(index))
