"""Removal is final, and only of what was meant."""

import shutil
from http import HTTPStatus

import pytest
from qdrant_client import QdrantClient

from beam_jobs import api
from beam_jobs.library import stores
from beam_jobs.library.collections import SCENES, SEGMENTS
from beam_jobs.library.folder import IndexFolder
from beam_jobs.storage.photos import content_id
from tests.indexes import ALL, QUERY, credited, files_holding, held, index_plainly, records
from tests.interleaving import Command, stops_at_writes
from tests.photos import photo, save, shrink

SECRETS = ("private-name", "Private Author", "Private Rights")


def add_private(folder, **options):
    pixels = shrink(photo("chelsea.png"), 2)
    return save(pixels, folder / "private-name.jpg", exif=credited(*SECRETS[1:]), **options)


def paths_on(server, index):
    points = server.client.scroll(f"{api.status(index).name}-scenes", limit=99)[0]
    return sorted(f"{p.payload['root'].rpartition('/')[2]}/{p.payload['path']}" for p in points)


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
    assert cli("index", folder, "--index", index)[1].endswith("3 unchanged, 1 removed\n")
    assert held(index) == ["astronaut.png", "rocket.jpg"]
    out = cli("index", folder, "--index", index, "--bring-back")[1]
    assert out == "1 indexed, 0 blurred, 1 duplicate, 0 unreadable, 2 unchanged\n"
    assert held(index) == ALL


def test_nothing_readable_is_left(folder, index):
    private = add_private(folder)
    api.index(folder, index)
    assert all(files_holding(secret, index) for secret in SECRETS)
    with api.Library(index), api.Library(index):
        pass
    scene = content_id(private.read_bytes())
    api.remove([private], index)
    with stores.embedded_store(IndexFolder.open(index)) as slot:
        held_scenes = {p["scene"] for c in (SCENES, SEGMENTS) for p in slot.scroll(c, "0" * 32, 99)}
    assert len(held_scenes) == len(records(index)) == 3 and scene not in held_scenes
    index_plainly(folder.rename(folder.with_name("renamed")), index)
    assert not any(files_holding(secret, index) for secret in SECRETS)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_the_record_of_a_killed_run_is_reached(folder, index, is_deleted):
    private = add_private(folder)
    with stops_at_writes():
        run = Command(index_plainly, folder, index)
        while len(records(index)) == 3:
            run.advance(1)
        run.kill()
    draft = next(index.glob("scenes/*")) / f".{'0' * 32}.partial"
    draft.write_text(SECRETS[0])
    if is_deleted:
        private.unlink()
    api.remove([private], index)
    assert len(records(index)) == 3 and not any(files_holding(s, index) for s in SECRETS)


@pytest.mark.parametrize("has_server", [False, True])
def test_two_runs_at_any_stage_do_not_undo_it(folder, tmp_path, server, has_server):
    for name in ALL[:2]:
        (folder / name).unlink()
    private, options = add_private(folder), {"server": server.url if has_server else ""}
    with stops_at_writes():
        for stops in range(0, 99, 3):
            index = tmp_path / f"index-{stops}"
            index_plainly(folder / "rocket.jpg", index, **options)
            first, second = (Command(index_plainly, folder, index) for _ in range(2))
            while len(records(index)) == 1:
                first.advance(1)
            was_over = first.advance(stops).is_over
            api.remove([private], index)
            second.finish()
            first.finish()
            assert held(index) == ["rocket.jpg"]
            assert not any(files_holding(s, index, "[!c]*/*/*") for s in SECRETS)
            assert not any(files_holding(s, index, "catalog/*") for s in SECRETS)
            assert not has_server or paths_on(server, index) == ["photos/rocket.jpg"]
            if was_over:
                break
    assert stops > 3 and index_plainly(folder, index)["unchanged"] and len(records(index)) == 1


def test_removing_a_deleted_backup_spares_the_originals(cli, folder, tmp_path, server):
    backup, index = shutil.copytree(folder, tmp_path / "backup [old]"), tmp_path / "index"
    only_there = add_private(backup).read_bytes()
    index_plainly(backup, index, server=server.url)
    index_plainly(folder, index)
    shutil.rmtree(backup)
    assert [cli("remove", backup, "--index", index)[0] for _ in range(2)] == [0, 0]
    assert held(index) == ALL and paths_on(server, index) == [f"photos/{name}" for name in ALL]
    assert not files_holding(backup.name, index)
    (folder / "again.jpg").write_bytes(only_there)
    assert index_plainly(folder, index) == {"unchanged": 3, "removed": 1}


@pytest.mark.parametrize("name", ["photos/copy.png", "photos/cop*", "id"])
def test_a_photo_is_removed_with_all_its_copies(folder, index, tmp_path, name):
    scene = content_id(shutil.copy(folder / "coffee.png", folder / "copy.png").read_bytes())
    index_plainly(folder, index)
    removed = api.remove([scene if name == "id" else tmp_path / name], index)
    assert [p.path for p in removed] == ["coffee.png", "copy.png"]
    assert held(index) == ["astronaut.png", "rocket.jpg"]


