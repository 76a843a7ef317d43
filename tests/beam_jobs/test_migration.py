"""An index of format 1, as its release wrote it."""

import itertools
import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from beam_jobs import api
from beam_jobs.library import features
from beam_jobs.library.folder import IndexFolder
from beam_jobs.library.mending import decode_for_index
from beam_jobs.library.migration import migrated
from beam_jobs.library.records import Scene
from tests import format1
from tests.indexes import QUERY, counts_of, files_holding, held, index_plainly, records
from tests.interleaving import Command, stops_at_writes
from tests.photos import photo, save, shrink

AUTHORS = {"coffee.jpg": "Author of coffee", "moved.jpg": "Author of astronaut", "crawl": "Bo"}
COUNTS = {"indexed": 3, "duplicate": 1, "blurred": 1, "unreadable": 1, "removed": 2, "result": 0}


@pytest.fixture(params=["embedded", "server"])
def old(request, tmp_path, server):
    return format1.unpack(tmp_path, server if request.param == "server" else None)


def authors(library):
    matches = library.nearest(QUERY)
    assert not matches.warnings
    return {m.photo.path.partition("/")[0]: m.photo.credit.author for m in matches.found}


def snapshot(index):
    kept = (path for path in index.rglob("*") if path.is_file() and "cache" not in path.parts)
    return {path: path.read_bytes() for path in kept}


def test_it_answers_as_it_is_and_migrates_without_describing_or_loading_again(old, server):
    photos, index = old
    before, described = snapshot(index), records(index)
    with api.Library(index) as library:
        assert authors(library) == AUTHORS
        assert (api.status(index).format_version, api.status(index).counts) == (1, COUNTS)
        assert snapshot(index) == before
        assert counts_of(api.index(photos, index)) == {"unchanged": 7}
        assert authors(library) == AUTHORS
        assert records(index) == described
        assert all(name.endswith("-journal") for name in server.upserted)
        status = api.status(index)
        assert (status.format_version, status.counts, status.damaged) == (2, COUNTS, [])
        assert status.qdrant == json.loads(before[index / "manifest.json"])["qdrant"]
        assert not list(index.glob("journal/*"))
        api.remove([photos / "moved.jpg"], index)
        assert authors(library).keys() == {"coffee.jpg", "crawl"}


def test_its_removals_hold_and_become_unreadable(old):
    photos, index = old
    old_cache = index / "cache" / "slot-3" / "scenes" / "payload"
    old_cache.parent.mkdir(parents=True)
    old_cache.write_text("chelsea.jpg")
    assert files_holding("Author of chelsea", index)
    (photos / "chelsea.jpg").rename(photos / "renamed.jpg")
    save(photo("brick.png"), photos / "brick.jpg")  # it was deleted after its removal
    assert index_plainly(photos, index) == {"removed": 2, "unchanged": 6}
    assert not files_holding("chelsea", index) and not files_holding("brick", index)
    assert index_plainly(photos, index, bring_back=True)["indexed"] == 2


def test_remove_migrates_it_and_reaches_its_server(old, server):
    photos, index = old
    api.remove([photos / "twin.jpg"], index)
    assert len(held(index)) == 2 and not files_holding("coffee", index)
    if api.status(index).qdrant:
        assert server.client.count(f"{api.status(index).name}-scenes").count == 2


def test_a_migration_may_be_killed_at_any_write_or_overtaken_by_another(tmp_path):
    def migrate(index):
        migrated(IndexFolder.open(index))

    with stops_at_writes():
        for stops, is_killed in (
            (n, kill) for n in itertools.count(0, 2) for kill in (True, False)
        ):
            photos, index = format1.unpack(tmp_path / f"{stops}-{is_killed}")
            command = Command(migrate, index).advance(stops)
            if command.is_over:
                break
            if is_killed:
                command.kill()
            assert api.status(index).counts == COUNTS
            migrate(index)
            api.remove([photos / "moved.jpg"], index)
            command.finish()
            status = api.status(index)
            assert status.counts == COUNTS | {"indexed": 2, "removed": 3} and not status.damaged
            assert not files_holding("chelsea", index) and not files_holding("moved", index)
    assert stops > 20


KILLED_WHILE_WRITING_A_PAGE = """
import os, signal, sys
from beam_jobs import api
def die_at_a_page(old, new, replace=os.replace):
    return os.kill(os.getpid(), signal.SIGKILL) if "/catalog/" in str(new) else replace(old, new)
os.replace = die_at_a_page
api.load(sys.argv[1], sys.argv[2])
"""


