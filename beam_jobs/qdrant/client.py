"""Qdrant through qdrant-client: a server, or the client's own local mode."""

import os
import threading
import uuid
from collections.abc import Iterator, Sequence, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext

import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException

from beam_jobs.qdrant.store import (
    GRAPH_BUILD_BREADTH,
    GRAPH_LINKS,
    GRAPH_SEARCH_BREADTH,
    SCENE_KEY,
    Collection,
    Payload,
    Point,
    QdrantUnavailableError,
    Search,
    Vector,
)
from beam_jobs.storage import files
from sr_engine.features.words import Words

_JOURNAL = Collection("journal", {})
_POINTS_A_REQUEST = 256  # far under the server's 32 MB


class ClientStore:
    """Collections are named `<prefix>-<collection>`. A server's key comes from `QDRANT_API_KEY`."""

    is_public = True

    def __init__(self, location: str, prefix: str) -> None:
        self._location, self._prefix = location, prefix
        self._is_server = files.is_remote(location)
        # Local mode corrupts its state when threads share it.
        self._turn: AbstractContextManager[object] = (
            nullcontext() if self._is_server else threading.Lock()
        )
        if self._is_server:
            key = os.environ.get("QDRANT_API_KEY")
            self._client = QdrantClient(
                location,
                api_key=key,
                timeout=60,
                check_compatibility=False,
                event_hooks={"response": [_detach]},
            )
        elif location == ":memory:":
            self._client = QdrantClient(location)
        else:
            try:
                self._client = QdrantClient(path=location, force_disable_check_same_thread=True)
            except RuntimeError as error:
                raise QdrantUnavailableError(str(error)) from error

    def exists(self) -> bool:
        with self._using(_JOURNAL) as name:
            return self._client.collection_exists(name)

    def create(self, collections: Sequence[Collection]) -> None:
        """Create whichever are missing. The journal comes last, so that it vouches for the rest."""
        if self.exists():
            for collection in collections:
                self._add_vectors(collection)
            return
        for collection in [*collections, _JOURNAL]:
            vectors = {
                name: models.VectorParams(
                    size=size,
                    distance=models.Distance.EUCLID,
                    datatype=models.Datatype.UINT8,
                    on_disk=name not in collection.graphs,
                    hnsw_config=models.HnswConfigDiff(
                        m=GRAPH_LINKS if name in collection.graphs else 0,
                        ef_construct=GRAPH_BUILD_BREADTH,
                        payload_m=0,
                    ),
                )
                for name, size in collection.vectors.items()
            }
            sparse = {name: models.SparseVectorParams() for name in collection.sparse}
            with self._using(collection) as name:
                if not self._client.collection_exists(name):
                    self._client.create_collection(name, vectors, sparse)
                if self._is_server and collection.vectors:
                    self._client.create_payload_index(
                        name, SCENE_KEY, models.PayloadSchemaType.KEYWORD
                    )

    def upsert(self, collection: Collection, points: Sequence[Point]) -> None:
        for start in range(0, len(points), _POINTS_A_REQUEST):
            # Pydantic's check of every element would take far longer than sending them.
            converted = [
                models.PointStruct.model_construct(
                    id=str(uuid.UUID(point.id)),
                    vector={name: _vector(vector) for name, vector in point.vectors.items()},
                    payload=point.payload,
                )
                for point in points[start : start + _POINTS_A_REQUEST]
            ]
            with self._using(collection) as name:
                self._client.upsert(name, converted)

    def delete_scenes(self, collection: Collection, scenes: Sequence[str]) -> None:
        with self._using(collection) as name:
            self._client.delete(name, _of_scenes(scenes))

    def search(self, collection: Collection, searches: Sequence[Search]) -> list[list[Payload]]:
        requests = [
            models.QueryRequest(
                query=_vector(search.vector),
                using=search.using,
                limit=search.limit,
                filter=None if search.scenes is None else _of_scenes(search.scenes),
                with_payload=True,
                params=models.SearchParams(hnsw_ef=GRAPH_SEARCH_BREADTH, exact=search.exact)
                if self._is_server
                else None,
            )
            for search in searches
        ]
        with self._using(collection) as name:
            answers = self._client.query_batch_points(name, requests)
        return [[point.payload or {} for point in answer.points] for answer in answers]

    def scroll(self, collection: Collection, start: str, limit: int) -> list[Payload]:
        with self._using(collection) as name:
            points, _ = self._client.scroll(name, offset=str(uuid.UUID(start)), limit=limit)
        return [point.payload or {} for point in points]

    def count(self, collection: Collection) -> int:
        with self._using(collection) as name:
            return self._client.count(name).count

    def loaded_pages(self) -> set[str]:
        return {p["page"] for p in self.scroll(_JOURNAL, "0" * 32, self.count(_JOURNAL) + 1)}

    def set_loaded(self, pages: Set[str]) -> None:
        before = self.loaded_pages()
        self.upsert(
            _JOURNAL, [Point(_mark_id(page), {}, {"page": page}) for page in pages - before]
        )
        if outdated := before - pages:
            with self._using(_JOURNAL) as name:
                self._client.delete(name, [_mark_id(page) for page in outdated])

    def optimise(self) -> None:
        """A server does this by itself."""

    def close(self) -> None:
        self._client.close()

    def _add_vectors(self, collection: Collection) -> None:
        """Make room for the features that are newer than the collection, or have a new length."""
        with self._using(collection) as name:
            params = self._client.get_collection(name).config.params
            held = params.vectors if isinstance(params.vectors, dict) else {}
            for vector, size in collection.vectors.items():
                if vector in held:
                    if held[vector].size == size:
                        continue
                    self._client.delete_vector_name(name, vector)
                dense = models.DenseVectorConfig(
                    size=size,
                    distance=models.Distance.EUCLID,
                    datatype=models.VectorStorageDatatype.UINT8,
                )
                self._client.create_vector_name(
                    name, vector, models.DenseVectorNameConfig(dense=dense)
                )
            for vector in set(collection.sparse) - set(params.sparse_vectors or {}):
                sparse = models.SparseVectorNameConfig(sparse=models.SparseVectorConfig())
                self._client.create_vector_name(name, vector, sparse)

    @contextmanager
    def _using(self, collection: Collection) -> Iterator[str]:
        try:
            with self._turn:
                yield f"{self._prefix}-{collection.name}"
        except (ApiException, ResourceExhaustedResponse) as error:
            reason = " ".join(str(error).split())
            raise QdrantUnavailableError(f"Qdrant at {self._location}: {reason}") from error


def _detach(response: httpx.Response) -> None:
    """A response and its stream refer to each other, so without this the megabytes of each request
    would stay in memory until Python next looks for cycles.
    """
    response.stream = httpx.ByteStream(response.read())


def _mark_id(page: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, page))


def _of_scenes(scenes: Sequence[str]) -> models.Filter:
    condition = models.FieldCondition(key=SCENE_KEY, match=models.MatchAny(any=list(scenes)))
    return models.Filter(must=[condition])


def _vector(vector: Vector) -> list[float] | models.SparseVector:
    if isinstance(vector, Words):
        return models.SparseVector(indices=vector.indices.tolist(), values=vector.values.tolist())
    return vector.tolist()