def test_a_resaved_copy_at_the_old_path_stays_out_even_when_it_moves_on(folder, index):
    private = add_private(folder)
    index_plainly(folder, index)
    api.remove([private], index)
    private.unlink()
    index_plainly(folder, index)
    add_private(folder, quality=60)
    assert index_plainly(folder, index) == {"unchanged": 3, "removed": 1}
    private.rename(folder / "elsewhere.jpg")
    assert index_plainly(folder, index) == {"unchanged": 3, "removed": 1}


def test_another_photo_at_the_old_path_is_named_and_is_welcome_elsewhere(cli, folder, index):
    api.remove([folder / "rocket.jpg"], index)
    save(photo("brick.png"), folder / "rocket.jpg")
    assert "rocket.jpg: a removed photo had this path" in cli("index", folder, "--index", index)[2]
    assert held(index) == ALL[:2]
    (folder / "rocket.jpg").rename(folder / "wall.jpg")
    assert index_plainly(folder, index) == {"unchanged": 2, "indexed": 1}


def test_a_photo_edited_before_its_removal_stays_out_of_a_renamed_library(folder, index):
    save(photo("rocket.jpg")[10:], folder / "rocket.jpg")
    api.remove([folder / "rocket.jpg"], index)
    index_plainly(folder.rename(folder.with_name("renamed")), index)
    assert held(index) == ALL[:2]


def test_a_photo_can_be_removed_after_its_file_but_not_by_a_wrong_name(cli, folder, index):
    (folder / "rocket.jpg").unlink()
    assert cli("remove", folder / "coffee.png", "typo.jpg", "--index", index)[0] == 2
    assert cli("remove", folder / "rocket.jpg", "--index", index)[0] == 0
    assert held(index) == ALL[:2]


def test_removing_a_vacated_folder_spares_what_moved_out_of_it(cli, folder, index, tmp_path):
    moved = folder.rename(tmp_path / "keep")
    index_plainly(moved, index)
    assert cli("remove", folder, "--index", index)[0] == 2
    api.remove([moved / "coffee.png"], index)
    save(photo("brick.png"), folder / "coffee.png")
    assert index_plainly(folder, index) == {"indexed": 1}


def test_removing_an_empty_file_bans_no_other_that_is_still_being_copied(folder, index):
    (folder / "empty.jpg").touch()
    index_plainly(folder, index)
    api.remove([folder / "empty.jpg"], index)
    (folder / "new.png").touch()
    index_plainly(folder, index)
    save(photo("brick.png"), folder / "new.png")
    assert index_plainly(folder, index) == {"indexed": 1, "unchanged": 4}


def test_a_server_that_was_down_is_reached_by_running_it_again(cli, folder, index, server):
    index_plainly(folder, index, server=server.url)
    (folder / "rocket.jpg").unlink()
    server.refusal = HTTPStatus.SERVICE_UNAVAILABLE
    code, _, err = cli("remove", folder / "rocket.jpg", "--index", index)
    assert code == 1 and server.url in err
    server.refusal = None
    assert held(index) == ALL[:2]
    assert cli("remove", folder / "rocket.jpg", "--index", index)[0] == 0
    assert len(paths_on(server, index)) == 2


def test_a_copy_of_an_index_leaves_the_stores_of_the_original_alone(folder, index, tmp_path):
    api.load(index, tmp_path / "store")
    shutil.copytree(index, tmp_path / "twin", ignore=shutil.ignore_patterns("cache"))
    api.remove([folder / "coffee.png"], tmp_path / "twin")
    assert api.load(index, tmp_path / "store") == 3


def test_an_old_copy_of_an_index_puts_nothing_back_on_the_server(cli, folder, index, server):
    index_plainly(folder, index, server=server.url)
    old = shutil.copytree(index, index.with_name("old"))
    api.remove([folder / "coffee.png"], index)
    for command in (["remove", folder / "rocket.jpg"], ["index", folder]):
        assert "another copy of this index" in cli(*command, "--index", old)[2]
    assert paths_on(server, index) == ["photos/astronaut.png", "photos/rocket.jpg"]


@pytest.mark.parametrize(
    ("path", "lookalike", "names"),
    [
        ("pic[1].jpg", "pic1.jpg", ["pic[1].jpg"] * 2),
        ("Trip [2019]/a.jpg", "Trip 2/a.jpg", ["Trip [2019]"] * 2),
        ("Trip [2019]/a.jpg", "Trip 2/a.jpg", ["Trip [2019]/*.jpg", "Trip [2019]"]),
    ],
)
def test_a_vanished_name_with_brackets_is_not_also_a_glob(folder, index, path, lookalike, names):
    for old, new in (("rocket.jpg", path), ("coffee.png", lookalike)):
        (folder / new).parent.mkdir(exist_ok=True)
        (folder / old).rename(folder / new)
    index_plainly(folder, index)
    (folder / path).unlink()
    if "/" in path:
        (folder / path).parent.rmdir()
    assert [[p.path for p in api.remove([folder / n], index)] for n in names] == [[path], []]
    assert held(index) == sorted(["astronaut.png", lookalike])


def test_a_glob_is_still_a_glob_when_it_is_given_again(folder, index):
    api.remove([folder / "*.jpg"], index)
    add_private(folder)
    index_plainly(folder, index)
    assert "private-name.jpg" in [p.path for p in api.remove([folder / "*.jpg"], index)]
    assert held(index) == ALL[:2]
