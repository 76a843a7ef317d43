import os

import pytest

from beam_jobs.storage import files
from beam_jobs.storage.listing import Source, Step, finish_step, follow_to_fork
from beam_jobs.storage.photos import find_photos, read_photo, require_photos
from sr_engine.errors import ImageError, UsageError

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


def test_a_name_that_is_not_text_is_reported(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(b"x")
    [photo] = find_photos([tmp_path])
    with pytest.raises(ImageError, match="rename it"):
        read_photo(photo)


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
