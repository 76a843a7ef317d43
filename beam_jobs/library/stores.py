"""Opening the store that an index's collections live in."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import platformdirs

from beam_jobs.library.catalog import Catalog
from beam_jobs.library.collections import CACHED_COLLECTIONS, COLLECTIONS
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.loading import is_foreign
from beam_jobs.qdrant.edge import DamagedCacheError, EdgeStore
from beam_jobs.qdrant.seal import Seal
from beam_jobs.qdrant.store import Store
from beam_jobs.storage import files
from sr_engine.errors import UsageError

if TYPE_CHECKING:
    from beam_jobs.qdrant.client import ClientStore

_ROOM_FOR_A_CACHE = 500_000_000


class MissingCollectionsError(UsageError):
    """The store was never filled from this index, or has been emptied."""


class ForeignCollectionsError(UsageError):
    """The store has seen changes that this index has not."""


@contextmanager
def client_store(folder: IndexFolder, location: str) -> Iterator[Store]:
    """This index's collections on a server, or in a folder for qdrant-client's local mode."""
    with closing(_connect(folder, location)) as store:
        _require_collections(store, location)
        yield store


@contextmanager
def store_to_fill(folder: IndexFolder, location: str, *, create: bool = True) -> Iterator[Store]:
    """Like `client_store`, with room for all of today's features."""
    with closing(_connect(folder, location)) as store:
        if not create:
            _require_collections(store, location)
        if store.exists() and is_foreign(store, Catalog(folder)):
            raise ForeignCollectionsError(
                f"the collections of {folder.manifest.name} at {location} were filled from "
                "another copy of this index; delete them, or give one copy a new name in its "
                "manifest.json"
            )
        store.create(COLLECTIONS)
        folder.note_copy(location)
        yield store


def prepare_server(folder: IndexFolder, url: str) -> None:
    with store_to_fill(folder, url):
        pass


@contextmanager
def embedded_store(folder: IndexFolder) -> Iterator[EdgeStore]:
    """A cache slot that no other command holds, new if need be. It may be behind the catalog."""
    home = cache_folder(folder)
    numbered = (home / f"slot-{number}" for number in itertools.count())
    with closing(_free_stores(itertools.chain(_slots_in(home), numbered))) as free:
        yield next(free)


def idle_stores(folder: IndexFolder) -> Iterator[EdgeStore]:
    """Each cache slot that exists and that no command holds."""
    return _free_stores(_slots_in(cache_folder(folder)))


def reclaim_slots(folder: IndexFolder) -> None:
    """Delete the slots that no command holds, but for one sound one if queries will need it."""
    needs_one, home = not folder.manifest.qdrant, cache_folder(folder)
    for path in (path for cache in _cache_folders(folder) for path in _slots_in(cache)):
        with _claim(path) as slot:
            if slot is None:
                continue
            if needs_one and slot.parent == home and Seal(slot, CACHED_COLLECTIONS).is_intact():
                needs_one = False
            else:
                shutil.rmtree(slot, ignore_errors=True)


def cache_folder(folder: IndexFolder) -> Path:
    """Inside the index, unless that cannot be written to or only the user's cache has room."""
    candidates = _cache_folders(folder)
    return next(
        (path for path in candidates if _free_bytes(path) > _ROOM_FOR_A_CACHE), candidates[0]
    )


def _connect(folder: IndexFolder, location: str) -> ClientStore:
    from beam_jobs.qdrant.client import ClientStore  # slow to import, and the default needs none

    return ClientStore(location, folder.manifest.name)


def _require_collections(store: ClientStore, location: str) -> None:
    if not store.exists():
        raise MissingCollectionsError(
            f"{location} lacks this index's collections; fill it with `scenesr load`"
        )


def _slots_in(cache: Path) -> list[Path]:
    return sorted(cache.glob("slot-*/"))


def _free_stores(slots: Iterable[Path]) -> Generator[EdgeStore]:
    """Each is held until the next is asked for."""
    for path in slots:
        with _claim(path) as slot:
            if slot:
                with closing(_open_slot(slot)) as store:
                    yield store


def _cache_folders(folder: IndexFolder) -> list[Path]:
    place = hashlib.sha256(folder.uri.encode()).hexdigest()[:8]
    users = platformdirs.user_cache_path("scenesr") / f"{folder.manifest.name}-{place}"
    # A name that is not UTF-8 has escapes here and fails this, which is right: Edge takes only text.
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


def _open_slot(slot: Path) -> EdgeStore:
    try:
        return EdgeStore(slot, CACHED_COLLECTIONS)
    except DamagedCacheError:  # that broke its seal, so the next try starts afresh
        return EdgeStore(slot, CACHED_COLLECTIONS)
