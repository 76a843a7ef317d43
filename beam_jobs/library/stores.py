"""Opening the store that an index's collections live in."""

import hashlib
import itertools
import logging
import os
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
from sr_engine.errors import UsageError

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
                "copy of this index; give this copy a new name in its manifest.json"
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
    for path in sorted(cache_folder(folder).glob("slot-*/")):
        with _claim(path) as slot:
            if slot:
                with closing(_open_slot(slot, folder)) as store:
                    yield store


def cache_folder(folder: IndexFolder) -> Path:
    if not files.is_remote(folder.uri) and os.access(folder.uri, os.W_OK):
        return Path(folder.uri, "cache")
    place = hashlib.sha256(folder.uri.encode()).hexdigest()[:8]
    return platformdirs.user_cache_path("scenesr") / f"{folder.manifest.name}-{place}"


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
        logger.info("Rebuilding the damaged cache %s: %s", slot, error)
    else:
        if not _is_foreign(store, folder):
            return store
        store.close()
    shutil.rmtree(slot, ignore_errors=True)
    return EdgeStore(slot, COLLECTIONS)


def _is_foreign(store: Store, folder: IndexFolder) -> bool:
    """Whether the store knows pages that the journal lacks, as after a backup is restored."""
    return not store.loaded_pages() <= set(folder.pages())