def test_a_real_kill_leaves_an_index_that_answers_and_migrates(tmp_path):
    photos, index = format1.unpack(tmp_path)
    command = [sys.executable, "-c", KILLED_WHILE_WRITING_A_PAGE, index, tmp_path / "store"]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert list(index.glob("catalog/*.partial")) and len(held(index)) == 3
    assert index_plainly(photos, index) == {"unchanged": 7}
    assert not list(index.rglob("*.partial"))


def test_its_crawl_manifest_still_gives_credits(tmp_path):
    photos, index = format1.unpack(tmp_path)
    shutil.rmtree(index)
    api.index(photos / "crawl", index)
    [match] = api.neighbors(save(shrink(photo("coffee.png"), 4), tmp_path / "a.png"), index).found
    assert match.photo.credit.author == "Bo"


def test_a_feature_that_keeps_its_version_keeps_its_values(tmp_path):
    """If this fails, a feature has changed: raise its revision in library/features.py."""
    photos, index = format1.unpack(tmp_path)
    with api.Library(index) as library:
        match = next(m for m in library.nearest(QUERY).found if m.photo.path == "moved.jpg")
    stored = Scene(library.folder.read_record(match.photo.id))
    fresh = Scene(features.describe("", decode_for_index((photos / "moved.jpg").read_bytes())))
    same = {
        name for name, v in features.versions().items() if stored.record.versions.get(name) == v
    }
    for name in same & stored.descriptor.keys():
        assert np.abs(stored.descriptor[name] - fresh.descriptor[name].astype(int)).mean() < 0.5
    if "preview" in same:
        assert np.abs(stored.preview() - fresh.preview().astype(int)).mean() < 0.5
    if "segments" in same:
        assert np.mean(stored.segments.labels == fresh.segments.labels) > 0.95
    if "words" in same:
        assert np.isin(stored.words.indices, fresh.words.indices).mean() > 0.9


def test_a_manifest_written_anew_does_not_cost_it_its_journal(tmp_path):
    photos, index = format1.unpack(tmp_path)
    (index / "manifest.json").write_text(json.dumps({"format_version": 2, "name": "any"}))
    assert api.status(index).counts == COUNTS
    index_plainly(photos / "crawl", index)
    assert api.status(index).counts == COUNTS and len(held(index)) == 3
    assert not list(index.glob("journal/*"))


def test_a_resaved_copy_of_a_photo_that_it_removed_stays_out_when_it_moves_on(tmp_path):
    photos, index = format1.unpack(tmp_path)
    migrated(IndexFolder.open(index))
    save(shrink(photo("chelsea.png"), 2), photos / "chelsea.jpg", quality=60)
    index_plainly(photos, index)
    (photos / "chelsea.jpg").rename(photos / "elsewhere.jpg")
    index_plainly(photos, index)
    assert "elsewhere.jpg" not in held(index)


def test_the_run_that_migrates_it_can_bring_a_photo_back(tmp_path):
    photos, index = format1.unpack(tmp_path)
    index_plainly(photos, index, bring_back=True)
    assert "chelsea.jpg" in held(index)


def test_a_cut_journal_is_named_and_only_index_migrates_it(cli, tmp_path):
    photos, index = format1.unpack(tmp_path)
    page = max(index.glob("journal/*"), key=lambda path: path.stat().st_size)
    page.write_bytes(page.read_bytes()[:20])
    before = snapshot(index)
    assert api.status(index).damaged == [f"journal/{page.name}"]
    for command in (["load", "--qdrant", tmp_path / "store"], ["remove", photos / "moved.jpg"]):
        code, _, err = cli(*command, "--index", index)
        assert code == 1 and "run `scenesr index`" in err and snapshot(index) == before
    index_plainly(photos, index)
    assert len(held(index)) == 3 and not api.status(index).damaged
    api.remove([photos / "moved.jpg"], index)
    assert len(held(index)) == 2


def test_any_migration_deletes_its_cache(tmp_path):
    _, index = format1.unpack(tmp_path)
    old_cache = index / "cache" / "slot-0" / "scenes" / "payload"
    old_cache.parent.mkdir(parents=True)
    old_cache.write_text("chelsea.jpg")
    api.load(index, tmp_path / "store")
    assert not files_holding("chelsea", index)
