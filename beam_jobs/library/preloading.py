"""Filling the embedded store while photos are still being described."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from beam_jobs.library import stores
from beam_jobs.library.collections import SCENES_A_BATCH, add_scenes
from beam_jobs.library.entries import page_name
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.records import Scene
from beam_jobs.qdrant.store import Store
from schemas.index_pb2 import Photo, SceneRecord


class Preloader:
    """Threads may share it. The store is compared with the catalog before it answers a query."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._waiting: list[tuple[Scene, Photo]] = []
        self._touched: set[str] = set()

    def add(self, record: SceneRecord) -> None:
        with self._lock:
            self._touched.add(page_name(record.id))
            self._waiting.append((Scene(record), Photo(id=record.id)))
            if len(self._waiting) < SCENES_A_BATCH:
                return
            batch, self._waiting = self._waiting, []
        add_scenes(self._store, batch)

    def finish(self) -> None:
        try:
            add_scenes(self._store, self._waiting)
        finally:
            self._mark_touched()

    def _mark_touched(self) -> None:
        """The touched pages get a mark that no head has, so that the next reader checks them."""
        marks = {
            mark for mark in self._store.loaded_pages() if page_name(mark) not in self._touched
        }
        self._store.set_loaded(marks | {f"{name}-preloaded" for name in self._touched})


@contextmanager
def preloading(folder: IndexFolder) -> Iterator[Preloader]:
    with stores.embedded_store(folder) as store:
        yield (preloader := Preloader(store))
        preloader.finish()
