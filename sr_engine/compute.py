"""How the engine uses the processor: compiled loops and one shared pool of threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

import cv2
import numba
import threadpoolctl

Function = TypeVar("Function", bound=Callable[..., object])
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # the cores that this process may use
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="engine")
# Every fast-math freedom but the promise that no value is infinite.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def compiled(function: Function) -> Function:
    """Compile with numba, once per machine, releasing the GIL so that threads share the cores."""
    options = {"nogil": True, "cache": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    return cast(Function, numba.njit(**options)(function))


def in_parallel(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`map` on the shared threads. `function` must not call this in turn."""
    return list(_POOL.map(function, items))


def limit_library_threads() -> None:
    """Stop OpenCV and BLAS from competing with the threads that call them."""
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1, user_api="blas")
