"""Qdrant Edge, running in this process on a folder that it has to itself."""

import errno
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

import qdrant_edge as edge

from beam_jobs.qdrant.store import (
    GRAPH_BUILD_BREADTH,
    GRAPH_LINKS,
    GRAPH_SEARCH_BREADTH,
    SCENE_KEY,
    Collection,
    Payload,
    Point,
    Search,
    Vector,
)
from beam_jobs.storage import files
from sr_engine.features.words import Words

_HEADROOM = 16_000_000


class EdgeStore:
    def __init__(self, folder: Path, collections: Sequence[Collection]) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self._pages_file = folder / "loaded-pages"
        is_new = not self._pages_file.exists()
        if is_new:
            self._require_room()
        self._shards = {c.name: _open_shard(folder / c.name, c, is_new) for c in collections}
        self._pages = set() if is_new else set(self._pages_file.read_text().split())
        if is_new:
            self.mark_loaded([])

    def upsert(self, collection: Collection, points: Sequence[Point]) -> None:
        self._require_room()
        converted = [
            edge.Point(
                uuid.UUID(p.id), {name: _vector(v) for name, v in p.vectors.items()}, p.payload
            )
            for p in points
        ]
        self._shards[collection.name].update(edge.UpdateOperation.upsert_points(converted))

    def delete_scenes(self, collection: Collection, scenes: Sequence[str]) -> None:
        operation = edge.UpdateOperation.delete_points_by_filter(_of_scenes(scenes))
        self._shards[collection.name].update(operation)

    def search(self, collection: Collection, searches: Sequence[Search]) -> list[list[Payload]]:
        requests = [
            edge.QueryRequest(
                search.limit,
                query=edge.Query.Nearest(_vector(search.vector), search.using),
                filter=None if search.scenes is None else _of_scenes(search.scenes),
                with_payload=True,
                params=edge.SearchParams(GRAPH_SEARCH_BREADTH, search.exact),
            )
            for search in searches
        ]
        answers = self._shards[collection.name].query_batch(edge.QueryBatchRequest(requests))
        return [[point.payload or {} for point in answer] for answer in answers]

    def scroll(self, collection: Collection, start: str, limit: int) -> list[Payload]:
        request = edge.ScrollRequest(uuid.UUID(start), limit, with_payload=True, with_vector=False)
        return [point.payload or {} for point in self._shards[collection.name].scroll(request)[0]]

    def count(self, collection: Collection) -> int:
        return self._shards[collection.name].count(edge.CountRequest())

    def loaded_pages(self) -> set[str]:
        return self._pages

    def mark_loaded(self, pages: Sequence[str]) -> None:
        for shard in self._shards.values():
            shard.flush()
        loaded = self._pages | set(pages)
        files.write(str(self._pages_file), "\n".join(loaded).encode())
        self._pages = loaded

    def optimise(self) -> None:
        # A segment is rewritten beside itself. Without room for that, search is only slower.
        if shutil.disk_usage(self._folder).free > _HEADROOM + files.disk_usage(str(self._folder)):
            for shard in self._shards.values():
                shard.optimize()

    def _require_room(self) -> None:
        """Edge writes through memory maps, where a full disk kills the process; so look first."""
        if shutil.disk_usage(self._folder).free < _HEADROOM:
            raise OSError(errno.ENOSPC, "No space left on device", str(self._folder))

    def close(self) -> None:
        for shard in self._shards.values():
            shard.close()


def _open_shard(folder: Path, collection: Collection, is_new: bool) -> edge.EdgeShard:
    if not is_new:
        return edge.EdgeShard.load(str(folder))
    vectors = {
        name: edge.EdgeVectorParams(
            size,
            edge.Distance.Euclid,
            datatype=edge.VectorStorageDatatype.Uint8,
            hnsw_config=edge.HnswIndexConfig(
                GRAPH_LINKS if name in collection.graphs else 0,
                GRAPH_BUILD_BREADTH,
                full_scan_threshold=100,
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
    # The journal does the work of a write-ahead log.
    shard = edge.EdgeShard.create(str(folder), edge.EdgeConfig(vectors, sparse, wal_enabled=False))
    shard.update(edge.UpdateOperation.create_field_index(SCENE_KEY, edge.PayloadSchemaType.Keyword))
    return shard


def _of_scenes(scenes: Sequence[str]) -> edge.Filter:
    return edge.Filter(must=[edge.FieldCondition(SCENE_KEY, match=edge.MatchAny(list(scenes)))])


def _vector(vector: Vector) -> list[float] | edge.SparseVector:
    if isinstance(vector, Words):
        return edge.SparseVector(vector.indices.tolist(), vector.values.tolist())
    return vector.tolist()
