"""A folder as a queue.

A worker claims a file by moving it into a folder of its own under `.leased`, which it keeps locked.
The lock dies with the process, and then another worker takes the folder over.
"""

import logging
import os
import re
import shutil
import signal
import stat
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import filelock

from beam_jobs.queues.messages import (
    MAX_INPUT_BYTES,
    MAX_INPUT_MEGABYTES,
    parse_announcement,
    parse_query,
)
from beam_jobs.queues.queue import Delivery
from beam_jobs.storage import files
from beam_jobs.storage.passing_over import is_housekeeping, is_thumbnail
from beam_jobs.storage.photos import one_photo
from schemas.json import to_json
from schemas.query_pb2 import Announcement, Query
from sr_engine.errors import ImageError, ScenesrError, UsageError
from sr_engine.imaging.decode import decode
from sr_engine.limits import MAX_INPUT_PIXELS

_POLL_SECONDS = 0.05
# The seconds for which a file must have been left alone, if it reads as an image and if it does not.
_QUIET_WHOLE, _QUIET_BROKEN = 1.0, 15.0
_ARCHIVES = _DONE, _FAILED = "done", "failed"
_PUBLISHED = re.compile(r"\d{20}-[0-9a-f]{32}\.query")
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")
_DESKTOP_NOTES = ("thumbs.db", "desktop.ini")
_FILES_REMEMBERED = 1024
# A file that was swapped for a link or a pipe is not followed or waited for, on systems with either.
_READ_FLAGS = os.O_RDONLY | sum(
    getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY")
)

logger = logging.getLogger(__name__)

_locks: dict[str, filelock.BaseFileLock] = {}
"""By a delivery's id, from `take` until `holding`."""


