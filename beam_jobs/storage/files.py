"""Whole-file operations on local paths and on bucket URIs, which go through Beam's file systems."""

import glob
import os
import posixpath
import re
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from beam_jobs.storage.buckets import bucket
from sr_engine.errors import UsageError

Location = str | os.PathLike[str]

_drafts, _drafting = set[Path](), threading.RLock()


class Stat(NamedTuple):
    size: int
    modified: float


def is_remote(uri: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", uri) is not None


def absolute(location: Location) -> str:
    if not (uri := os.fspath(location)):
        raise UsageError("a path is empty")
    return uri.rstrip("/") if is_remote(uri) else os.path.abspath(Path(uri).expanduser())  # noqa: PTH100


def join(folder: str, *names: str) -> str:
    return posixpath.join(folder, *names)


def read(uri: str) -> bytes:
    if not is_remote(uri):
        return Path(uri).read_bytes()
    with bucket(uri) as system, system.open(uri, compression_type="uncompressed") as file:
        return file.read()


def write(uri: str, data: bytes) -> None:
    """Publish a file whole or not at all, creating its folder."""
    if is_remote(uri):  # an object appears only when its upload completes
        with bucket(uri) as system, system.create(uri, compression_type="uncompressed") as file:
            file.write(data)
        return
    path = Path(uri)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with _drafting:
            _drafts.add(draft)
            file = draft.open("wb")
        with file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def abandon_writes() -> None:
    """For a process about to exit at once: delete half-written files, and let no more begin."""
    _drafting.acquire()
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


def stat(uri: str) -> Stat | None:
    """A file's size and time, or `None` if there is certainly no such file."""
    if is_remote(uri):
        with bucket(uri) as system:
            found = system.metadata(uri) if system.exists(uri) else None
        return found and _remote_stat(found)
    try:
        local = Path(uri).stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stat(local.st_size, local.st_mtime)


def delete(uri: str) -> None:
    if not is_remote(uri):
        Path(uri).unlink(missing_ok=True)
    elif stat(uri):
        with bucket(uri) as system:
            system.delete([uri])


def walk(folder: str) -> Iterator[tuple[str, Stat | None]]:
    """The files at any depth, by relative path, leaving out hidden ones and broken links."""
    if not is_remote(folder):
        yield from _walk_local(folder)
        return
    with bucket(folder) as system:
        for found in system.match([glob.escape(folder) + "/**"])[0].metadata_list:
            path = found.path[len(folder) + 1 :]
            if "/." not in f"/{path}" and not path.endswith("/"):
                yield path, _remote_stat(found)


def names(folder: str) -> list[str]:
    """The published files directly in a folder, sorted; none if it is missing."""
    if is_remote(folder):
        return sorted(path for path, _ in walk(folder) if "/" not in path)
    found = os.listdir(folder) if Path(folder).is_dir() else []  # noqa: PTH208
    return sorted(name for name in found if not name.startswith("."))


def disk_usage(folder: str) -> int:
    """The bytes that a folder's files take, which for sparse files is less than their length."""
    if is_remote(folder):
        return sum(found.size for _, found in walk(folder) if found)
    found = (path.lstat() for path in Path(folder).rglob("*"))
    return sum(min(s.st_size, 512 * getattr(s, "st_blocks", s.st_size)) for s in found)


def is_deleted(uri: str) -> bool:
    """Whether a file is missing from a folder that is plainly there.

    An unplugged drive leaves a missing folder, an empty one or a broken link, and proves nothing.
    """
    try:
        if is_remote(uri):
            return stat(uri) is None
        return not os.path.lexists(uri) and stat(uri) is None and any(Path(uri).parent.iterdir())
    except OSError:
        return False


def require_folder(location: Location) -> str:
    """An absolute place to write into, checked before any work is done."""
    uri = absolute(location)
    if not is_remote(uri):
        nearest = next(path for path in (Path(uri), *Path(uri).parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise UsageError(f"{nearest} is not a folder that can be written to")
    return uri


def require_page_place(location: Location) -> None:
    """Check where an HTML page is to go. Any other name might be one of the user's photos."""
    uri = absolute(location)
    if not uri.lower().endswith((".html", ".htm")) or Path(uri).is_dir():
        raise UsageError(f"{location} should name an .html file")
    require_folder(posixpath.dirname(uri))


def _remote_stat(found: Any) -> Stat:
    """Listings give fractions of a second that single look-ups do not."""
    return Stat(found.size_in_bytes, int(found.last_updated_in_seconds))


def _walk_local(folder: str) -> Iterator[tuple[str, Stat | None]]:
    """A folder that cannot be listed is given as a path ending in a slash, with no `Stat`."""
    closed: list[OSError] = []
    visited = set()
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=closed.append):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            if os.path.isfile(path) and (found := stat(str(path))):  # noqa: PTH113
                yield path.relative_to(folder).as_posix(), found
    yield from ((Path(e.filename).relative_to(folder).as_posix() + "/", None) for e in closed)
