import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import namedtuple

import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qdrant_client import QdrantClient

from beam_jobs import api
from beam_jobs.library import update
from beam_jobs.storage import files
from sr_engine.imaging.resample import blur
from tests.photos import BUNDLED, json_lines, photo, save, shrink

QUERY = shrink(photo("coffee.png"), 4)
ALL = ["astronaut.png", "coffee.png", "rocket.jpg"]


@pytest.fixture
def index(folder, tmp_path):
    api.index(folder, tmp_path / "index")
    return tmp_path / "index"


def counts(*arguments, **options):
    return {field.name: n for field, n in api.index(*arguments, **options).summary.ListFields()}


def held(index):
    """What a search offers, which has to agree with the records."""
    with api.Library(index) as library:
        matches = library.nearest(QUERY)
    assert not matches.warnings
    assert {m.photo.id for m in matches.found} == set(library.folder.record_ids())
    return sorted(match.photo.path for match in matches.found)


def records(index):
    return {path: path.stat().st_mtime_ns for path in index.glob("scenes/*/[!.]*")}


def test_only_new_and_changed_files_are_read(folder, index, monkeypatch):
    (folder / "bad.jpg").write_text("no")
    api.index(folder, index)
    read, real = [], update.read_photo
    monkeypatch.setattr(update, "read_photo", lambda photo: read.append(photo.path) or real(photo))
    shutil.copy(BUNDLED / "brick.png", folder)
    shutil.copy(BUNDLED / "chelsea.png", folder / "coffee.png")
    assert counts(folder, index) == {"indexed": 2, "unchanged": 3}
    assert sorted(read) == ["brick.png", "coffee.png"]
    assert held(index) == sorted([*ALL, "brick.png"])
    assert not api.neighbors(BUNDLED / "coffee.png", index).found[0].same_photo


def test_moves_are_relinked_without_describing_again(folder, index):
    before = records(index)
    (folder / "coffee.png").rename(folder / "cup.png")
    assert counts(folder, index) == {"moved": 1, "unchanged": 2}
    moved = folder.rename(folder.with_name("elsewhere"))
    assert counts(moved, index) == {"moved": 3}
    assert held(index) == ["astronaut.png", "cup.png", "rocket.jpg"]
    assert records(index) == before


def test_deleted_files_leave_but_an_unplugged_drive_removes_nothing(cli, folder, index, tmp_path):
    drive = tmp_path / "drive"
    save(photo("brick.png"), drive / "brick.png")
    save(photo("grass.png"), folder / "mount" / "grass.png")
    save(photo("gravel.png"), folder / "usb" / "gravel.png")
    (folder / "link").symlink_to(drive)
    api.index(folder, index)
    shutil.rmtree(folder / "usb")
    drive.rename(tmp_path / "away")
    (folder / "mount" / "grass.png").unlink()
    (folder / "rocket.jpg").unlink()
    assert counts(folder, index) == {"gone": 1, "unchanged": 2}
    folder.rename(tmp_path / "unplugged")
    assert cli("index", folder, "--index", index)[0] == 2
    assert api.status(index).counts["indexed"] == len(records(index)) == 5


def test_queries_skip_and_name_what_vanished_or_changed(cli, folder, index, small_file, tmp_path):
    (folder / "rocket.jpg").unlink()
    shutil.copy(BUNDLED / "brick.png", folder / "coffee.png")
    os.utime(folder / "astronaut.png", (0, 0))
    code, out, err = cli("neighbors", small_file, "--index", index, "--json")
    assert code == 0 and [line["uri"] for line in json_lines(out)] == [
        str(folder / "astronaut.png")
    ]
    assert "rocket.jpg: cannot be read" in err and "coffee.png: it has changed" in err
    shutil.rmtree(folder)
    code, _, err = cli(
        "upscale", small_file, "--index", index, "--out", tmp_path / "out", "--method=texture"
    )
    assert code == 1 and "plug its drive in" in err and not (tmp_path / "out").exists()


