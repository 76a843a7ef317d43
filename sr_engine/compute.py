"""How the engine uses the processor: compiled loops and one shared pool of threads."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import pairwise, starmap
from typing import Any, cast

import cv2
import numba
import threadpoolctl
from numba import uint64
from numba.core import event

from sr_engine.arrays import Ints
from sr_engine.threads import thread_pool

CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # the cores that this process may use
_BANDS = 2
_POOL_NAME = "engine"
_busy_threads: set[int] = set()
# Every fast-math freedom but the promise that no value is infinite.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def compiled[Function: Callable[..., object]](function: Function) -> Function:
    """Compile with numba, once per machine, releasing the GIL so that threads share the cores."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # raised when neither the package nor the home folder is writable
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """As `compiled`, for a part of an inner loop, where a call would cost more than its work.

    It counts no references to its arrays, so it cannot make or return any.
    """
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    is_given = False

    def on_start(self, _: object) -> None:
        if not self.is_given:
            self.is_given = True
            logging.getLogger(__name__).info(
                "Compiling for this machine. Only the first use waits for that."
            )

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def free_cores() -> int:
    """How many cores this thread may ask for. One of the shared threads has only its own."""
    return 1 if threading.current_thread().name.startswith(_POOL_NAME) else CORES


def in_parallel[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterable[Item]
) -> list[Outcome]:
    """`map` on the shared threads. Of nested calls, the outermost with several items spreads its work."""
    items = list(items)
    is_spread = len(items) > 1 and free_cores() > 1
    return list(
        thread_pool(_POOL_NAME, CORES).map(function, items) if is_spread else map(function, items)
    )


def in_bands[Outcome](function: Callable[[range], Outcome], rows: int) -> list[Outcome]:
    """Work on bands of rows in parallel. They are the same on any machine, and so are results."""
    cuts = (rows * band // _BANDS for band in range(_BANDS + 1))
    return in_parallel(function, starmap(range, pairwise(cuts)))


@contextmanager
def occupying_a_core() -> Iterator[None]:
    """Count this thread as busy with a photo, for `has_spare_core`."""
    _busy_threads.add(thread := threading.get_ident())
    try:
        yield
    finally:
        _busy_threads.discard(thread)


def has_spare_core() -> bool:
    """Whether each photo in hand could have a second core, as it cannot in a batch."""
    return max(len(_busy_threads), 1) * 2 <= free_cores()


def in_background[Outcome](function: Callable[[], Outcome]) -> Future[Outcome]:
    """Start work on a shared thread. Only a thread that is not one of those may wait for it."""
    return thread_pool(_POOL_NAME, CORES).submit(function)


@inlined
def random_below(limit: int, state: Ints) -> int:
    """The next number of Knuth's linear congruential generator. `state` is one int64, at first a seed.

    Compiled searches use it because NumPy's generators cost more there than trying a candidate.
    """
    state[0] = uint64(state[0]) * uint64(6364136223846793005) + uint64(1442695040888963407)
    return (state[0] >> 32 & 0xFFFFFFFF) * limit >> 32  # the high bits are the random ones


def limit_library_threads() -> None:
    """Stop OpenCV and BLAS from competing with the threads that call them."""
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1, user_api="blas")
