"""Qdrant through qdrant-client: a server, or the client's own local mode."""

import logging
import threading
import uuid
import warnings
from collections.abc import Callable, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import httpx
from qdrant_client import QdrantClient, models

from beam_jobs.qdrant.faults import (
    CLIENT_FAULTS,
    default_port,
    reason_for,
    require_qdrants_answer,
    waiting_while_busy,
)
from beam_jobs.qdrant.store import (
    HNSW_EF,
    HNSW_EF_CONSTRUCT,
    HNSW_M,
    SCENE_KEY,
    Collection,
    Payload,
    Point,
    QdrantUnavailableError,
    Search,
    Vector,
)
from beam_jobs.storage import files
from beam_jobs.storage.addresses import is_loopback_url
from beam_jobs.storage.keys import QDRANT_KEY
from sr_engine.features.words import Words

_JOURNAL = Collection("journal", {})
"""Holds a point for each mark of `loaded_pages`."""
_POINTS_A_REQUEST = 256  # far under the server's 32 MB
_ANSWER_SECONDS = 60
_FIRST_ID = "0" * 32

logger = logging.getLogger(__name__)


class ClientStore:
    """Collections are named `<prefix>-<collection>`. A server's key comes from `QDRANT_API_KEY`."""

    is_public = True

    def __init__(self, location: str, prefix: str) -> None:
        self._location, self._prefix = location, prefix
        self._is_server = files.is_remote(location)
        self._key = QDRANT_KEY.read() if self._is_server else ""
        self._client = _connect(location, self._key) if self._is_server else _open_local(location)
        # Local mode corrupts its state when threads share it.
        self._lock: AbstractContextManager[object] = (
            nullcontext() if self._is_server else threading.Lock()
        )

    def exists(self) -> bool:
        return self._call(self._client.collection_exists, _JOURNAL)

    def create(self, collections: Sequence[Collection]) -> None:
        """Create whichever are missing. The journal comes last, so if it exists the others do."""
        if self.exists():
            for collection in collections:
                self._add_vectors(collection)
            return
        for collection in [*collections, _JOURNAL]:
            if not self._call(self._client.collection_exists, collection):
                sparse = {name: models.SparseVectorParams() for name in collection.sparse}
                self._call(self._client.create_collection, collection, _dense(collection), sparse)
            if self._is_server and collection.vectors:
                keyword = models.PayloadSchemaType.KEYWORD
                self._call(self._client.create_payload_index, collection, SCENE_KEY, keyword)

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
            self._call(self._client.upsert, collection, converted)

    def delete_scenes(self, collection: Collection, scenes: Sequence[str]) -> None:
        self._call(self._client.delete, collection, _of_scenes(scenes))

    def search(self, collection: Collection, searches: Sequence[Search]) -> list[list[Payload]]:
        requests = [
            models.QueryRequest(
                query=_vector(search.vector),
                using=search.using,
                limit=search.limit,
                filter=None if search.scenes is None else _of_scenes(search.scenes),
                with_payload=True,
                params=models.SearchParams(hnsw_ef=HNSW_EF, exact=search.exact)
                if self._is_server
                else None,
            )
            for search in searches
        ]
        answers = self._call(self._client.query_batch_points, collection, requests)
        return [[point.payload or {} for point in answer.points] for answer in answers]

    def scroll(self, collection: Collection, start: str, limit: int) -> list[Payload]:
        points, _ = self._call(
            self._client.scroll, collection, offset=str(uuid.UUID(start)), limit=limit
        )
        return [point.payload or {} for point in points]

    def count(self, collection: Collection) -> int:
        return self._call(self._client.count, collection).count

    def loaded_pages(self) -> set[str]:
        return {p["page"] for p in self.scroll(_JOURNAL, _FIRST_ID, self.count(_JOURNAL) + 1)}

    def set_loaded(self, pages: Set[str]) -> None:
        before = self.loaded_pages()
        self.upsert(
            _JOURNAL, [Point(_mark_id(page), {}, {"page": page}) for page in pages - before]
        )
        if outdated := before - pages:
            self._call(self._client.delete, _JOURNAL, [_mark_id(page) for page in outdated])

    def optimise(self) -> None:
        """A server does this by itself."""

    def close(self) -> None:
        self._client.close()

    def _add_vectors(self, collection: Collection) -> None:
        """Make room for the features that are newer than the collection, or have a new length."""
        params = self._call(self._client.get_collection, collection).config.params
        held = params.vectors if isinstance(params.vectors, dict) else {}
        for vector, size in collection.vectors.items():
            if vector in held:
                if held[vector].size == size:
                    continue
                self._call(self._client.delete_vector_name, collection, vector)
            config = models.DenseVectorConfig(
                size=size,
                distance=models.Distance.EUCLID,
                datatype=models.VectorStorageDatatype.UINT8,
            )
            dense = models.DenseVectorNameConfig(dense=config)
            self._call(self._client.create_vector_name, collection, vector, dense)
        for vector in set(collection.sparse) - set(params.sparse_vectors or {}):
            sparse = models.SparseVectorNameConfig(sparse=models.SparseVectorConfig())
            self._call(self._client.create_vector_name, collection, vector, sparse)

    def _call[Answer](
        self, method: Callable[..., Answer], collection: Collection, *arguments: Any, **options: Any
    ) -> Answer:
        """Call one of the client's methods, which all take a collection's name first."""
        name = f"{self._prefix}-{collection.name}"
        try:
            with self._lock:
                return waiting_while_busy()(method, name, *arguments, **options)
        except CLIENT_FAULTS as fault:
            reason = reason_for(fault, self._location, self._key)
        # Raised out here, since the client's own exception may quote the key.
        raise QdrantUnavailableError(f"Qdrant at {self._location}: {reason}")


def _connect(url: str, key: str) -> QdrantClient:
    # The client's own warning is a raw one, and comes on loopback too.
    warnings.filterwarnings("ignore", "Api key is used with an insecure connection")
    if key and url.startswith("http://") and not is_loopback_url(url):
        _warn_once_of_plain_http(url)
    return QdrantClient(
        url,
        port=default_port(url),
        api_key=key or None,
        timeout=_ANSWER_SECONDS,
        check_compatibility=False,
        event_hooks={"response": [_detach, require_qdrants_answer]},
    )


@cache
def _warn_once_of_plain_http(url: str) -> None:
    logger.warning("Qdrant's key goes to %s unencrypted; use https outside a private network.", url)


def _open_local(location: str) -> QdrantClient:
    if location == ":memory:":
        return QdrantClient(location)
    try:
        return QdrantClient(path=location, force_disable_check_same_thread=True)
    except RuntimeError as error:
        raise QdrantUnavailableError(str(error)) from error


def _dense(collection: Collection) -> dict[str, models.VectorParams]:
    return {
        name: models.VectorParams(
            size=size,
            distance=models.Distance.EUCLID,
            datatype=models.Datatype.UINT8,
            on_disk=name not in collection.graphs,
            hnsw_config=models.HnswConfigDiff(
                m=HNSW_M if name in collection.graphs else 0,
                ef_construct=HNSW_EF_CONSTRUCT,
                payload_m=0,
            ),
        )
        for name, size in collection.vectors.items()
    }


def _detach(response: httpx.Response) -> None:
    """Break the cycle between a response and its stream.

    Otherwise the megabytes of each request stay in memory until Python next looks for cycles.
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
