"""Google Cloud Storage, through its own client."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

import google.auth
from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError, PreconditionFailed
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption
from google.cloud.storage.retry import DEFAULT_RETRY

from beam_jobs.storage.backend import Stat, Versioned, split_bucket
from beam_jobs.storage.buckets import CONNECT_SECONDS, download, http_error
from sr_engine.errors import ScenesrError

_ANSWER_SECONDS, _RETRY_SECONDS = 60, 20
_CALL_OPTIONS = {
    "timeout": (CONNECT_SECONDS, _ANSWER_SECONDS),
    "retry": DEFAULT_RETRY.with_timeout(_RETRY_SECONDS),
}
_NO_OBJECT = 0  # the generation that stands for "does not exist yet"


class Gcs:
    def __init__(self) -> None:
        try:
            # The client takes no credentials to an emulator.
            is_emulated = os.environ.get("STORAGE_EMULATOR_HOST")
            credentials = None if is_emulated else google.auth.default(storage.Client.SCOPE)[0]
        except DefaultCredentialsError:
            raise ScenesrError(
                "no Google Cloud credentials were found; run `gcloud auth application-default "
                "login`, or set GOOGLE_APPLICATION_CREDENTIALS"
            ) from None
        self._client = storage.Client(project=None, credentials=credentials)

    def open(self, uri: str) -> BinaryIO:
        with _errors(uri):
            return download(lambda file: self._blob(uri).download_to_file(file, **_CALL_OPTIONS))

    def read(self, uri: str) -> Versioned:
        blob = self._blob(uri)
        with _errors(uri):
            return Versioned(blob.download_as_bytes(**_CALL_OPTIONS), str(blob.generation))

    def write(self, uri: str, data: bytes) -> None:
        with _errors(uri):
            self._upload(uri, data, None)

    def write_if(self, uri: str, data: bytes, tag: str | None) -> bool:
        with _errors(uri), suppress(PreconditionFailed):
            self._upload(uri, data, int(tag or _NO_OBJECT))
            return True
        return False

    def stat(self, uri: str) -> Stat | None:
        bucket, name = split_bucket(uri)
        with _errors(uri):
            blob = self._client.bucket(bucket).get_blob(name, **_CALL_OPTIONS) if name else None
        return blob and _stat_of(blob)

    def delete(self, uri: str) -> None:
        with suppress(FileNotFoundError), _errors(uri):
            self._blob(uri).delete(**_CALL_OPTIONS)

    def children(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        bucket, prefix = split_bucket(f"{folder}/")
        with _errors(folder):
            for page in self._client.list_blobs(
                bucket, prefix=prefix, delimiter="/", **_CALL_OPTIONS
            ).pages:
                yield from ((blob.name.removeprefix(prefix), _stat_of(blob)) for blob in page)
                yield from ((name.removeprefix(prefix), None) for name in page.prefixes)

    def _blob(self, uri: str) -> Any:
        bucket, name = split_bucket(uri)
        return self._client.bucket(bucket).blob(name)

    def _upload(self, uri: str, data: bytes, generation: int | None) -> None:
        self._blob(uri).upload_from_string(
            data, "application/octet-stream", if_generation_match=generation, **_CALL_OPTIONS
        )


def _stat_of(blob: Any) -> Stat:
    return Stat(blob.size, int(blob.updated.timestamp()))


@contextmanager
def _errors(uri: str) -> Iterator[None]:
    try:
        yield
    except GoogleAPICallError as error:
        raise http_error(error.code, None, uri) from error
    except (GoogleAPIError, GoogleAuthError, DataCorruption) as error:
        raise OSError(errno.EIO, type(error).__name__, uri) from error
