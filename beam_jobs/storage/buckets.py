"""Choosing a bucket's client, and what the clients have in common."""

import errno
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from http.client import responses
from typing import Any, BinaryIO

from beam_jobs.storage.backend import Backend
from sr_engine.errors import UsageError

CONNECTIONS = 16
CONNECT_SECONDS = 5
_EXTRAS = {"gs": "gcp", "s3": "aws"}
_ERROR_NUMBERS: dict[int, int] = {
    HTTPStatus.UNAUTHORIZED: errno.EACCES,
    HTTPStatus.FORBIDDEN: errno.EACCES,
    HTTPStatus.NOT_FOUND: errno.ENOENT,
}

command_line_flags: dict[str, Any] = {}
"""Beam's flags, such as `s3_endpoint_url`, as this process's command line gave them."""
_connecting = threading.Lock()


def job_flags() -> dict[str, Any]:
    """The job's Beam flags. A remote worker has them from Beam, and the launcher from its command line."""
    # Beam is slow to import, and a process that has not imported it is no worker.
    providers = sys.modules.get("apache_beam.options.value_provider")
    return (providers and providers.RuntimeValueProvider.runtime_options) or command_line_flags


def bucket_client(uri: str) -> Backend:
    """One client for all the threads of a process."""
    scheme = uri.partition(":")[0]
    if scheme not in _EXTRAS:
        raise UsageError(f"{uri} is not a path, nor a gs:// or s3:// location")
    try:
        with _connecting:
            return connect(scheme)
    except ImportError:
        raise UsageError(f"{scheme}:// needs scenesr's `{_EXTRAS[scheme]}` extra") from None


@cache
def connect(scheme: str) -> Backend:
    if scheme == "s3":
        from beam_jobs.storage.s3 import S3

        return S3()
    from beam_jobs.storage.gcs import Gcs

    return Gcs()


def http_error(status: int, reason: str | None, uri: str) -> OSError:
    """The error that a disk would give, such as `FileNotFoundError` for a 404."""
    reason = reason or responses.get(status, "no answer")
    return OSError(_ERROR_NUMBERS.get(status, errno.EIO), reason, uri)


def download(fill: Callable[[BinaryIO], None]) -> BinaryIO:
    """A temporary copy of an object, which may be too large for memory."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    fill(file)
    file.seek(0)
    return file
