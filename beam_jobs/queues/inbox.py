"""A folder as a queue.

A worker claims a file by moving it into a folder of its own under `.leased`, which it keeps locked.
The lock dies with the process, and then another worker takes the folder over.
"""

import os
import re
import shutil
import signal
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import filelock
from google.protobuf import json_format

from beam_jobs.queues.messages import MAX_INPUT_BYTES, parse_query
from beam_jobs.queues.queue import Delivery
from beam_jobs.storage import files
from schemas.json import to_json
from schemas.query_pb2 import Announcement, Query
from sr_engine.errors import ScenesrError, UsageError
from sr_engine.imaging.decode import decode
from sr_engine.limits import MAX_INPUT_PIXELS

_POLL_SECONDS = 0.05
# How long a file must have been left alone, if it reads as an image and if it does not.
_QUIET_WHOLE, _QUIET_BROKEN = 1.0, 15.0
_ARCHIVES = _DONE, _FAILED = "done", "failed"
_PUBLISHED = re.compile(r"\d{20}-[0-9a-f]{32}\.query")
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")

_locks: dict[str, filelock.BaseFileLock] = {}


@dataclass(frozen=True)
class Inbox:
    folder: Path

    @classmethod
    def at(cls, location: files.Location) -> "Inbox":
        if files.is_remote(str(location)):
            raise UsageError("an inbox is a local folder")
        return cls(Path(files.require_folder(location)))

    def check(self) -> None:
        (self.folder / ".leased").mkdir(parents=True, exist_ok=True)

    def take(self, stop: threading.Event) -> Delivery | None:
        for lease in sorted(self.folder.glob(".leased/*/")):
            if delivery := self._claim(lease, None):
                return delivery
        for path in self._waiting():
            with suppress(FileNotFoundError):  # another worker was quicker
                lease = self.folder / ".leased" / uuid.uuid4().hex
                if _is_complete(path) and (delivery := self._claim(lease, path)):
                    return delivery
        stop.wait(_POLL_SECONDS)
        return None

    @contextmanager
    def holding(self, delivery: Delivery) -> Iterator[None]:
        lock = _locks.pop(delivery.id)
        try:
            yield
        finally:
            _release(lock, self.folder / ".leased" / delivery.id)

    def announce(self, announcement: Announcement) -> None:
        mailbox = self.folder / ".results" / announcement.client
        if announcement.client and mailbox.is_dir():
            files.write(str(mailbox / announcement.id), to_json(announcement).encode())

    def acknowledge(self, delivery: Delivery, *, failed: bool) -> None:
        """A dropped file may be someone's only copy, so it is kept."""
        path = Path(delivery.receipt)
        if _PUBLISHED.fullmatch(path.name) and not failed:
            path.unlink(missing_ok=True)
            return
        archive = self.folder / (_FAILED if failed else _DONE)
        relative = path.relative_to(self.folder / ".leased" / delivery.id)
        kept = (
            archive / delivery.id / relative
            if (archive / relative).exists()
            else archive / relative
        )
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)

    def give_back(self, delivery: Delivery) -> None:
        """Letting go of the lock is enough."""

    def give_up(self, delivery: Delivery) -> None:
        self.acknowledge(delivery, failed=True)

    def send(self, query: Query) -> None:
        name = f"{time.time_ns():020d}-{uuid.uuid4().hex}.query"
        files.write(str(self.folder / name), query.SerializeToString())

    @contextmanager
    def listening(self, client: str) -> Iterator[Iterator[Announcement | None]]:
        mailbox = self.folder / ".results" / client

        def announcements() -> Iterator[Announcement | None]:
            while True:
                for path in (mailbox / name for name in files.names(str(mailbox))):
                    yield json_format.Parse(path.read_bytes(), Announcement())
                    path.unlink()
                time.sleep(_POLL_SECONDS / 2)
                yield None

        mailbox.mkdir(parents=True)
        try:
            yield announcements()
        finally:
            shutil.rmtree(mailbox, ignore_errors=True)

    def _waiting(self) -> Iterator[Path]:
        """Plain files only: a link could lead anywhere."""
        for parent, folders, names in os.walk(self.folder):
            skipped = _ARCHIVES if Path(parent) == self.folder else ()
            folders[:] = [
                name for name in folders if not name.startswith(".") and name not in skipped
            ]
            for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
                if path.is_file() and not path.is_symlink() and not path.name.endswith(_UNFINISHED):
                    yield path

    def _claim(self, lease: Path, path: Path | None) -> Delivery | None:
        lock = filelock.FileLock(lease.with_suffix(".lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return None
        with suppress(FileNotFoundError, PermissionError, StopIteration):
            if path:
                (place := lease / path.relative_to(self.folder)).parent.mkdir(parents=True)
                path.rename(place)
            held = next(found for found in lease.rglob("*") if not found.is_dir())
            name = {} if _PUBLISHED.fullmatch(held.name) else {"name": held.name}
            delivery = Delivery(lease.name, str(held), _read(held), name)
            _locks[lease.name] = lock
            return delivery
        _release(lock, lease)
        return None


def _release(lock: filelock.BaseFileLock, lease: Path) -> None:
    if all(found.is_dir() for found in lease.rglob("*")):  # unless the file is still in it
        shutil.rmtree(lease, ignore_errors=True)
        Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()


def _read(path: Path) -> bytes:
    """Nothing, if it is unreadable or too large; that fails as a query would."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read() if os.fstat(file.fileno()).st_size <= MAX_INPUT_BYTES else b""
    except OSError:
        return b""


def _is_complete(path: Path) -> bool:
    if _PUBLISHED.fullmatch(path.name):
        return True
    quiet = time.time() - path.stat().st_ctime
    if 0 <= quiet < _QUIET_WHOLE or _is_being_written(path):
        return False
    return not 0 <= quiet < _QUIET_BROKEN or _reads_whole(path, path.stat().st_ctime)


@lru_cache(maxsize=1024)
def _reads_whole(path: Path, _changed: float) -> bool:
    try:
        query = parse_query(_read(path), {})
        if not query.uri:
            decode(query.image, long_side=1, max_pixels=MAX_INPUT_PIXELS)
    except ScenesrError:
        return False
    return True


def _is_being_written(path: Path) -> bool:
    """Linux refuses a read lease on a file that anyone has open for writing."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with path.open("rb") as file:
            # Harmless, should a writer come just now.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
