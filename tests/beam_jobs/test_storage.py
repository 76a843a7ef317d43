import ntpath
import os
from types import SimpleNamespace

import pytest

from beam_jobs.storage import files
from beam_jobs.storage.listing import Source, Step, finish_step, follow_to_fork
from beam_jobs.storage.photos import find_photos, read_photo, require_photos
from sr_engine.errors import UsageError

NAMES = ["B.JPG", "a.png", "é ü/c [1].jpeg", "é ü/deep/d.png"]


@pytest.fixture
def tree(tmp_path):
    for name in [*NAMES, ".DS_Store", "._a.png", "notes.txt", ".hidden/e.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    (tmp_path / "é ü" / "loop").symlink_to(tmp_path)
    (tmp_path / "broken.png").symlink_to(tmp_path / "nowhere")
    (tmp_path / "itself.png").symlink_to(tmp_path / "itself.png")
    os.mkfifo(tmp_path / "pipe.png")
    return tmp_path


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", NAMES),
        ("*.png", ["a.png"]),
        ("**/*.png", ["a.png", "é ü/deep/d.png"]),
        ("é*", NAMES[2:]),
        ("é ü/c [1].jpeg", ["c [1].jpeg"]),
        ("notes.txt", ["notes.txt"]),
    ],
)
def test_sources_give_their_photos_once(tree, source, expected):
    assert sorted(photo.path for photo in find_photos([tree / source] * 2)) == expected


def test_a_source_without_photos_is_a_wrong_call(tree):
    with pytest.raises(UsageError, match="no photos found"):
        require_photos([tree, tree / "typo"])


def test_a_name_that_is_not_text_is_read_and_shown_with_escapes(tmp_path):
    (folder := tmp_path / os.fsdecode(b"\xe9t\xe9")).mkdir()
    (folder / os.fsdecode(b"caf\xe9.jpg")).write_bytes(b"Latin-1")
    (folder / r"really\xe9.jpg").write_bytes(b"a backslash")
    for source in (tmp_path, folder, folder / "*.jpg"):
        found = {p.path.rpartition("/")[2]: read_photo(p) for p in find_photos([source])}
        assert found == {r"caf\xe9.jpg": b"Latin-1", r"really\xe9.jpg": b"a backslash"}


def test_escapes_are_no_second_name_for_a_file(tmp_path):
    (tmp_path / "é.jpg").write_bytes(b"x")
    assert files.stat(rf"{tmp_path}/\xc3\xa9.jpg") is None


@pytest.mark.parametrize(
    ("typed", "folder", "name"),
    [
        (r"C:\Photos\2020\..\a.jpg", "C:/Photos", "a.jpg"),
        (r"D:\*.jpg", "D:/", "*.jpg"),
        (r"\\nas\photos\a.jpg", "//nas/photos/", "a.jpg"),
        ("s3://bucket/a/b.jpg", "s3://bucket/a", "b.jpg"),
    ],
)
def test_paths_as_windows_spells_them(typed, folder, name, monkeypatch):
    monkeypatch.setattr(files, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    assert files.split(uri := files.absolute(typed)) == (folder, name)
    assert files.join(folder, name) == uri


def test_a_glob_lists_only_the_folders_that_it_can_match(tree, monkeypatch):
    listed, real = [], files.children
    monkeypatch.setattr(files, "children", lambda folder: listed.append(folder) or real(folder))
    assert [photo.path for photo in find_photos([tree / "*.png"])] == ["a.png"]
    assert listed == [str(tree)]


def test_a_listing_is_shared_out_where_it_first_forks(tmp_path):
    for name in ("a/b/1.jpg", "a/b/c/2.jpg", "a/b/d/3.jpg"):
        files.write(str(tmp_path / name), b"x")
    steps = list(follow_to_fork(Step(Source.of(str(tmp_path)))))
    assert [[photo.path for photo in finish_step(step)] for step in steps] == [
        ["a/b/1.jpg"],
        ["a/b/c/2.jpg"],
        ["a/b/d/3.jpg"],
    ]


@pytest.mark.parametrize("location", ["s3://", "gs:///", "s3:///results"])
def test_a_location_without_its_bucket_is_not_taken_for_a_folder(location):
    with pytest.raises(UsageError, match="names no bucket"):
        files.require_folder(location)
