"""What `files` asks of a place that stores files: a disk, S3 or Google Cloud Storage."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, Protocol


class Stat(NamedTuple):
    size: int
    modified: float


class Versioned(NamedTuple):
    """A file's content, and a tag that changes whenever it does. Both are `None` if it is missing."""

    data: bytes | None
    tag: str | None


class Backend(Protocol):
    """Every fault is an `OSError`, or a `ScenesrError` if credentials are missing."""

    def open(self, uri: str) -> BinaryIO: ...

    def read(self, uri: str) -> Versioned:
        """Raises `FileNotFoundError` if there is no such file."""

    def write(self, uri: str, data: bytes) -> None: ...

    def write_if(self, uri: str, data: bytes, tag: str | None) -> bool: ...

    def stat(self, uri: str) -> Stat | None: ...

    def delete(self, uri: str) -> None: ...

    def children(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        """The names directly in a folder. Those of folders end in a slash.

        A file comes with its `Stat` only where the listing gives that for free.
        """


def split_bucket(uri: str) -> tuple[str, str]:
    """The bucket's name and the object's, which is empty for the bucket's root."""
    bucket, _, name = uri.partition("://")[2].partition("/")
    return bucket, name
