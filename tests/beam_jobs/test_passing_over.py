"""Housekeeping folders, --exclude, and files of other types."""

import json
import os
import shutil

import pytest

from beam_jobs.storage import files
from beam_jobs.storage.passing_over import StandingExclusions, exclusions
from beam_jobs.storage.photos import find_photos, require_photos
from sr_engine.errors import UsageError
from tests.indexes import ALL, held, index_plainly

HOUSEKEEPING = [
    "2020/@eaDir/a.jpg/SYNOPHOTO_THUMB_XL.jpg",
    "2020/SYNOFILE_THUMB_M.jpg",
    "#recycle/2020/a.jpg",
    "#snapshot/GMT+01-2020.01.01/a.jpg",
    "@Recycle/a.jpg",
    "@Recently-Snapshot/GMT+01/a.jpg",
    "2020/.@__thumb/a.jpg",
    "$Recycle.Bin/S-1-5-21/$R0A.jpg",
    ".Trash-1000/files/a.jpg",
    "__MACOSX/a.jpg",
    "Lightroom/Catalog Previews.lrdata/0/a.jpg",
    "Shoot/CaptureOne/Cache/Thumbnails/a.jpg",
    "Photos Library.photoslibrary/resources/derivatives/0/a.jpeg",
    "iPhoto Library.photolibrary/Thumbnails/2010/a.jpg",
    "data/appdata_oc1/preview/1/256-256.jpg",
    "data/ann/files_trashbin/files/a.jpg",
    "upload/thumbs/5b1d0c3e-1a2b-4c3d-8e9f-0a1b2c3d4e5f/a-preview.jpeg",
]
PHOTOS = [
    "2020/a.jpg",
    "2020/Trip [2019]/b_small.JPG",
    "2020/private/c.jpg",
    "CaptureOne/Shoot/Output/g.jpg",
    "Photos Library.photoslibrary/originals/0/d.jpeg",
    "Trash/e.jpg",
    "resources/thumbnails/f.jpg",
]


def make(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")
    return root


@pytest.fixture
def nas(tmp_path):
    return make(tmp_path / "nas", [*HOUSEKEEPING, *PHOTOS])


def paths(source, *exclude):
    return sorted(photo.path for photo in find_photos([source], exclusions(exclude)))


def unread_files(sources, exclude=()):
    counts = {}
    list(find_photos(sources, exclude, counts.update))
    return counts


@pytest.mark.parametrize("glob", ["", "*", "**/*"])
def test_housekeeping_is_passed_over(nas, glob):
    assert paths(nas / glob) == sorted(PHOTOS)


@pytest.mark.parametrize("named", ["#recycle", "#recycle/2020", "#recycle/*/a.jpg", "*/@eaDir/*/*"])
def test_housekeeping_that_is_named_is_read(nas, named):
    make(nas, ["2020/@eaDir/a.jpg/large.jpg"])
    assert len(paths(nas / named)) == 1


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        *((p, "c") for p in ("private", "private/", "2020/private", "**/private/**", "PRIV*")),
        *((p, "c") for p in ("nas/2020/private", "./nas/*/private", "{nas}/2020/private/c.jpg")),
        *(("*_small.jpg", "b"), ("Trip [2019]", "b"), ("2020", "abc"), ("2020/**/*.jpg", "abc")),
        *(("vate", ""), ("/private", "")),
    ],
)
def test_exclude(nas, pattern, gone, monkeypatch):
    monkeypatch.chdir(nas.parent)
    kept = [path for path in PHOTOS if path.rpartition("/")[2][0] not in gone]
    assert paths(nas, pattern.format(nas=nas)) == sorted(kept)


def test_exclude_fits_what_a_shell_expanded_but_no_folder_above_the_source(nas, monkeypatch):
    assert paths(nas / "2020/private", "2020") == ["c.jpg"]
    assert paths(nas / "2020/private", "private") == paths(nas / "2020/a.jpg", "a.*") == []
    monkeypatch.chdir(nas)
    assert paths("2020/private/c.jpg", "2020/private") == []