def test_removal_reaches_every_store_and_lasts(cli, folder, index, tmp_path):
    api.load(index, tmp_path / "copy")
    with api.Library(index) as busy:
        assert cli("remove", folder / "coffee.png", "--index", index)[0] == 0
        assert len(busy.nearest(QUERY).found) == 2
    client, name = QdrantClient(path=str(tmp_path / "copy")), api.status(index).name
    scenes = {p.payload["scene"] for p in client.scroll(f"{name}-segments", limit=99)[0]}
    assert client.count(f"{name}-scenes").count == len(scenes) == 2
    client.close()
    shutil.copy(folder / "coffee.png", folder / "renamed.png")
    assert counts(folder, index) == {"removed": 1, "unchanged": 3}
    assert held(index) == ["astronaut.png", "rocket.jpg"]
    assert counts(folder, index, bring_back=True) == {"indexed": 1, "duplicate": 1, "unchanged": 2}
    assert held(index) == ALL


def test_a_photo_can_be_removed_after_its_file_but_not_by_a_wrong_name(cli, folder, index):
    (folder / "rocket.jpg").unlink()
    assert cli("remove", folder / "coffee.png", "typo.jpg", "--index", index)[0] == 2
    assert cli("remove", folder / "rocket.jpg", "--index", index)[0] == 0
    assert held(index) == ALL[:2]


def test_status_lists_rejections_and_blurred_photos_can_be_kept(cli, folder, index):
    save(blur(photo("chelsea.png"), 4), folder / "soft.png")
    api.index(folder, index)
    status = json.loads(cli("status", "--index", index, "--json")[1])
    assert (status["indexed"], status["blurred"], status["format_version"]) == (3, 1, 1)
    assert status["rejected"][0]["reason"] == "no part of it is sharp"
    assert status["record_bytes"] > 30_000
    assert counts(folder, index, keep_blurred=True) == {"indexed": 1, "unchanged": 3}


XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">
<dc:creator><rdf:Seq><rdf:li>Zoë</rdf:li><rdf:li>Bo</rdf:li></rdf:Seq></dc:creator>
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">CC BY 4.0</rdf:li></rdf:Alt></dc:rights>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.mark.parametrize(
    ("xmp", "expected"),
    [("", ("Åsa", "© Åsa")), ("<broken", ("Åsa", "© Åsa")), (XMP, ("Zoë, Bo", "CC BY 4.0"))],
    ids=["exif", "broken", "xmp"],
)
def test_credit_comes_from_exif_or_xmp(tmp_path, xmp, expected):
    exif = PIL.Image.Exif()
    exif[315], exif[33432] = "Åsa".encode(), "© Åsa".encode()
    path = save(photo("coffee.png"), tmp_path / "a.jpg", exif=exif, xmp=xmp.encode())
    api.index(path, tmp_path / "index")
    credit = api.neighbors(path, tmp_path / "index").found[0].photo.credit
    assert (credit.author, credit.license) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2"),
        ({"descriptors": {"words.npz": "0"}}, "other vocabularies"),
    ],
)
def test_another_format_or_vocabulary_is_refused(cli, folder, index, change, message):
    manifest = index / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    for command in (["index", folder], ["neighbors", folder / "coffee.png"], ["status"]):
        code, _, err = cli(*command, "--index", index)
        assert code == 2 and message in err and "new folder" in err


def test_the_cache_is_disposable_and_may_be_damaged(index):
    for path in index.glob("cache/slot-0/scenes/**/*.json"):
        path.write_text("{")
    assert held(index) == ALL
    shutil.rmtree(index / "cache")
    assert held(index) == ALL


@pytest.mark.parametrize("pattern", ["scenes/*/*", "journal/*"])
def test_the_advice_for_a_damaged_file_works(cli, folder, index, pattern):
    damaged = next(index.glob(pattern))
    damaged.write_bytes(damaged.read_bytes()[:20])
    err = (
        cli("neighbors", folder / "coffee.png", "--index", index)[2]
        + cli("index", folder, "--index", index)[2]
    )
    assert f"{damaged.name} is damaged; delete it" in err and "Traceback" not in err
    damaged.unlink()
    api.index(folder, index)
    assert held(index) == ALL


