"""Damage to an index's own files is noticed and mended, and a fault in one photo stops no other."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

from beam_jobs import api
from beam_jobs.library import features
from beam_jobs.library.collections import CACHED_COLLECTIONS
from beam_jobs.qdrant.seal import Seal
from beam_jobs.query import results
from beam_jobs.storage.photos import content_id
from sr_engine.imaging import decode
from tests.indexes import ALL, QUERY, files_holding, held, index_plainly, records
from tests.photos import encoded, json_lines, photo, save

DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:20]),
    "cut to a byte": lambda path: path.write_bytes(path.read_bytes()[:1]),
    "emptied": lambda path: path.write_bytes(b""),
    "deleted": lambda path: path.unlink(),
}


def coffee_files(folder, index):
    scene = content_id((folder / "coffee.png").read_bytes())
    names = {
        "record": f"scenes/{scene[:2]}/{scene}",
        "page": f"catalog/{scene[:2]}",
        "head": "head",
    }
    return {kind: index / name for kind, name in names.items()}


def test_emptying_any_file_of_the_cache_changes_no_answer(index):
    def answer():
        with api.Library(index) as library:
            matches = library.random(0)
            scenes = [match.scene for match in matches.found]
            return matches.warnings, library.match_segments(scenes[0].segments, scenes)

    expected, slot = answer(), index / "cache" / "slot-0"
    paths = sorted(path for path in slot.rglob("*") if path.is_file() and path.stat().st_size)
    assert len(paths) > 20 and any(expected[1])
    for path in paths:  # rebuilding for each would take long
        aside = path.rename(index / "aside")
        path.touch()
        assert not Seal(slot, CACHED_COLLECTIONS).is_intact()
        aside.replace(path)
        assert Seal(slot, CACHED_COLLECTIONS).is_intact()
    for pattern in ("seal.json", "scenes/**/*.json", "segments/**/*.mmap"):
        next(slot.glob(pattern)).write_bytes(b"")
        assert answer() == expected
    shutil.rmtree(index / "cache")
    assert answer() == expected


def test_a_cache_that_is_damaged_while_in_use_is_rebuilt(index):
    with api.Library(index) as library:
        for path in index.glob("cache/slot-0/*/**/*"):
            if path.is_file():
                path.write_bytes(b"")
        assert library.same_place(QUERY).found[0].photo.path == "coffee.png"


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", ["record", "page", "head"])
def test_status_names_a_damaged_file_and_index_mends_it(cli, folder, index, kind, damage):
    DAMAGE[damage](path := coffee_files(folder, index)[kind])
    code, out, _ = cli("status", "--index", index)
    assert code == 1 and f"Damaged: {path.relative_to(index)}; run `scenesr index`" in out
    mended = {} if kind == "head" else {"mended": 1}
    assert index_plainly(folder, index) == {"unchanged": 3} | mended
    assert cli("status", "--index", index)[0] == 0 and held(index) == ALL


@pytest.mark.parametrize("has_cache", [True, False])
@pytest.mark.parametrize("kind", ["record", "page", "head"])
def test_a_query_gets_past_a_damaged_file(folder, index, kind, has_cache):
    DAMAGE["cut"](coffee_files(folder, index)[kind])
    if not has_cache:
        shutil.rmtree(index / "cache")
    with api.Library(index) as library:
        assert library.same_place(QUERY).found[0].load().size == (400, 600)


def test_a_result_made_without_a_lost_photo_says_so_and_is_made_again(cli, folder, index, tmp_path):
    def upscale():
        [outcome] = api.upscale(small, tmp_path / "out", index=index)
        return outcome.status, outcome.warnings, len(results.read_record(outcome.output).sources)

    small = save(QUERY, tmp_path / "small.png")
    DAMAGE["cut"](coffee_files(folder, index)["record"])
    (folder / "coffee.png").rename(tmp_path / "away.png")
    lost = "skipped library photo coffee.png: its record is damaged, and the photo cannot be read"
    assert upscale() == ("ok", [lost], 0)
    (tmp_path / "away.png").rename(folder / "coffee.png")
    assert [upscale(), upscale()] == [("ok", [], 1), ("skipped", [], 1)]


def test_a_damaged_note_of_a_store_is_named_and_load_mends_it(cli, folder, index, tmp_path):
    api.load(index, tmp_path / "store")
    DAMAGE["cut"](note := next(index.glob("copies/*")))
    assert json.loads(cli("status", "--index", index, "--json")[1])["damaged"] == [
        f"copies/{note.name}"
    ]
    code, _, err = cli("remove", folder / "rocket.jpg", "--index", index)
    assert code == 1 and note.name in err and "scenesr load" in err
    assert api.load(index, tmp_path / "store") == 2 and not api.status(index).damaged


def test_a_damaged_ban_still_holds(folder, index):
    api.remove([folder / "rocket.jpg"], index)
    for path in index.glob("removed/*"):
        DAMAGE["emptied"](path)
    index_plainly(folder.rename(folder.with_name("renamed")), index)
    assert held(index) == ALL[:2]


def test_a_manifest_can_be_written_anew(cli, folder, index):
    before, name = records(index), api.status(index).name
    DAMAGE["cut"](index / "manifest.json")
    code, _, err = cli("status", "--index", index)
    assert code == 2 and "docs/index-format.md" in err
    (index / "manifest.json").write_text(json.dumps({"format_version": 2, "name": name}))
    assert held(index) == ALL and records(index) == before


def test_points_that_a_server_has_lost_are_loaded_again(folder, index, server):
    index_plainly(folder, index, server=server.url)
    scene = content_id((folder / "coffee.png").read_bytes())
    lost = f"{scene[:8]}-{scene[8:12]}-{scene[12:16]}-{scene[16:20]}-{scene[20:]}"
    server.client.delete(f"{api.status(index).name}-scenes", [lost])
    assert len(api.neighbors(folder / "coffee.png", index).found) == 2
    index_plainly(folder, index)
    assert held(index) == ALL


def test_a_rerun_clears_half_written_results(small_file, tmp_path):
    draft = tmp_path / "out" / f".{'0' * 32}.partial"
    draft.parent.mkdir()
    draft.touch()
    api.upscale(small_file, draft.parent, api.Settings(method="bicubic"))
    assert sorted(path.suffix for path in draft.parent.iterdir()) == ["", ".json", ".png"]


def test_an_unexpected_fault_fails_one_photo_which_the_next_run_tries_again(
    cli, folder, tmp_path, monkeypatch
):
    def describe(scene, image, real=features.describe):
        return 1 / 0 if image.size == (400, 600) else real(scene, image)

    with monkeypatch.context() as patch:
        patch.setattr(features, "describe", describe)
        code, out, err = cli("index", folder, "--index", tmp_path / "index")
    assert code == 1 and out.startswith("2 indexed")
    assert "coffee.png: a fault in scenesr (ZeroDivisionError" in err
    assert index_plainly(folder, tmp_path / "index") == {"indexed": 1, "unchanged": 2}


def test_an_unexpected_fault_fails_one_input_of_a_batch(cli, tmp_path, monkeypatch):
    def enlarge(image, *arguments, real=results.enlarge, **options):
        return [][0] if image.size[0] == 11 else real(image, *arguments, **options)

    monkeypatch.setattr(results, "enlarge", enlarge)
    for height in (10, 11, 12):
        save(QUERY[:height], tmp_path / "in" / f"{height}.png")
    code, out, _ = cli(
        "upscale", tmp_path / "in", "--out", tmp_path / "out", "--method=bicubic", "--json"
    )
    statuses = {line["input"][-6:]: line["status"] for line in json_lines(out)}
    assert code == 1 and statuses == {"10.png": "ok", "11.png": "failed", "12.png": "ok"}


WITH_LITTLE_MEMORY = """
import re, resource, sys
from tests.indexes import index_plainly
index_plainly(sys.argv[1] + "/coffee.png", sys.argv[2])
used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
resource.setrlimit(resource.RLIMIT_DATA, (used + 400_000_000,) * 2)
index_plainly(*sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_photo_too_large_for_memory_is_one_failed_item(folder, tmp_path):
    PIL.Image.new("1", (12_000, 13_000)).save(folder / "big.png")
    command = [sys.executable, "-c", WITH_LITTLE_MEMORY, folder, tmp_path / "index"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    [rejected] = api.status(tmp_path / "index").rejected
    assert (rejected.photo.path, rejected.reason) == ("big.png", "there was not enough memory")
    assert held(tmp_path / "index") == ALL


@pytest.mark.parametrize(("side", "at_once"), [(64, 4), (65, 1)])
def test_large_decodes_take_turns(monkeypatch, side, at_once):
    inside, counts, together = set(), [], threading.Barrier(at_once, timeout=60)

    def read(*arguments, real=decode.PillowReader.read):
        inside.add(threading.get_ident())
        together.wait()
        time.sleep(0.02)
        counts.append(len(inside))
        inside.remove(threading.get_ident())
        return real(*arguments)

    monkeypatch.setattr(decode, "_LARGE_PIXELS", 64 * 64)
    monkeypatch.setattr(decode.PillowReader, "read", read)
    data = encoded(np.ascontiguousarray(photo("coffee.png")[:side, :side]), "PNG")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode.decode, [data] * 4))
    assert max(counts) == at_once


