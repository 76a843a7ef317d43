"""What a later release does to an index when it changes or adds a feature."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from beam_jobs import api
from beam_jobs.library import collections, features, stores
from beam_jobs.library.folder import IndexFolder
from sr_engine.features import keypoints, segmentation
from tests.indexes import ALL, QUERY, held, index_plainly, record_ids, records


@pytest.fixture
def release(monkeypatch):
    """Sets an attribute, as a later release would."""

    def change(*arguments):
        monkeypatch.setattr(*arguments)
        cached.cache_clear()

    cached = features.features
    yield change
    monkeypatch.undo()
    cached.cache_clear()


def stored(index):
    folder = IndexFolder.open(index)
    return [folder.read_record(scene) for scene in sorted(record_ids(folder))]


@pytest.mark.parametrize(
    ("module", "setting", "changed"),
    [
        (keypoints, "LIBRARY_COUNT", {"keypoints", "words"}),
        (keypoints, "LIBRARY_SIDE", {"keypoints", "words"}),
        (segmentation, "MAX_SEGMENTS", {"segments"}),
        (features, "PREVIEW_SIDE", {"preview"}),
    ],
)
def test_a_setting_changes_the_versions_of_its_own_features(release, module, setting, changed):
    before = features.versions()
    release(module, setting, 7)
    assert {name for name, v in features.versions().items() if v != before[name]} == changed


@pytest.mark.parametrize("has_server", [False, True])
def test_a_changed_feature_is_filled_in_from_previews(
    folder, index, tmp_path, server, release, has_server
):
    index_plainly(folder, index, server=server.url if has_server else "")
    api.remove([folder / "rocket.jpg"], index)
    before = stored(index)
    release(features, "_DENSE_REVISIONS", {"gist": 2})
    release(features, "describe", None)
    with api.Library(index) as library:
        matches = library.same_place(QUERY)
    assert matches.found[0].photo.path == "coffee.png"
    assert any("run `scenesr index`" in warning for warning in matches.warnings) == has_server
    assert api.status(index).counts["indexed"] == 2

    folder.rename(away := tmp_path / "unplugged")
    (tmp_path / "other").mkdir()
    index_plainly(shutil.copy(away / "rocket.jpg", tmp_path / "other"), index)
    away.rename(folder)
    assert held(index) == ALL[:2]
    for old, new in zip(before, stored(index), strict=True):
        assert dict(new.versions) == features.versions() != dict(old.versions)
        differing = {n for n, v in new.scene.features.items() if v != old.scene.features[n]}
        assert differing == {"gist"} and new.keypoint_descriptors == old.keypoint_descriptors
        gists = [np.frombuffer(r.scene.features["gist"], np.uint8) for r in (old, new)]
        assert np.corrcoef(gists)[0, 1] > 0.99


def test_a_new_feature_reaches_the_server_and_does_not_hinder_remove(
    folder, index, server, release
):
    def fill(record, preview):
        record.scene.features["mean"] = np.uint8(preview.rgb.mean(axis=(0, 1))).tobytes()

    index_plainly(folder, index, server=server.url)
    later = features.features() | {"mean": features.Feature("1", fill)}
    scenes = replace(collections.SCENES, vectors={**collections.SCENES.vectors, "mean": 3})
    release(features, "features", lambda: later)
    release(collections, "SCENES", scenes)
    release(stores, "COLLECTIONS", (scenes, collections.SEGMENTS))
    name, before = f"{api.status(index).name}-scenes", records(index)
    api.remove([folder / "rocket.jpg"], index)
    assert server.client.count(name).count == 2 and records(index).items() < before.items()
    index_plainly(folder, index)
    nearest = server.client.query_points(name, QUERY.mean(axis=(0, 1)).tolist(), using="mean")
    assert [point.payload["path"] for point in nearest.points] == ["coffee.png", "astronaut.png"]
    assert nearest.points[0].score < 3


def test_a_new_preview_takes_the_photos(folder, index, release):
    release(features, "PREVIEW_SIDE", 128)
    assert held(index) == ALL
    assert index_plainly(folder, index) == {"unchanged": 3}
    with api.Library(index) as library:
        assert {max(m.scene.preview().shape) for m in library.random(0).found} == {128}
