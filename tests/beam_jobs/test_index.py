import json
import shutil
import socket

import numpy as np
import pytest
from qdrant_client import QdrantClient

from beam_jobs import api
from beam_jobs.library.features import describe
from beam_jobs.library.records import Scene
from beam_jobs.qdrant import client
from sr_engine.features.scene import SceneView
from sr_engine.imaging.decode import decode
from sr_engine.imaging.resample import blur
from sr_engine.matching.distance import segment_distances
from tests.photos import BUNDLED, LIBRARY, json_lines, photo, save, shrink


def test_every_file_is_counted_and_bad_ones_stop_nothing(cli, folder, tmp_path):
    shutil.copy(folder / "coffee.png", folder / "copy.png")
    save(blur(photo("chelsea.png"), 4), folder / "soft.png")
    (folder / "cut.jpg").write_bytes((folder / "rocket.jpg").read_bytes()[:5000])
    code, out, err = cli("index", folder, "--index", tmp_path / "index", "--json")
    assert code == 1
    assert (
        json.loads(out).items()
        >= {"indexed": 3, "blurred": 1, "duplicate": 1, "unreadable": 1}.items()
    )
    assert "cut.jpg: damaged image" in err and "soft.png: no part of it is sharp" in err
    assert len(api.neighbors(folder / "coffee.png", tmp_path / "index").found) == 3


def test_neighbors_come_best_first_with_a_sheet(cli, shared_index, small_file, tmp_path):
    sheet = tmp_path / "sheet.png"
    code, out, _ = cli(
        "neighbors", small_file, "--index", shared_index, "-k", 3, "--json", "--sheet", sheet
    )
    lines = json_lines(out)
    assert code == 0 and len(lines) == 3
    assert lines[0]["uri"] == str(BUNDLED / "motorcycle_right.png")
    assert lines[0]["same_place"] and not lines[0]["same_photo"]
    assert lines[1]["distance"] <= lines[2]["distance"]
    assert api.read_image(sheet).size[1] > 4 * 200


def test_segments_match_as_an_exhaustive_search_would(shared_index, small_file):
    rgb = api.read_image(small_file).rgb()
    ours = SceneView(rgb).segments()
    with api.Library(shared_index) as library:
        scenes = [match.scene for match in library.nearest(rgb).found]
        pairs = library.match_segments(ours, scenes)
    found = {(mine, place, theirs) for place, some in enumerate(pairs) for mine, theirs in some}
    every = [
        (p, n, d)
        for p, scene in enumerate(scenes)
        for n, d in enumerate(scene.segments.descriptors)
    ]
    expected = {
        (mine, *every[rank][:2])
        for mine, descriptor in enumerate(ours.descriptors)
        for rank in np.argsort(segment_distances(descriptor, [d for *_, d in every]))[:5]
    }
    assert len(found) == len(expected) and len(found & expected) >= 0.95 * len(expected)


def test_random_scenes_depend_on_the_seed_alone(shared_index):
    with api.Library(shared_index) as library:
        draws = [tuple(m.uri for m in library.random(seed, 3).found) for seed in (*range(6), 0)]
        assert len(library.random(1, 20).found) == len(LIBRARY)
    assert draws[0] == draws[-1] and len(set(draws)) > 1


def test_a_record_keeps_the_size_of_a_photo_that_was_decoded_small():
    image = decode((BUNDLED / "hubble_deep_field.jpg").read_bytes(), long_side=200)
    assert image.size == (218, 250)
    assert Scene(describe("ab" * 16, image)).size == (872, 1000)


@pytest.mark.parametrize("name", ["coffee.png", "rocket.jpg", "brick.png"])
def test_a_thumbnail_finds_its_original(cli, shared_index, tmp_path, name):
    small = save(shrink(api.read_image(BUNDLED / name).rgb(), 6), tmp_path / "small.jpg")
    first, *rest = json_lines(
        cli("neighbors", small, "--index", shared_index, "--json", "--features")[1]
    )
    assert (first["uri"], first["same_place"], first["same_photo"]) == (
        str(BUNDLED / name),
        True,
        True,
    )
    assert len(first["features"]) == 8 and not any(line["same_place"] for line in rest)


def test_a_folder_with_other_files_is_not_taken_over(cli, folder):
    code, _, err = cli("index", folder, "--index", folder)
    assert code == 2 and "folder of its own" in err


def test_an_unreachable_server_is_named_before_any_work(cli, folder, tmp_path):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        code, _, err = cli("index", folder, "--index", tmp_path / "index", "--qdrant", url)
    assert code == 1 and url in err
    assert not (tmp_path / "index" / "scenes").exists()
    assert cli("index", folder, "--index", tmp_path / "index")[0] == 0


@pytest.mark.parametrize("url", ["localhost:6333", "http://me:secret@localhost:6333"])
def test_a_wrong_server_url_is_refused_and_not_echoed(cli, folder, tmp_path, url):
    code, _, err = cli("index", folder, "--index", tmp_path / "index", "--qdrant", url)
    assert code == 2 and "secret@" not in err


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_index_on_a_server_uses_only_its_own_collections_and_stores_no_key(
    folder, small_file, tmp_path, monkeypatch
):
    """The client's local mode stands in for the server."""
    server, keys = QdrantClient(":memory:"), set()
    server.create_collection("scenes", {})
    monkeypatch.setattr(server, "close", lambda: None)
    monkeypatch.setattr(
        client, "QdrantClient", lambda url, api_key, **_: keys.add(api_key) or server
    )
    monkeypatch.setenv("QDRANT_API_KEY", "secret-key")
    index = tmp_path / "index"
    api.index([folder, BUNDLED / "motorcycle_right.png"], index, qdrant="http://127.0.0.1:1")
    api.remove([folder / "coffee.png"], index)
    [outcome] = api.upscale(
        small_file, tmp_path / "out", api.Settings(method="texture"), index=index
    )
    assert outcome.status == "ok" and keys == {"secret-key"} and not any(index.glob("cache/*"))
    assert (
        server.count(f"{api.status(index).name}-scenes").count,
        server.count("scenes").count,
    ) == (3, 0)
    assert not any(b"secret-key" in path.read_bytes() for path in tmp_path.rglob("*.json"))