def test_other_types_are_counted_once_and_named_when_there_is_nothing_else(nas):
    make(nas, ["raw/a.CR2", "raw/b.cr2", "raw/a.xmp", "raw/Thumbs.db", "c.mov", "#recycle/d.nef"])
    assert unread_files([nas, nas / "raw"]) == {".cr2": 2, ".mov": 1}
    assert unread_files([nas], exclusions(["raw"])) == {".mov": 1}
    with pytest.raises(UsageError, match=r"only 2 files of types that are not read \(2 .cr2\)"):
        require_photos([nas / "raw"])


def test_a_command_lists_its_inputs_once(cli, tmp_path, monkeypatch):
    """Beyond a first look, which ends at the first photo."""
    inputs = make(tmp_path / "in", ["a.png", "more/b.png", "more/c.cr2"])
    listed, real = [], files.children
    monkeypatch.setattr(files, "children", lambda folder: listed.append(folder) or real(folder))
    for command, *flags in (
        ("upscale", "--out", tmp_path / "out", "--report", tmp_path / "report.html"),
        ("publish", "--inbox", tmp_path / "inbox"),
    ):
        listed.clear()
        assert cli(command, inputs, "--exclude=private", *flags)[2].endswith("(1 .cr2).\n")
        assert listed.count(f"{inputs}/more") == 1


def test_index_excludes_and_counts(cli, folder, index):
    make(folder, ["a.nef", "more/b.nef", "#recycle/bad.jpg"])
    code, out, _ = cli(
        "index", folder, folder / "rocket.jpg", "--index", index, "--exclude", "*.jpg"
    )
    assert code == 0 and held(index) == ALL[:2]
    assert out.strip().endswith("2 unchanged, 1 gone, 2 files of types that are not read (2 .nef)")
    _, out, err = cli("index", folder, "--index", index)
    assert out.startswith("0 indexed") and "leaves out *.jpg;" in err
    code, _, err = cli("index", folder, "--index", index, "--unexclude", "*.png")
    assert code == 2 and "does not exclude *.png; it excludes *.jpg" in err
    _, out, err = cli("index", folder, "--index", index, "--unexclude", "*.JPG", "--json")
    counts = json.loads(out)
    assert (counts["indexed"], counts["unread"]) == (1, 2) and "leaves out" not in err


@pytest.mark.parametrize("pattern", ["private", "./private"])
def test_later_runs_keep_out_what_was_excluded(folder, tmp_path, monkeypatch, pattern):
    (private := folder / "private").mkdir()
    shutil.move(folder / "rocket.jpg", private)
    monkeypatch.chdir(folder)
    index_plainly(folder, index := tmp_path / "index", exclude=exclusions(pattern))
    shutil.copy(private / "rocket.jpg", private / "new.jpg")
    monkeypatch.chdir(tmp_path)
    assert index_plainly(folder, index) == {"unchanged": 2}
    StandingExclusions(str(index)).forget([private])
    assert index_plainly(folder, index) == {"unchanged": 2, "indexed": 1, "duplicate": 1}


def test_a_damaged_exclusion_lets_nothing_in(folder, tmp_path):
    index_plainly(folder, index := tmp_path / "index", exclude=exclusions("*.png"))
    next(index.glob("excluded/*.json")).write_bytes(b"")
    with pytest.raises(UsageError, match="damaged; delete it"):
        index_plainly(folder, index)
    assert held(index) == ["rocket.jpg"]


def test_a_recycle_bin_that_was_named_stays_in_the_index(folder, tmp_path):
    (folder / "#recycle").mkdir()
    shutil.move(folder / "rocket.jpg", folder / "#recycle")
    for source in (folder / "#recycle", folder):
        index_plainly(source, tmp_path / "index")
    assert held(tmp_path / "index") == ALL


def test_commands_work_in_a_folder_whose_name_is_not_text(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (home := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    photos = folder.rename(home / "photos")
    monkeypatch.chdir(home)
    assert cli("index", photos, "--index", "index")[:2] == (
        0,
        "3 indexed, 0 blurred, 0 duplicate, 0 unreadable\n",
    )
    assert held("index") == ALL
    code, out, _ = cli(
        "upscale", "photos/rocket.jpg", "--out=out", "--method=bicubic", "--scale=1.1"
    )
    assert code == 0 and r"caf\xe9/out/rocket" in out and list(home.glob("out/rocket*.png"))
    assert cli("remove", photos / "rocket.jpg", "--index", "index")[0] == 0
    assert cli("load", "--index", "index", "--qdrant", "local")[0] == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", home.name]
