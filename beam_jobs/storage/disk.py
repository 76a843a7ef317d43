"""Files on a local or network disk. Each is written as a hidden draft, and then renamed."""

import hashlib
import os
import re
import stat
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import filelock

from beam_jobs.storage.backend import Stat, Versioned

_DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")
_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f])")
_FIRST_SURROGATE = 0xDC00  # Python holds a byte that is not UTF-8 as this plus the byte
_FOLDERS_REMEMBERED = 4096
_drafts, _drafting = set[Path](), threading.RLock()


class Disk:
    def open(self, uri: str) -> BinaryIO:
        return local_path(uri).open("rb")

    def read(self, uri: str) -> Versioned:
        data = local_path(uri).read_bytes()
        return Versioned(data, hashlib.sha256(data).hexdigest())

    def write(self, uri: str, data: bytes) -> None:
        path = local_path(uri)
        _clear_drafts_once(path.parent)
        while not _write_through_draft(path, data):
            pass

    def write_if(self, uri: str, data: bytes, tag: str | None) -> bool:
        path = local_path(uri)
        with filelock.FileLock(path.with_name(f".{path.name}.lock")):
            if (self.read(uri).tag if self.stat(uri) else None) != tag:
                return False
            self.write(uri, data)
            return True

    def stat(self, uri: str) -> Stat | None:
        try:
            found = local_path(uri).stat()
        except FileNotFoundError, NotADirectoryError:
            return None
        return None if stat.S_ISDIR(found.st_mode) else Stat(found.st_size, found.st_mtime)

    def delete(self, uri: str) -> None:
        local_path(uri).unlink(missing_ok=True)

    def children(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(local_path(folder)) as entries,
        ):
            for entry in entries:
                with suppress(OSError):  # a link that leads in a circle
                    yield as_text(entry.name) + "/" * entry.is_dir(), None


def as_text(name: str) -> str:
    """A name that can be stored and printed, with escapes for any bytes that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def local_path(uri: str) -> Path:
    """The inverse of `as_text`. A name that really holds such an escape stands for itself."""
    if not _ESCAPE.search(uri):
        return Path(uri)
    path = Path()
    for part in Path(uri).parts:
        raw = _ESCAPE.sub(lambda byte: chr(_FIRST_SURROGATE + int(byte[1], 16)), part)
        path /= raw if as_text(raw) == part and not os.path.lexists(path / part) else part
    return path


def clear_drafts(folder: Path) -> None:
    """Delete what killed processes left half-written. A writer that is alive starts again."""
    for name, _ in Disk().children(str(folder)):
        if _DRAFT_NAME.fullmatch(name) and folder / name not in _drafts:
            (folder / name).unlink(missing_ok=True)


def abandon_writes() -> None:
    """For a process about to exit at once: delete half-written files, and let no more begin."""
    _drafting.acquire()
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


@lru_cache(maxsize=_FOLDERS_REMEMBERED)
def _clear_drafts_once(folder: Path) -> None:
    with suppress(PermissionError):  # another user's, in a shared folder
        clear_drafts(folder)


def _write_through_draft(path: Path, data: bytes) -> bool:
    """False if another process cleared the draft away before it was renamed."""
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
        with suppress(FileNotFoundError):
            draft.replace(path)
            return True
        return False
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)