def test_open_libraries_share_an_index_and_see_new_photos(folder, index):
    with api.Library(index) as first, api.Library(index) as second:
        api.index(BUNDLED / "brick.png", index)
        assert [len(library.nearest(QUERY).found) for library in (first, second)] == [4, 4]


@pytest.mark.parametrize("writes", range(8))
def test_a_disk_that_fills_at_any_write_loses_nothing(cli, folder, tmp_path, monkeypatch, writes):
    allowance, real, index = iter(range(writes)), os.fsync, tmp_path / "index"

    def fsync(descriptor):
        if next(allowance, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        code, _, err = cli("index", folder, "--index", index, "--direct_num_workers", 1)
    assert code == 0 or ("No space left" in err and "Traceback" not in err)
    before = records(index)
    api.index(folder, index)
    assert held(index) == ALL and before.items() <= records(index).items()


def test_an_index_on_a_full_disk_still_answers(cli, folder, index, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    assert cli("index", BUNDLED / "brick.png", "--index", index)[0] == 1
    assert len(api.neighbors(folder / "coffee.png", index).found) == 3


@pytest.mark.parametrize("moment", ["scenes/*/[!.]*", "cache/slot-0/segments"])
def test_the_same_command_finishes_after_a_kill(tmp_path, moment):
    for n in range(40):
        save(photo("astronaut.png")[n:], tmp_path / "photos" / f"{n}.jpg")
    index = tmp_path / "index"
    command = [sys.executable, "-m", "beam_jobs", "index", tmp_path / "photos", "--index", index]
    with subprocess.Popen(command) as process:
        while not any(index.glob(moment)) and process.poll() is None:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    before = records(index)
    api.Library(index).close()
    api.index(tmp_path / "photos", index)
    assert before.items() <= records(index).items()
    assert len(api.neighbors(BUNDLED / "coffee.png", index, k=50).found) == 40


CONTENTS = [(BUNDLED / name).read_bytes() for name in ("rocket.jpg", "brick.png", "camera.png")]
states = st.dictionaries(
    st.sampled_from(["a.png", "b.png", "c.png"]), st.sampled_from(range(3)), min_size=1
)


@settings(max_examples=8)
@given(st.lists(states, min_size=2, max_size=3))
def test_any_history_ends_as_a_fresh_index_would(tmp_path_factory, history):
    root = tmp_path_factory.mktemp("history")
    for state in history:
        shutil.rmtree(root / "photos", ignore_errors=True)
        for name, content in state.items():
            files.write(str(root / "photos" / name), CONTENTS[content])
        api.index(root / "photos", root / "index")
    assert sorted(state[name] for name in held(root / "index")) == sorted(set(state.values()))


def test_removing_a_vacated_folder_spares_what_moved_out_of_it(cli, folder, index, tmp_path):
    moved = folder.rename(tmp_path / "keep")
    api.index(moved, index)
    assert cli("remove", folder, "--index", index)[0] == 2
    api.remove([moved / "coffee.png"], index)
    save(photo("brick.png"), folder / "coffee.png")
    assert counts(folder, index) == {"indexed": 1}


def test_an_edited_removed_photo_stays_out_and_is_named(cli, folder, index):
    api.remove([folder / "rocket.jpg"], index)
    save(photo("rocket.jpg"), folder / "rocket.jpg")
    assert "rocket.jpg: a removed photo had this path" in cli("index", folder, "--index", index)[2]
    assert held(index) == ALL[:2]


def test_a_duplicate_stands_in_for_a_vanished_file(folder, index):
    shutil.copy(folder / "coffee.png", folder / "twin.png")
    api.index(folder, index)
    (folder / "coffee.png").unlink()
    assert held(index) == ["astronaut.png", "rocket.jpg", "twin.png"]


def test_a_copy_of_an_index_leaves_the_stores_of_the_original_alone(folder, index, tmp_path):
    api.load(index, tmp_path / "store")
    shutil.copytree(index, tmp_path / "twin", ignore=shutil.ignore_patterns("cache"))
    api.remove([folder / "coffee.png"], tmp_path / "twin")
    assert api.load(index, tmp_path / "store") == 3
