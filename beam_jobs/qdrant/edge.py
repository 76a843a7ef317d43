"""Qdrant Edge, running in this process on a folder that it has to itself."""

import ctypes
import errno
import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path

import qdrant_edge as edge

from beam_jobs.qdrant.seal import Seal
from beam_jobs.qdrant.store import (
    HNSW_EF,
    HNSW_EF_CONSTRUCT,
    HNSW_M,
    SCENE_KEY,
    Collection,
    Payload,
    Point,
    Search,
    Vector,
)
from beam_jobs.storage import files
from sr_engine.errors import ScenesrError
from sr_engine.features.words import Words

_HEADROOM_BYTES = 16_000_000
_FULL_SCAN_KILOBYTES = 100  # fewer vectors than this are searched without the graph


class DamagedCacheError(ScenesrError):
    """Edge failed on its own files."""


class EdgeStore:
    """A folder that is not exactly as Edge last left it is emptied, since Edge would misread it."""

    is_public = False

    def __init__(self, folder: Path, collections: Sequence[Collection]) -> None:
        self._folder, self._seal = folder, Seal(folder, collections)
        self._changing = threading.RLock()
        self._has_failed = False
        if is_new := not self._seal.is_intact():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True, exist_ok=True)
            self._require_room()
        self._pages = set() if is_new else self._seal.pages
        with self._faults():
            self._shards = {c.name: _open_shard(folder / c.name, c, is_new) for c in collections}
        self._seal.close(self._pages)  # opening touches some files

    def is_sound(self) -> bool:
        """Whether nothing else has touched its files, and Edge has not failed on them."""
        with self._changing:
            if self._seal.is_closed and not self._seal.is_intact():
                self._has_failed = True
            return not self._has_failed

    def upsert(self, collection: Collection, points: Sequence[Point]) -> None:
        self._require_room()
        converted = [
            edge.Point(
                uuid.UUID(p.id), {name: _vector(v) for name, v in p.vectors.items()}, p.payload
            )
            for p in points
        ]
        with self._change():
            self._shards[collection.name].update(edge.UpdateOperation.upsert_points(converted))

    def delete_scenes(self, collection: Collection, scenes: Sequence[str]) -> None:
        operation = edge.UpdateOperation.delete_points_by_filter(_of_scenes(scenes))
        with self._change():
            self._shards[collection.name].update(operation)

    def search(self, collection: Collection, searches: Sequence[Search]) -> list[list[Payload]]:
        requests = [
            edge.QueryRequest(
                search.limit,
                query=edge.Query.Nearest(_vector(search.vector), search.using),
                filter=None if search.scenes is None else _of_scenes(search.scenes),
                with_payload=True,
                params=edge.SearchParams(HNSW_EF, search.exact),
            )
            for search in searches
        ]
        with self._faults():
            answers = self._shards[collection.name].query_batch(edge.QueryBatchRequest(requests))
        return [[point.payload or {} for point in answer] for answer in answers]

    def scroll(self, collection: Collection, start: str, limit: int) -> list[Payload]:
        request = edge.ScrollRequest(uuid.UUID(start), limit, with_payload=True, with_vector=False)
        with self._faults():
            points, _ = self._shards[collection.name].scroll(request)
        return [point.payload or {} for point in points]

    def count(self, collection: Collection) -> int:
        with self._faults():
            return self._shards[collection.name].count(edge.CountRequest())

    def loaded_pages(self) -> set[str]:
        return self._pages

    def set_loaded(self, pages: Set[str]) -> None:
        with self._change():
            for shard in self._shards.values():
                shard.flush()
            self._pages = set(pages)
            self._seal.close(self._pages)

    def optimise(self) -> None:
        # A segment is rewritten beside itself. Without room for that, search is only slower.
        if shutil.disk_usage(self._folder).free > _HEADROOM_BYTES + files.disk_usage(self._folder):
            with self._change():
                for shard in self._shards.values():
                    shard.optimize()
            self.set_loaded(self._pages)

    def close(self) -> None:
        if not self.is_sound():
            # Closing or freeing a shard touches its memory maps, and a map of a file that was cut
            # kills the process. A reference that is never released spares them, even at exit.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._shards))
            return
        with suppress(DamagedCacheError), self._faults():
            for shard in self._shards.values():
                shard.close()
            if self._seal.is_closed:
                self._seal.close(self._pages)

    def _require_room(self) -> None:
        """Edge writes through memory maps, where a full disk kills the process; so look first."""
        if shutil.disk_usage(self._folder).free < _HEADROOM_BYTES:
            raise OSError(errno.ENOSPC, "No space left on device", str(self._folder))

    @contextmanager
    def _change(self) -> Iterator[None]:
        with self._changing, self._faults():
            if not self.is_sound():
                raise DamagedCacheError(f"the cache {self._folder} is damaged; run this again")
            self._seal.open()
            yield

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except ScenesrError, OSError, MemoryError, KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # Edge raises a bare `Exception`, or a Rust panic
            self._has_failed = True
            self._seal.open()
            raise DamagedCacheError(f"the cache {self._folder} failed: {error}") from error


def _open_shard(folder: Path, collection: Collection, is_new: bool) -> edge.EdgeShard:
    if not is_new:
        return edge.EdgeShard.load(str(folder))
    vectors = {
        name: edge.EdgeVectorParams(
            size,
            edge.Distance.Euclid,
            datatype=edge.VectorStorageDatatype.Uint8,
            hnsw_config=edge.HnswIndexConfig(
                HNSW_M if name in collection.graphs else 0,
                HNSW_EF_CONSTRUCT,
                full_scan_threshold=_FULL_SCAN_KILOBYTES,
                payload_m=0,
            ),
            memory=edge.Memory.Cached if name in collection.graphs else edge.Memory.Cold,
        )
        for name, size in collection.vectors.items()
    }
    half = edge.VectorStorageDatatype.Float16
    sparse = {
        name: edge.EdgeSparseVectorParams(datatype=half, memory=edge.Memory.Cached)
        for name in collection.sparse
    }
    folder.mkdir()
    # The records do the work of a write-ahead log.
    shard = edge.EdgeShard.create(str(folder), edge.EdgeConfig(vectors, sparse, wal_enabled=False))
    shard.update(edge.UpdateOperation.create_field_index(SCENE_KEY, edge.PayloadSchemaType.Keyword))
    return shard


def _of_scenes(scenes: Sequence[str]) -> edge.Filter:
    return edge.Filter(must=[edge.FieldCondition(SCENE_KEY, match=edge.MatchAny(list(scenes)))])


def _vector(vector: Vector) -> list[float] | edge.SparseVector:
    if isinstance(vector, Words):
        return edge.SparseVector(vector.indices.tolist(), vector.values.tolist())
    return vector.tolist()
