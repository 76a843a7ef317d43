"""How the engine uses the processor: compiled loops and one shared pool of threads."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, cast

import cv2
import numba
import threadpoolctl
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # the cores that this process may use
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="engine")
# Every fast-math freedom but the promise that no value is infinite.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def compiled(function: Function) -> Function:
    """Compile with numba, once per machine, releasing the GIL so that threads share the cores."""
    dispatcher = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # raised when neither the package nor the home folder is writable
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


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


def in_parallel(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`map` on the shared threads. `function` must not call this in turn."""
    return list(_POOL.map(function, items))


def limit_library_threads() -> None:
    """Stop OpenCV and BLAS from competing with the threads that call them."""
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1, user_api="blas")
