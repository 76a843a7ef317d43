"""Whole-file operations, alike for local paths and for s3:// and gs:// locations."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from beam_jobs.storage import disk
from beam_jobs.storage.backend import Backend, Stat, Versioned, split_bucket
from beam_jobs.storage.buckets import CONNECTIONS, bucket_client
from sr_engine.errors import UsageError
from sr_engine.threads import thread_pool

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]

_BLOCK_BYTES = 512


def is_remote(uri: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", uri) is not None


def absolute(location: Location) -> str:
    """The form that every location has inside scenesr: text, with forward slashes on any system."""
    if not (uri := os.fspath(location)):
        raise UsageError("a path is empty")
    if is_remote(uri):
        if not split_bucket(uri)[0]:  # as when a shell's variable is not set
            raise UsageError(f"{uri} is not a path, and names no bucket")
        return disk.as_text(uri.rstrip("/"))
    native = os.path.abspath(os.path.expanduser(uri))  # noqa: PTH100, PTH111 - these follow no links
    return disk.as_text(native.replace(os.sep, "/"))


def each_of(given: Locations) -> list[Location]:
    """A lone path counts as a list of one, and not as a list of its characters."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def local_path(uri: str) -> Path:
    """For handing a location on a disk to the system or to a library."""
    return disk.local_path(uri)


def split(uri: str) -> tuple[str, str]:
    """The folder and the name. The root of a Windows drive keeps its slash, as "/" does."""
    drive, path = ("", uri) if is_remote(uri) else os.path.splitdrive(uri)
    folder, name = posixpath.split(path)
    return drive + folder, name


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names)


def open_file(uri: str) -> BinaryIO:
    return _backend(uri).open(uri)


def read(uri: str) -> bytes:
    if is_remote(uri):
        return bucket_client(uri).read(uri).data or b""
    return local_path(uri).read_bytes()  # the backend would also hash it, for its tag


def read_versioned(uri: str) -> Versioned:
    """A file that may be missing, with the tag that `write_if_unchanged` takes."""
    try:
        return _backend(uri).read(uri)
    except FileNotFoundError, NotADirectoryError:
        return Versioned(None, None)


def write(uri: str, data: bytes) -> None:
    """Publish a file whole or not at all, creating its folder."""
    _backend(uri).write(uri, data)


def write_if_unchanged(uri: str, data: bytes, tag: str | None) -> bool:
    """Compare and swap: write only if the file still has this tag, or for `None`, is missing."""
    return _backend(uri).write_if(uri, data, tag)


def stat(uri: str) -> Stat | None:
    """A file's size and time, or `None` if there is certainly no such file."""
    return _backend(uri).stat(uri)


def delete(uri: str) -> None:
    _backend(uri).delete(uri)


def clear_drafts(folder: str) -> None:
    """Delete the half-written files of killed processes. Buckets have none."""
    if not is_remote(folder):
        disk.clear_drafts(local_path(folder))


def children(folder: str) -> Iterator[tuple[str, Stat | None]]:
    """What is directly in a folder and not hidden; nothing if it is missing.

    The names of folders end in a slash. Only buckets give a file's `Stat` here.
    """
    found = _backend(folder).children(folder)
    return ((name, stat) for name, stat in found if name and not name.startswith((".", "/")))


def names(folder: str) -> list[str]:
    """The files directly in a folder, sorted."""
    return sorted(name for name, _ in children(folder) if not name.endswith("/"))


def stats(folder: str) -> dict[str, Stat]:
    """The files directly in a folder, by name."""
    listed = ((name, found) for name, found in children(folder) if not name.endswith("/"))
    return {name: found for name, known in listed if (found := known or stat(join(folder, name)))}


def concurrently[Item, Answer](
    request: Callable[[Item], Answer], items: Iterable[Item]
) -> list[Answer]:
    """`map` with many requests in flight. `request` must not call this in turn."""
    return list(thread_pool("storage", CONNECTIONS).map(request, items))


def disk_usage(folder: Path) -> int:
    """The bytes that a folder's files take, which for sparse files is less than their length."""
    found = (path.lstat() for path in folder.rglob("*"))
    return sum(min(s.st_size, _BLOCK_BYTES * getattr(s, "st_blocks", s.st_size)) for s in found)


def is_deleted(uri: str) -> bool:
    """Whether a file is missing from a folder that is plainly there.

    An unplugged drive leaves a missing folder, an empty one or a broken link, and proves nothing.
    """
    try:
        if is_remote(uri):
            return stat(uri) is None
        if os.path.lexists(path := local_path(uri)):
            return False
        with os.scandir(path.parent) as neighbours:
            return stat(uri) is None and any(neighbours)
    except OSError:
        return False


def require_folder(location: Location) -> str:
    """An absolute place to write into, checked before any work is done."""
    uri = absolute(location)
    if not is_remote(uri):
        path = local_path(uri)
        nearest = next((one for one in (path, *path.parents) if one.exists()), Path(path.anchor))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise UsageError(f"{nearest} is not a folder that can be written to")
    return uri


def _backend(uri: str) -> Backend:
    return bucket_client(uri) if is_remote(uri) else disk.Disk()