def test_a_damaged_page_does_not_turn_a_deleted_backup_into_its_originals(cli, folder, tmp_path):
    backup, index = shutil.copytree(folder, tmp_path / "backup"), tmp_path / "index"
    index_plainly(backup, index)
    index_plainly(folder, index)
    shutil.rmtree(backup)
    DAMAGE["emptied"](coffee_files(folder, index)["page"])
    code, _, err = cli("remove", backup, "--index", index)
    assert code == 1 and "Run `scenesr index`" in err and not list(index.glob("removed/*"))
    index_plainly(folder, index)
    assert cli("remove", backup, "--index", index)[0] == 0 and held(index) == ALL


@pytest.mark.parametrize("shares_the_page", [False, True])
def test_remove_leaves_a_damaged_page_and_its_other_records_to_index(
    folder, index, shares_the_page
):
    coffee, data = coffee_files(folder, index), (folder / "rocket.jpg").read_bytes()
    while (content_id(data)[:2] == coffee["page"].name) != shares_the_page:
        data += b"\0"
    (folder / "rocket.jpg").write_bytes(data)
    (folder / "coffee.png").rename(folder / "moved.png")  # so its record names the wrong file
    index_plainly(folder, index)
    coffee["page"].write_bytes(coffee["page"].read_bytes()[:-1])
    api.remove([folder / "rocket.jpg"], index)
    assert coffee["record"].exists() and len(records(index)) == 2
    assert api.status(index).damaged == [f"catalog/{coffee['page'].name}"]
    assert not files_holding("rocket.jpg", index)
    index_plainly(folder, index)
    assert held(index) == ["astronaut.png", "moved.png"] and not api.status(index).damaged


def test_a_photo_removed_with_a_cut_record_is_known_when_resaved(folder, index):
    DAMAGE["cut"](coffee_files(folder, index)["record"])
    api.remove([folder / "coffee.png"], index)
    (folder / "coffee.png").write_bytes(encoded(photo("coffee.png"), "JPEG"))
    index_plainly(folder, index)
    index_plainly(folder.rename(folder.with_name("renamed")), index)
    assert held(index) == ["astronaut.png", "rocket.jpg"]


def test_a_missing_manifest_is_not_taken_for_a_missing_index(cli, folder, index):
    DAMAGE["deleted"](index / "manifest.json")
    for command in (["status"], ["index", folder]):
        code, _, err = cli(*command, "--index", index)
        assert code == 2 and "docs/index-format.md" in err
    assert not (index / "manifest.json").exists()
