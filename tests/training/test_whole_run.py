"""`make training-test` runs this in an environment with PyTorch."""

import shutil

import numpy as np
import pytest

from sr_engine import assets
from sr_engine.methods.plausible import Invention
from tests.networks import repeating
from tests.photos import LIBRARY, photo, save, shrink
from training.__main__ import main


@pytest.fixture
def shipped(tmp_path):
    """A copy of the assets, which training may replace."""
    real = assets.FOLDER
    assets.use_folder(shutil.copytree(real, tmp_path / "shipped"))
    yield assets.FOLDER
    assets.use_folder(real)


@pytest.fixture
def photos(tmp_path):
    for name in LIBRARY:
        save(photo(name), tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_a_brief_run_makes_every_asset_and_keeps_the_better_networks(shipped, photos, tmp_path):
    before = {path.name: path.read_bytes() for path in shipped.glob("*.[on][np][nz]*")}
    (teacher := tmp_path / "teacher.onnx").write_bytes(repeating())
    main(photos, teacher=teacher, effort=0.0003, out=tmp_path / "trained")

    made = (path for path in (tmp_path / "trained").glob("*/*"))
    assert {path.name for path in made if path.read_bytes() != before[path.name]} == set(before)
    for name in ("prior.onnx", "fusion.onnx", "plausible.onnx", "carry_over.onnx", "erasure.onnx"):
        assert (shipped / name).read_bytes() == before[name]

    assets.use_folder(tmp_path / "trained" / "prior")
    truth = photo("coffee.png")
    large = Invention(0.5).enlarge(np.float32(shrink(truth, 4)), truth.shape[:2])
    assert np.abs(large - truth).mean() < 8


def test_an_asset_that_scores_better_is_shipped(shipped, photos, tmp_path):
    np.savez(shipped / "sharpness.npz", cut=2.0)  # which calls every photo blurred
    main(photos, "sharpness", out=tmp_path / "trained")
    assert 0 < np.load(shipped / "sharpness.npz")["cut"] < 1


@pytest.mark.parametrize(("file", "key"), [("spreads.npz", "gist"), ("overall.npz", "mean")])
def test_weights_from_before_a_feature_was_added_are_replaced(shipped, photos, tmp_path, file, key):
    whole = dict(np.load(shipped / file))
    shorter = {key: whole[key][1:]} if key == "mean" else {}
    np.savez(shipped / file, **{name: whole[name] for name in whole if name != key}, **shorter)
    main(photos, "weights", out=tmp_path / "trained")
    assert np.load(shipped / file)[key].shape == whole[key].shape
