"""One contract for every store. Set SCENESR_TEST_QDRANT to a URL to include a real server."""

import os
import uuid
from contextlib import closing
from dataclasses import replace
from http import HTTPStatus

import httpx
import numpy as np
import pytest

from beam_jobs.qdrant import faults
from beam_jobs.qdrant.client import ClientStore
from beam_jobs.qdrant.edge import EdgeStore
from beam_jobs.qdrant.store import Collection, Point, QdrantUnavailableError, Search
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
CLIENTS = [":memory:", "stand-in", *SERVERS]


@pytest.fixture(params=CLIENTS)
def location(request):
    return request.getfixturevalue("server").url if request.param == "stand-in" else request.param


@pytest.fixture
def store(location, tmp_path):
    if location == "edge":
        store = EdgeStore(tmp_path / "edge", [THINGS])
    else:
        store = ClientStore(location, f"test-{uuid.uuid4().hex}")
        store.create([THINGS])
    store.upsert(THINGS, POINTS)
    yield store
    store.close()


on_every_store = pytest.mark.parametrize("location", ["edge", *CLIENTS], indirect=True)


def numbers(payloads):
    return [payload["n"] for payload in payloads]


@on_every_store
def test_search_is_by_euclidean_distance_on_the_named_vector(store):
    query = np.uint8([9, 200, 77, 130])
    order = np.argsort(((VECTORS[:, 8:] - query.astype(int)) ** 2).sum(axis=1)).tolist()
    anywhere, filtered = store.search(
        THINGS, [Search("b", query, 5), Search("b", query, 5, ["s1", "s3"])]
    )
    assert numbers(anywhere) == order[:5]
    assert numbers(filtered) == [n for n in order if n // 10 in (1, 3)][:5]


@on_every_store
def test_sparse_search_is_by_dot_product(store):
    store.optimise()
    [found] = store.search(THINGS, [Search("w", Words(np.int32([3, 7]), np.float32([1, 0.5])), 3)])
    assert numbers(found) == [33, 23, 37]


@on_every_store
def test_upserts_replace_and_deletes_take_whole_scenes(store):
    store.upsert(THINGS, POINTS[:5])
    store.delete_scenes(THINGS, ["s1", "unknown"])
    assert store.count(THINGS) == 30
    assert numbers(store.scroll(THINGS, POINTS[8].id, 4)) == [8, 9, 20, 21]


@on_every_store
def test_loaded_pages_are_remembered(store):
    assert store.loaded_pages() == set()
    store.set_loaded({"one", "two"})
    store.set_loaded({"two", "three"})
    assert store.loaded_pages() == {"two", "three"}


def test_a_collection_gains_new_vectors_and_those_of_a_new_length(location):
    later = replace(THINGS, vectors={"a": 2, "b": 4, "c": 3}, sparse=["w", "x"])
    store = ClientStore(location, f"test-{uuid.uuid4().hex}")
    store.create([THINGS])
    store.upsert(THINGS, POINTS)
    store.create([later])
    vectors = {"a": np.uint8([1, 2]), "c": np.uint8([3, 4, 5]), "x": POINTS[0].vectors["w"]}
    store.upsert(later, [Point("f" * 32, vectors, {"n": 99})])
    searches = [Search(name, v, 5) for name, v in vectors.items()] + [
        Search("b", VECTORS[7, 8:], 1)
    ]
    assert list(map(numbers, store.search(later, searches))) == [[99], [99], [99], [7]]


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a busy server is given, none of which pass."""
    waits, real = [], faults._wait
    monkeypatch.setattr(faults, "_wait", lambda state: waits.append(real(state)) or 0)
    return waits


def test_a_server_that_is_too_busy_counts_as_unavailable(server, waits):
    server.refusal = HTTPStatus.TOO_MANY_REQUESTS
    with pytest.raises(QdrantUnavailableError, match="Too Many Requests"):
        ClientStore(server.url, "test").exists()


@pytest.mark.parametrize(
    ("retry_after", "expected"),
    [("7", [7, 7, 7]), ("", [0.5, 1, 2]), ("Sun, 06 Nov 1994 08:49:37 GMT", [0.5, 1, 2])],
)
def test_a_429_is_waited_out_in_any_form(server, waits, retry_after, expected):
    server.refusals, server.retry_after = [HTTPStatus.TOO_MANY_REQUESTS] * 3, retry_after
    assert not ClientStore(server.url, "test").exists() and waits == expected


@pytest.mark.parametrize(
    ("url", "requested"),
    [
        ("https://qdrant.example", "https://qdrant.example/collections/"),
        ("https://qdrant.example/behind/proxy", "https://qdrant.example/behind/proxy/collections/"),
        ("https://qdrant.example:6333", "https://qdrant.example:6333/collections/"),
        ("http://qdrant.example", "http://qdrant.example:6333/collections/"),
        ("http://qdrant.example:80", "http://qdrant.example/collections/"),
    ],
)
def test_a_url_without_a_port_means_443_for_https_and_else_qdrants_own(monkeypatch, url, requested):
    def refuse(_, request):
        sent.append(str(request.url))
        raise httpx.ConnectError("refused")

    sent = []
    monkeypatch.setattr(httpx.Client, "send", refuse)  # nothing leaves the process
    with pytest.raises(QdrantUnavailableError) as raised:
        ClientStore(url, "test").exists()
    assert sent == [f"{requested}test-journal/exists"]
    assert ("names no port" in str(raised.value)) == (url.count(":") == 1)


@pytest.mark.parametrize("page", [b"<html>Welcome</html>", b"", b"{}", b"[]"])
def test_another_web_servers_page_is_named_as_such(monkeypatch, page):
    monkeypatch.setattr(
        httpx.HTTPTransport, "handle_request", lambda *_: httpx.Response(200, content=page)
    )
    with pytest.raises(QdrantUnavailableError, match="not that of a Qdrant server"):
        ClientStore("http://127.0.0.1:1", "test").exists()


def test_a_key_stays_out_of_a_message_when_the_server_escapes_it(server, monkeypatch):
    server.key = "right"
    monkeypatch.setenv("QDRANT_API_KEY", 'hunter"2\\')
    with pytest.raises(QdrantUnavailableError, match="refused the key") as raised:
        ClientStore(server.url, "test").exists()
    assert "hunter" not in str(raised.value)


@pytest.mark.parametrize(("version", "count"), [(None, len(POINTS)), ("0.1.0", 0)])
def test_only_the_version_of_edge_that_wrote_a_folder_reads_it(
    version, count, tmp_path, monkeypatch
):
    with closing(EdgeStore(tmp_path, [THINGS])) as store:
        store.upsert(THINGS, POINTS)
        store.set_loaded({"page"})
    if version:
        monkeypatch.setattr("beam_jobs.qdrant.seal._EDGE_VERSION", version)
    with closing(EdgeStore(tmp_path, [THINGS])) as store:
        assert store.count(THINGS) == count
