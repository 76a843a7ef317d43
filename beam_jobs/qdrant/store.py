"""What the library asks of Qdrant. Ids are 32 hex digits, which Qdrant keeps as UUIDs."""

import threading
from collections.abc import Mapping, Sequence, Set
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

from sr_engine.arrays import Bytes
from sr_engine.errors import ScenesrError
from sr_engine.features.words import Words

SCENE_KEY = "scene"
"""The payload field, in every collection, that holds the id of the point's scene."""

Payload = dict[str, Any]
Vector = Bytes | Words
HNSW_M, HNSW_EF_CONSTRUCT, HNSW_EF = 16, 100, 256
"""The links of each node, and the candidates kept while building the graph and while searching."""

stop_waiting = ContextVar[threading.Event | None]("stop_waiting", default=None)
"""Once this event is set, a request gives up waiting for a server that is too busy."""


class QdrantUnavailableError(ScenesrError):
    """Qdrant did not answer, or refused. It may work later."""


@dataclass(frozen=True)
class Collection:
    name: str
    vectors: Mapping[str, int]
    """The length of each named vector. All are bytes, compared by Euclidean distance."""
    graphs: Sequence[str] = ()
    """The vectors that get an HNSW graph. Searches on the others are exact."""
    sparse: Sequence[str] = ()
    """Sparse vectors, compared by dot product."""


@dataclass(frozen=True)
class Point:
    id: str
    vectors: Mapping[str, Vector]
    payload: Payload


@dataclass(frozen=True)
class Search:
    using: str
    vector: Vector
    limit: int
    scenes: Sequence[str] | None = None
    """Look only at the points of these scenes."""
    exact: bool = False


class Store(Protocol):
    """Safe to share between threads."""

    is_public: bool
    """Whether users query it themselves. A private store holds only what scenesr searches by."""

    def upsert(self, collection: Collection, points: Sequence[Point]) -> None: ...

    def delete_scenes(self, collection: Collection, scenes: Sequence[str]) -> None: ...

    def search(self, collection: Collection, searches: Sequence[Search]) -> list[list[Payload]]:
        """For each search, the payloads of the nearest points, nearest first."""

    def scroll(self, collection: Collection, start: str, limit: int) -> list[Payload]:
        """Payloads in the order of ids, from `start` on."""

    def count(self, collection: Collection) -> int: ...

    def loaded_pages(self) -> set[str]:
        """Marks that say which state of the catalog's pages this store reflects."""

    def set_loaded(self, pages: Set[str]) -> None:
        """Make all changes durable, and then replace the marks."""

    def optimise(self) -> None:
        """Build the structures that make search quick, if enough has changed."""

    def close(self) -> None: ...
