"""What queries see of an index that other commands change, and that may be damaged."""

import errno
import logging
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache

from beam_jobs.library import features, stores
from beam_jobs.library.bans import Bans
from beam_jobs.library.catalog import Page, open_catalog
from beam_jobs.library.entries import page_name, place_of
from beam_jobs.library.folder import FORMAT_VERSION, DamagedIndexError, IndexFolder
from beam_jobs.library.loading import catch_up, marks_of
from beam_jobs.library.mending import sound_record
from beam_jobs.library.records import Scene
from beam_jobs.qdrant.edge import DamagedCacheError, EdgeStore
from beam_jobs.qdrant.store import Collection, Payload, Search, Store
from beam_jobs.storage.photos import content_id, is_untouched, read_unchanged, uri_of
from schemas.index_pb2 import Head, Photo, Sighting
from sr_engine.errors import ImageError

_PAGES_KEPT = 64

logger = logging.getLogger(__name__)


class Reader:
    """Threads may share it."""

    def __init__(self, folder: IndexFolder) -> None:
        self._folder, self._catalog = folder, open_catalog(folder)
        self._catching_up = threading.Lock()
        self._head, self._marks = Head(), set[str]()
        self._page_at = lru_cache(_PAGES_KEPT)(lambda name, version: self._catalog.read(name))
        self._resources = ExitStack()
        try:
            self._store = self._open_store()
            self.current_store()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._resources.close()

    def revision(self) -> str:
        return content_id(" ".join(sorted(marks_of(self._catalog.head()).values())).encode())

    def current_store(self) -> Store:
        """Only `index`, `load` and `remove` write to a server. An embedded store is its reader's own."""
        if not isinstance(self._store, EdgeStore):
            self._read_head()
            return self._store
        with self._catching_up:
            self._read_head()
            if not self._store.is_sound():
                logger.warning("Rebuilding the index's cache, which is damaged.")
                self._store = self._open_store()  # other threads may still be using the old one
            try:
                if self._store.loaded_pages() != self._marks:
                    catch_up(self._store, self._catalog, self._head)
            except OSError as error:
                if error.errno != errno.ENOSPC or not self._store.loaded_pages():
                    raise
            return self._store

    def search(self, collection: Collection, searches: Sequence[Search]) -> list[list[Payload]]:
        try:
            return self.current_store().search(collection, searches)
        except DamagedCacheError:
            return self.current_store().search(collection, searches)

    def warnings(self) -> list[str]:
        """Why a search may miss photos, so that its result is not taken as final."""
        pages, stamp = self._head.pages.values(), features.stamp()
        if self._store.is_public:
            if any(page.version and page.features != stamp for page in pages):
                return ["the server may lack this release's features; run `scenesr index`"]
        elif not self._store.loaded_pages() >= self._marks:
            return ["photos may be missed, as the catalog is damaged or the cache's disk is full"]
        return []

    def scene(self, scene: str) -> Scene | None:
        """`None` if it has left the library. A damaged record is made again from its photo."""
        with suppress(DamagedIndexError):
            record = self._folder.read_record(scene)
            features.fill_in(record)
            return Scene(record)
        if not (photos := _files_on(self._catalog.read(page_name(scene)), scene)):
            return None
        bans, place = Bans(self._folder), place_of(uri_of(photos[0]))
        if bans.has(scene) or bans.has(place):
            return None
        record = sound_record(self._folder, photos).record
        if self._folder.manifest.format_version == FORMAT_VERSION:
            with suppress(OSError):  # the index may be read-only
                bans.store_record(record, place)
        return Scene(record)

    def files_of(self, scene: str) -> list[Photo]:
        return _files_on(self._page_of(scene), scene)

    def locate(self, photo: Photo) -> tuple[Photo, str]:
        """A file that holds the scene, and if none can be read, the reason.

        A scene that has left the library gives a photo without a path.
        """
        if photo.path and is_untouched(photo):
            return photo, ""
        photos, faults = self.files_of(photo.id), []
        for copy in photos:
            try:
                if not is_untouched(copy):
                    read_unchanged(copy)
                return copy, ""
            except ImageError as error:
                faults.append(str(error))
        if faults:
            return photos[0], faults[0]
        if self._page_of(photo.id).is_damaged:
            return Photo(path=photo.id), "the index's catalog is damaged; run `scenesr index`"
        return Photo(), ""

    def _read_head(self) -> None:
        """A query does this several times, and as a rule finds no change."""
        if (head := self._catalog.head()) != self._head:
            self._marks, self._head = set(marks_of(head).values()), head

    def _page_of(self, scene: str) -> Page:
        name = page_name(scene)
        summary = self._head.pages.get(name)
        return self._page_at(name, summary and summary.version)

    def _open_store(self) -> Store:
        if server := self._folder.manifest.qdrant:
            return self._resources.enter_context(stores.client_store(self._folder, server))
        return self._resources.enter_context(stores.embedded_store(self._folder))


def _files_on(page: Page, scene: str) -> list[Photo]:
    entries = (entry for entry in page.content.files if entry.photo.id == scene)
    return [entry.photo for entry in entries if entry.status == Sighting.INDEXED]
