"""One contract for every store. Set SCENESR_TEST_QDRANT to a URL to include a real server."""

import os
import uuid

import numpy as np
import pytest

from beam_jobs.qdrant.client import ClientStore
from beam_jobs.qdrant.edge import EdgeStore
from beam_jobs.qdrant.store import Collection, Point, Search
from sr_engine.features.words import Words

THINGS = Collection("things", {"a": 8, "b": 4}, graphs=["b"], sparse=["w"])
VECTORS = np.random.default_rng(0).integers(0, 256, (40, 12), np.uint8)
POINTS = [
    Point(
        f"{n + 1:032x}",
        {"a": v[:8], "b": v[8:], "w": Words(np.int32([n % 10]), np.float32([n + 1]))},
        {"scene": f"s{n // 10}", "n": n},
    )
    for n, v in enumerate(VECTORS)
]
SERVERS = [url] if (url := os.environ.get("SCENESR_TEST_QDRANT")) else []


@pytest.fixture(params=["edge", ":memory:", *SERVERS])
def store(request, tmp_path):
    if request.param == "edge":
        store = EdgeStore(tmp_path / "edge", [THINGS])
    else:
        store = ClientStore(request.param, f"test-{uuid.uuid4().hex}")
        store.create([THINGS])
    store.upsert(THINGS, POINTS)
    yield store
    store.close()


def numbers(payloads):
    return [payload["n"] for payload in payloads]


def test_search_is_by_euclidean_distance_on_the_named_vector(store):
    query = np.uint8([9, 200, 77, 130])
    order = np.argsort(((VECTORS[:, 8:] - query.astype(int)) ** 2).sum(axis=1)).tolist()
    anywhere, filtered = store.search(
        THINGS, [Search("b", query, 5), Search("b", query, 5, ["s1", "s3"])]
    )
    assert numbers(anywhere) == order[:5]
    assert numbers(filtered) == [n for n in order if n // 10 in (1, 3)][:5]


def test_sparse_search_is_by_dot_product(store):
    store.optimise()
    [found] = store.search(THINGS, [Search("w", Words(np.int32([3, 7]), np.float32([1, 0.5])), 3)])
    assert numbers(found) == [33, 23, 37]


def test_upserts_replace_and_deletes_take_whole_scenes(store):
    store.upsert(THINGS, POINTS[:5])
    store.delete_scenes(THINGS, ["s1", "unknown"])
    assert store.count(THINGS) == 30
    assert numbers(store.scroll(THINGS, POINTS[8].id, 4)) == [8, 9, 20, 21]


def test_loaded_pages_are_remembered(store):
    assert store.loaded_pages() == set()
    store.mark_loaded(["one", "two"])
    store.mark_loaded(["two", "three"])
    assert store.loaded_pages() == {"one", "two", "three"}
