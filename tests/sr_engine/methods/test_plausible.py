import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sr_engine import assets, metrics
from sr_engine.arrays import to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize
from sr_engine.methods import prior as prior_module
from sr_engine.methods.plausible import Invention
from sr_engine.methods.prior import prior
from sr_engine.methods.restore.restore import restore
from sr_engine.methods.restore.views import Reference
from sr_engine.methods.upscaler import Upscaler
from tests.networks import repeating
from tests.photos import photo

CAT = photo("chelsea.png")


def enlarged(small, truth, detail, upscaler=None):
    return Invention(detail, upscaler).enlarge(small.levels(), truth.shape[:2], lossy=small.lossy)


@pytest.mark.parametrize("thumbnail", [False, True])
@pytest.mark.parametrize("scale", [2, 3, 4, 6, 8])
def test_detail_rises_with_the_setting_and_weaves_no_pattern(scale, thumbnail):
    small, truth = metrics.make_test_pair(CAT, scale, thumbnail=thumbnail)
    results = [enlarged(small, truth, detail) for detail in (0, 0.5, 1)]
    np.testing.assert_array_equal(
        results[0], prior(small.levels(), truth.shape[:2], lossy=thumbnail)
    )
    none, usual, boldest = (metrics.score(to_bytes(large), truth, small) for large in results)
    assert 1.05 * none.detail < usual.detail < boldest.detail < 1.2
    assert usual.gain > none.gain - 1.3
    assert metrics.grid(to_bytes(results[1]), scale) < 1.5


def test_the_grid_measure_tells_a_weave_from_grain():
    rng = np.random.default_rng(0)
    weave, grain = np.tile(rng.normal(0, 9, (4, 4)), (64, 64)), rng.normal(0, 9, (256, 256))
    woven, grainy = (np.uint8(128 + plane)[..., None].repeat(3, 2) for plane in (weave, grain))
    assert metrics.grid(woven, 4) > 50 and metrics.grid(grainy, 4) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("upscaler", [None, Upscaler(repeating(mix=np.diag([1.1, 1, 0.9])))])
@pytest.mark.parametrize("name", ["astronaut.png", "coffee.png"])
def test_colours_and_tones_stay_the_inputs(name, upscaler):
    small, truth = metrics.make_test_pair(photo(name), 4, thumbnail=True)
    change = enlarged(small, truth, 1, upscaler) - enlarged(small, truth, 0)
    assert np.abs(change.mean(axis=(0, 1))).max() < 0.3
    assert np.abs(blur(change, 8)).mean() < 0.5


@pytest.mark.parametrize("name", ["astronaut.png", "coffee.png"])
def test_a_clean_inputs_strong_colours_get_no_fringes(name):
    small, truth = metrics.make_test_pair(photo(name), 4)
    none, usual = (
        metrics.score(to_bytes(enlarged(small, truth, detail)), truth, small) for detail in (0, 0.5)
    )
    assert usual.colour > none.colour - 0.2


@given(
    st.tuples(*[st.integers(0, 255)] * 3),
    st.floats(0, 0.2),
    st.sampled_from([2, 4, 7]),
    st.booleans(),
)
def test_flat_colours_and_clear_skies_get_nothing(colour, slope, scale, lossy):
    small = np.float32(np.rint(colour + slope * np.arange(20)[:, None, None] * np.ones((20, 3))))
    layer = Invention(1).layers(small.clip(0, 255), (20 * scale,) * 2, lossy=lossy).plausible
    assert np.abs(layer).max() < 0.5


@pytest.mark.parametrize("scale", [3, 4])
def test_neither_a_rerun_nor_tiles_change_it(scale, monkeypatch):
    small, truth = metrics.make_test_pair(CAT, scale, thumbnail=True)
    whole = enlarged(small, truth, 1)
    np.testing.assert_array_equal(enlarged(small, truth, 1), whole)
    monkeypatch.setattr(prior_module, "_TILE", 40)
    # A last digit may round the other way in the 8-bit network.
    difference = np.abs(enlarged(small, truth, 1) - whole)
    assert difference.mean() < 0.1 and difference.max() < 6


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (3, 2)])
def test_the_smallest_inputs(size):
    small = CAT[100 : 100 + size[0], 100 : 100 + size[1]].astype(np.float32)
    for scale in (2, 8):
        large = Invention(1).enlarge(small, (scale * size[0], scale * size[1]))
        assert np.abs(large.mean(axis=(0, 1)) - small.mean(axis=(0, 1))).max() < 8