@dataclass(frozen=True)
class Inbox:
    folder: Path

    @classmethod
    def at(cls, location: files.Location) -> Inbox:
        if files.is_remote(str(location)):
            raise UsageError("an inbox is a local folder")
        return cls(files.local_path(files.require_folder(location)))

    def check(self) -> None:
        self._leases.mkdir(parents=True, exist_ok=True)

    def has_been_served(self) -> bool:
        return self._leases.is_dir()

    def watches(self, path: Path) -> bool:
        """Whether files at or below `path` would be taken, wherever links lead."""
        real, folder = Path(os.path.realpath(path)), os.path.realpath(self.folder)
        return real.is_relative_to(folder) and not any(
            part.startswith(".") for part in real.relative_to(folder).parts
        )

    def take(self, stop: threading.Event) -> Delivery | None:
        # A process that died as it began a lease leaves only its lock, which is cleared here too.
        for lease in sorted({found.with_suffix("") for found in self._leases.glob("*")}):
            with _skipping_on_error(lease):
                is_postponed = lease.is_dir() and lease.stat().st_mtime > time.time()
                if not is_postponed and (delivery := self._claim(lease, None)):
                    return delivery
        for path in self._waiting():
            with _skipping_on_error(path):
                lease = self._leases / uuid.uuid4().hex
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
            _release(lock, self._leases / delivery.id)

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
        archive = _FAILED if failed else _DONE
        relative = path.relative_to(self._leases / delivery.id)
        # An earlier file may have the name, or that of a folder on the way, or even the archive's.
        places = [
            self.folder / archive / relative,
            self.folder / archive / delivery.id / relative,
            self.folder / f".{archive}" / delivery.id / relative,
        ]
        with filelock.FileLock(self.folder / ".archive.lock"):
            shutil.move(path, next(filter(_make_room, places), places[-1]))

    def give_back(self, delivery: Delivery, delay: int = 0) -> None:
        """Letting go of the lock returns it. The lease's time says when it may be taken again."""
        due = time.time() + delay
        os.utime(self._leases / delivery.id, (due, due))

    def give_up(self, delivery: Delivery) -> None:
        self.acknowledge(delivery, failed=True)

    def send(self, query: Query) -> None:
        if query.ByteSize() > MAX_INPUT_BYTES:
            raise ImageError(f"larger than the limit of {MAX_INPUT_MEGABYTES} MB")
        name = f"{time.time_ns():020d}-{uuid.uuid4().hex}.query"
        files.write(str(self.folder / name), query.SerializeToString())

    @contextmanager
    def listening(self, client: str) -> Iterator[Iterator[Announcement | None]]:
        mailbox = self.folder / ".results" / client

        def announcements() -> Iterator[Announcement | None]:
            while True:
                for path in (mailbox / name for name in files.names(str(mailbox))):
                    yield parse_announcement(path.read_bytes())
                    path.unlink()
                time.sleep(_POLL_SECONDS / 2)
                yield None

        mailbox.mkdir(parents=True)
        try:
            yield announcements()
        finally:
            shutil.rmtree(mailbox, ignore_errors=True)

    @property
    def _leases(self) -> Path:
        return self.folder / ".leased"

    def _waiting(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.folder):
            skipped = _ARCHIVES if Path(parent) == self.folder else ()
            folders[:] = [
                name for name in folders if name not in skipped and _may_hold_queries(parent, name)
            ]
            yield from (Path(parent, name) for name in sorted(names) if _may_be_query(name))

    def _claim(self, lease: Path, path: Path | None) -> Delivery | None:
        """Move `path` into a new lease, or with none, take over a lease that nobody holds."""
        lock = filelock.FileLock(lease.with_suffix(".lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return None
        with ExitStack() as unless_claimed:
            unless_claimed.callback(_release, lock, lease)
            if not Path(lock.lock_file).exists():
                return None  # another worker cleared it away just before it was locked
            if path:
                (place := lease / path.relative_to(self.folder)).parent.mkdir(parents=True)
                path.rename(place)
            if (held := _file_in(lease)) is None:
                return None
            attributes = {} if _PUBLISHED.fullmatch(held.name) else {"name": held.name}
            delivery = Delivery(lease.name, str(held), _read(held), attributes)
            _locks[lease.name] = lock
            unless_claimed.pop_all()
            return delivery


@lru_cache(maxsize=_FILES_REMEMBERED)
def _may_hold_queries(parent: str, name: str) -> bool:
    return not (name.startswith(".") or is_housekeeping(Path(parent, name).parts))


def _may_be_query(name: str) -> bool:
    is_by_product = name.lower().endswith(_UNFINISHED) or name.lower() in _DESKTOP_NOTES
    return not (name.startswith(".") or is_by_product or is_thumbnail(name))


@contextmanager
def _skipping_on_error(path: Path) -> Iterator[None]:
    """A file that cannot be claimed must not keep a lane from the files behind it."""
    try:
        yield
    except FileNotFoundError:
        pass  # another worker was quicker
    except OSError as error:
        _warn_once(path, error.strerror)


@lru_cache(maxsize=_FILES_REMEMBERED)
def _warn_once(path: Path, reason: str) -> None:
    logger.warning("%a is left where it is: %s", str(path), reason)


def _make_room(place: Path) -> bool:
    """Create the folders for a file, and say whether its name is free."""
    with suppress(FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError):
        place.parent.mkdir(parents=True, exist_ok=True)
        return os.access(place.parent, os.W_OK) and not os.path.lexists(place)
    return False


def _file_in(lease: Path) -> Path | None:
    return next((Path(parent, names[0]) for parent, _, names in os.walk(lease) if names), None)


def _release(lock: filelock.BaseFileLock, lease: Path) -> None:
    if _file_in(lease) is None:
        shutil.rmtree(lease, ignore_errors=True)
        with suppress(OSError):  # Windows keeps an open file, and deletes this one on release
            Path(lock.lock_file).unlink()
    lock.release()


def _read(path: Path) -> bytes:
    """Nothing, if it is unreadable or too large; that fails as a query would."""
    try:
        with os.fdopen(os.open(path, _READ_FLAGS), "rb") as file:
            return file.read() if os.fstat(file.fileno()).st_size <= MAX_INPUT_BYTES else b""
    except OSError:
        return b""


def _is_complete(path: Path) -> bool:
    """Whether it is a plain file, since a link could lead anywhere, and its writer has finished."""
    found = path.lstat()
    if not stat.S_ISREG(found.st_mode):
        return False
    if _PUBLISHED.fullmatch(path.name):
        return True
    # This is below 0 if a file server's clock is ahead. A file is then taken once it reads whole.
    quiet = time.time() - found.st_ctime
    if 0 <= quiet < _QUIET_WHOLE or _is_being_written(path):
        return False
    return quiet >= _QUIET_BROKEN or _reads_whole(path, found.st_ctime)


@lru_cache(maxsize=_FILES_REMEMBERED)
def _reads_whole(path: Path, _changed: float) -> bool:
    """The time of the file's last change is here only as part of the cache's key."""
    try:
        with one_photo():
            query = parse_query(_read(path), {})
            if not query.uri:
                image = decode(query.image, long_side=1, max_pixels=MAX_INPUT_PIXELS)
                return not any(frame.warnings for frame in image.each_frame())  # as when cut short
    except ScenesrError:
        return False
    return True


def _is_being_written(path: Path) -> bool:
    """Linux refuses a read lease on a file that anyone has open for writing.

    Windows refuses to move such a file, and other systems rely on the quiet time alone.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with path.open("rb") as file:
            # A writer that came just now would end this process with SIGIO. SIGURG is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
