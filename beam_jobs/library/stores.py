"""Opening the store that an index's collections live in."""

import hashlib
import itertools
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import filelock
import platformdirs

from beam_jobs.library.collections import COLLECTIONS
from beam_jobs.library.folder import IndexFolder
from beam_jobs.qdrant.edge import EdgeStore
from beam_jobs.qdrant.store import Store
from beam_jobs.storage import files
from sr_engine.errors import ScenesrError, UsageError

_ROOM_FOR_A_CACHE = 500_000_000
_OUT_OF_RESOURCES = r"(os error|Errno) (12|13|23|24|28)\b"  # memory, permission, open files, disk

logger = logging.getLogger(__name__)


class MissingCollectionsError(UsageError):
    """The store was never filled from this index, or has been emptied."""


def open_store(folder: IndexFolder, *, create: bool) -> AbstractContextManager[Store]:
    """The store that answers this index's queries."""
    server = folder.manifest.qdrant
    return client_store(folder, server, create=create) if server else embedded_store(folder)


@contextmanager
def client_store(folder: IndexFolder, location: str, *, create: bool) -> Iterator[Store]:
    """This index's collections on a server, or in a folder for qdrant-client's local mode."""
    from beam_jobs.qdrant.client import ClientStore  # slow to import, and the default needs none

    with closing(ClientStore(location, folder.manifest.name)) as store:
        if create:
            store.create(COLLECTIONS)
        elif not store.exists():
            raise MissingCollectionsError(
                f"{location} lacks this index's collections; fill it with `scenesr load`"
            )
        if create and _is_foreign(store, folder):
            raise UsageError(
                f"the collections of {folder.manifest.name} at {location} were filled from another "
                "copy of this index; delete them, or give one copy a new name in its manifest.json"
            )
        yield store


@contextmanager
def embedded_store(folder: IndexFolder) -> Iterator[Store]:
    """The first cache slot that no other command holds. It may be behind the journal."""
    for number in itertools.count():
        with _claim(cache_folder(folder) / f"slot-{number}") as slot:
            if slot:
                with closing(_open_slot(slot, folder)) as store:
                    yield store
                return


def idle_slots(folder: IndexFolder) -> Iterator[Store]:
    """Each cache slot that no command holds. The others catch up before their next query."""
    for path in (path for cache in _cache_folders(folder) for path in cache.glob("slot-*/")):
        with _claim(path) as slot:
            if slot:
                with closing(_open_slot(slot, folder)) as store:
                    yield store


def cache_folder(folder: IndexFolder) -> Path:
    """Inside the index, unless that cannot be written to or only the user's cache has room."""
    candidates = _cache_folders(folder)
    return next(
        (path for path in candidates if _free_bytes(path) > _ROOM_FOR_A_CACHE), candidates[0]
    )


def _cache_folders(folder: IndexFolder) -> list[Path]:
    place = hashlib.sha256(folder.uri.encode()).hexdigest()[:8]
    users = platformdirs.user_cache_path("scenesr") / f"{folder.manifest.name}-{place}"
    is_writable = not files.is_remote(folder.uri) and os.access(folder.uri, os.W_OK)
    return [Path(folder.uri, "cache"), users] if is_writable else [users]


def _free_bytes(path: Path) -> int:
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


@contextmanager
def _claim(slot: Path) -> Iterator[Path | None]:
    lock = filelock.FileLock(slot.with_suffix(".lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        yield None
        return
    try:
        yield slot
    finally:
        lock.release()


def _open_slot(slot: Path, folder: IndexFolder) -> Store:
    try:
        store = EdgeStore(slot, COLLECTIONS)
    except Exception as error:  # Edge raises nothing narrower
        if isinstance(error, MemoryError) or re.search(_OUT_OF_RESOURCES, str(error)):
            raise ScenesrError(f"cannot open the cache {slot}: {error}") from error
        logger.warning("Rebuilding the damaged cache %s.", slot)
    else:
        if not _is_foreign(store, folder):
            return store
        store.close()
    shutil.rmtree(slot, ignore_errors=True)
    return EdgeStore(slot, COLLECTIONS)


def _is_foreign(store: Store, folder: IndexFolder) -> bool:
    """Whether the store knows pages that the journal lacks, as after a backup is restored."""
    return not store.loaded_pages() <= set(folder.pages())
