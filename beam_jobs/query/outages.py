"""Waiting out an outage, and telling one from a fault that only one query meets."""

import contextvars
import errno
import itertools
import logging
import threading
import uuid
from collections.abc import Callable
from concurrent import futures

import tenacity

from beam_jobs.qdrant.store import stop_waiting
from beam_jobs.storage import files
from sr_engine.errors import ScenesrError

SERVICE_FAULTS = (ScenesrError, OSError)
REFUSED_PATH_ERRORS = {
    errno.EACCES,
    errno.EPERM,
    errno.EEXIST,
    errno.EINVAL,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
}
"""Storage gives these when it is working and will not take a path. A bucket's 403 is `EACCES`."""

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 15
_TRIES_BEFORE_PROBING = 4
_GRACE_SECONDS = 60

logger = logging.getLogger(__name__)


class StoppedError(Exception):
    """The job was asked to stop while it waited for an outage to end."""


class StuckError(Exception):
    """A step keeps failing although the job's services work, so waiting would help no other query."""

    def __init__(self, fault: Exception) -> None:
        super().__init__(str(fault))
        self.is_refusal = isinstance(fault, OSError) and fault.errno in REFUSED_PATH_ERRORS
        self.summary = getattr(fault, "strerror", None) or type(fault).__name__
        """For a record, which gets passed on, so without the fault's paths and addresses."""


class OverdueError(StuckError):
    """A step has not ended by its deadline, although the job's services work."""

    def __init__(self, seconds: float) -> None:
        super().__init__(TimeoutError(f"it was not done within {seconds:g} s"))


def within[Value](seconds: float, step: Callable[[], Value], *, probe: Callable[[], None]) -> Value:
    """Run a step, or raise `OverdueError` and leave it behind, since a thread cannot be ended.

    A step is not overdue while `probe` fails or hangs, and has a while to finish after that.
    """
    outcome, limit = futures.Future[Value](), min(seconds, threading.TIMEOUT_MAX)

    def run() -> None:
        try:
            outcome.set_result(step())
        except BaseException as error:
            outcome.set_exception(error)

    # An executor's thread would keep the process from exiting.
    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    while not futures.wait([outcome], limit).done:
        if _works(probe) and not futures.wait([outcome], min(limit, _GRACE_SECONDS)).done:
            raise OverdueError(seconds)
    return outcome.result()


def retry_until_stopped[Value](
    step: Callable[[], Value],
    stop: threading.Event,
    on_retry: Callable[[], None],
    *,
    probe: Callable[[], None] | None = None,
) -> Value:
    """Run a step until it works, or raise `StoppedError` once `stop` is set.

    `probe` makes a small request of each service that the job needs. After the first few tries it
    is run before each one, and a step that fails just after the probe has worked raises `StuckError`.
    """

    def try_once(number: int) -> Value:
        services_work = number > _TRIES_BEFORE_PROBING and probe is not None and _works(probe)
        try:
            return step()
        except SERVICE_FAULTS as fault:
            if services_work:
                raise StuckError(fault) from fault
            raise

    def log_retry(state: tenacity.RetryCallState) -> None:
        on_retry()
        fault = state.outcome and state.outcome.exception()
        logger.warning("Trying again in %.1f s: %s", state.upcoming_sleep, fault)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(SERVICE_FAULTS),
        wait=tenacity.wait_exponential(_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)
        + tenacity.wait_random(0, _FIRST_WAIT_SECONDS),
        stop=tenacity.stop_when_event_set(stop),
        sleep=tenacity.sleep_using_event(stop),
        before_sleep=log_retry,
    )
    numbers, context = itertools.count(1), contextvars.copy_context()
    context.run(stop_waiting.set, stop)
    try:
        return retrying(lambda: context.run(try_once, next(numbers)))
    except tenacity.RetryError:
        raise StoppedError from None


def probe_storage(out: str) -> None:
    """Do in `out` all that a query does there, with a file of its own, or raise what storage does."""
    uri = files.join(out, f".{uuid.uuid4().hex}.probe")
    files.stat(uri)  # S3 refuses this for a missing object unless the bucket may be listed
    files.write(uri, b"")
    try:
        files.read(uri)
    finally:
        files.delete(uri)


def _works(probe: Callable[[], None]) -> bool:
    try:
        probe()
    except SERVICE_FAULTS:
        return False
    return True
