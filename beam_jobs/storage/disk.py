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
_drafts, _drafting = set[Path](), threading.RLock()


class Disk:
    def open(self, uri: str) -> BinaryIO:
        return Path(uri).open("rb")

    def read(self, uri: str) -> Versioned:
        data = Path(uri).read_bytes()
        return Versioned(data, hashlib.sha256(data).hexdigest())

    def write(self, uri: str, data: bytes) -> None:
        path = Path(uri)
        _clear_drafts_once(path.parent)
        while not _publish(path, data):
            pass

    def write_if(self, uri: str, data: bytes, tag: str | None) -> bool:
        path = Path(uri)
        with filelock.FileLock(path.with_name(f".{path.name}.lock")):
            if (self.read(uri).tag if path.exists() else None) != tag:
                return False
            self.write(uri, data)
            return True

    def stat(self, uri: str) -> Stat | None:
        try:
            found = Path(uri).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return None if stat.S_ISDIR(found.st_mode) else Stat(found.st_size, found.st_mtime)

    def delete(self, uri: str) -> None:
        Path(uri).unlink(missing_ok=True)

    def children(self, folder: str) -> Iterator[tuple[str, Stat | None]]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(OSError):  # a link that leads in a circle
                    yield entry.name + "/" * entry.is_dir(), None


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


@lru_cache(maxsize=4096)
def _clear_drafts_once(folder: Path) -> None:
    with suppress(PermissionError):  # another user's, in a shared folder
        clear_drafts(folder)


def _publish(path: Path, data: bytes) -> bool:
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