def test_a_users_upscaler_gives_the_fine_detail():
    small, truth = metrics.make_test_pair(CAT, 4)
    blocks = small.levels().repeat(4, 0).repeat(4, 1)
    ours, theirs = (
        metrics.fine_detail(luma(rgb), 4).ravel()
        for rgb in (enlarged(small, truth, 0.5, Upscaler(repeating())), blocks)
    )
    assert np.corrcoef(ours, theirs)[0, 1] > 0.98


def test_plausible_detail_goes_only_where_true_detail_does_not():
    small, truth = metrics.make_test_pair(photo("gravel.png")[:256], 4)
    left_half = Reference(truth[:, :256].copy(), np.diag([2.0, 2, 1]))
    restored = restore(small.levels(), truth.shape[:2], [left_half], invention=Invention(0.5))
    alone = enlarged(small, truth, 0.5)
    assert (
        np.abs(restored.levels - truth)[:, :230].mean()
        < 0.25 * np.abs(alone - truth)[:, :230].mean()
    )
    assert restored.shares[0, :, :56].mean() > 0.95
    uncovered = resize(restored.shares[0], truth.shape[:2]) == 0
    np.testing.assert_allclose(restored.levels[uncovered], alone[uncovered], atol=1)
    # No soft band is left where the two meet.
    strengths = metrics.fine_detail(luma(restored.levels), 4).reshape(256, -1, 8).std(axis=(0, 2))
    assert strengths[28:40].min() > 0.8 * np.median(strengths[40:])


@given(
    st.tuples(*[st.sampled_from([0, 37, 200, 255])] * 3), st.sampled_from([2, 4, 8]), st.booleans()
)
def test_a_flat_colour_stays_flat_to_the_edge(colour, scale, lossy):
    small = np.full((12, 17, 3), colour, np.float32)
    large = Invention(0.5).enlarge(small, (12 * scale, 17 * scale), lossy=lossy)
    assert (to_bytes(large) == colour).all()


@pytest.mark.parametrize("lossy", [False, True])
def test_a_saturated_slope_has_no_rim(lossy):
    small = np.float32([250, 10, 10]) - np.arange(24, dtype=np.float32)[:, None, None] * [1, 0, 0]
    large = Invention(0.5).enlarge(np.float32(small.repeat(24, axis=1)), (96, 96), lossy=lossy)
    assert np.abs(large - large[:, 48:49]).max() < 3


def test_a_head_start_changes_nothing_and_serves_no_other_input(monkeypatch):
    monkeypatch.setattr("sr_engine.methods.prior.has_spare_core", lambda: True)
    small, other, size = np.float32(CAT[:40, :40]), np.float32(CAT[40:80, :40]), (100, 100)
    for given_input in (small, other):
        early = Invention(0.5).started(small, lossy=False).enlarge(given_input, size)
        np.testing.assert_array_equal(early, Invention(0.5).enlarge(given_input, size))


@pytest.mark.parametrize("detail", [0, 0.5])
def test_an_enlargement_is_the_sum_of_its_layers(detail):
    small, size = np.float32(CAT[:40, :40]), (100, 100)
    whole = sum(Invention(detail).layers(small, size))
    np.testing.assert_allclose(Invention(detail).enlarge(small, size), whole, atol=0.01)


@pytest.mark.parametrize("name", ["prior", "fusion", "plausible", "carry_over", "erasure"])
def test_eight_bit_products_cannot_saturate_without_vnni(name):
    """AVX2 adds two products of a byte and a weight in 16 bits."""
    arrays = map(
        onnx.numpy_helper.to_array, onnx.load(assets.FOLDER / f"{name}.onnx").graph.initializer
    )
    weights = [array.astype(int) for array in arrays if array.dtype == np.int8 and array.ndim == 4]
    assert len(weights) >= 8
    assert 2 * 255 * max(np.abs(array).max() for array in weights) < 2**15
