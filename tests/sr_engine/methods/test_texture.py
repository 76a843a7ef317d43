import numpy as np
import pytest
from scipy.special import logsumexp

from sr_engine import metrics
from sr_engine.arrays import to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize
from sr_engine.methods.plausible import Invention
from sr_engine.methods.texture import candidates, optimise
from sr_engine.methods.texture.examples import PATCH, Example, pack
from sr_engine.methods.texture.synthesis import transfer_texture
from sr_engine.methods.texture.tiling import BETA, STEP, grid_shape, pad_to_grid, tile
from tests.photos import photo

ONE_SEGMENT = np.zeros((8, 8), np.uint8)


def whole(grey):
    return Example(grey, ONE_SEGMENT, [(0, 0)])


def exhaustive_tiling(low, atlas, grid, *, follow=None):
    """Equations 1 to 3 as the paper writes them. Gives each patch's best position and the costs."""
    high, coarse = (plane.reshape(-1, atlas.stride) for plane in (atlas.high, atlas.low))
    slopes = np.stack([np.roll(high, -1, axis) - high for axis in (1, 0)])
    positions = np.flatnonzero(atlas.allowed)
    windows = [
        np.s_[y : y + PATCH, x : x + PATCH]
        for y, x in zip(*divmod(positions, atlas.stride), strict=True)
    ]
    lows = np.array([coarse[w] - coarse[w].mean() for w in windows])
    gradients = np.array([slopes[:, *w] for w in windows])
    laid, weights = np.zeros((2, *low.shape)), np.zeros(low.shape)
    chosen, least, paid = np.zeros(grid, int), 0, 0
    for i, j in np.ndindex(grid):
        here = np.s_[i * STEP : i * STEP + PATCH, j * STEP : j * STEP + PATCH]
        faithful = np.abs(lows - (low[here] - low[here].mean())).sum(axis=(1, 2))
        existing = laid[:, *here] / np.maximum(weights[here], 1e-30)
        costs = faithful + BETA * (np.abs(gradients - existing) * (weights[here] > 0)).sum(
            axis=(1, 2, 3)
        )
        pick = costs.argmin() if follow is None else np.searchsorted(positions, follow[i, j])
        chosen[i, j], least, paid = positions[pick], least + costs.min(), paid + costs[pick]
        laid[:, *here] += costs[pick] ** -0.8 * gradients[pick]
        weights[here] += costs[pick] ** -0.8
    return chosen, least, paid


def tiling_case(side, tries):
    grey = luma(photo("gravel.png"))
    (atlas,) = pack([whole(grey[: 2 * side, : 2 * side])], [(side, side)], 2)
    low = blur(resize(grey[300:372, 300:372], (36, 36)), 1)
    grid, low = grid_shape(low.shape), pad_to_grid(low)
    chosen = tile(low, np.zeros(grid, np.uint8), atlas, np.full(grid, -1, np.int32), tries)
    return low, atlas, grid, chosen


def test_with_enough_tries_the_tiling_is_the_exhaustive_one():
    low, atlas, grid, chosen = tiling_case(32, tries=8000)
    np.testing.assert_array_equal(chosen, exhaustive_tiling(low, atlas, grid)[0])


def test_with_few_tries_it_costs_little_more():
    low, atlas, grid, chosen = tiling_case(90, tries=500)
    _, least, paid = exhaustive_tiling(low, atlas, grid, follow=chosen)
    assert paid < 1.15 * least


def test_patches_come_only_from_matched_segments_and_their_margin():
    grey, labels = luma(photo("gravel.png")), np.zeros((32, 32), np.uint8)
    labels[:, 16:] = 1
    (atlas,) = pack(
        [Example(grey, labels, [(0, 1)]), Example(grey, labels, [(1, 0)])], [(140, 140)] * 2, 2
    )
    segments = (np.indices((9, 9))[0] > 4).astype(np.uint8)
    chosen = tile(pad_to_grid(grey[:48, :48]), segments, atlas, np.full((9, 9), -1, np.int32), 50)
    example, _, column = atlas.locate(chosen)
    np.testing.assert_array_equal(example, segments)
    assert column[segments == 0].min() >= 13 * 4 and column[segments == 1].max() < 19 * 4
    assert atlas.allowed.reshape(-1, 140)[0, 14 * 4] == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_energy_never_rises(seed):
    rng = np.random.default_rng(seed)
    missing, proposed = (
        rng.normal(0, 15, shape).astype(np.float32) for shape in ((6, 8), (4, 24, 32))
    )
    windows, edges = candidates.windows((24, 32)), rng.random((24, 32), np.float32)
    np.testing.assert_allclose(windows.sum(axis=0), 1, atol=1e-6)

    def energy(t):
        slopes = np.diff(t, axis=0, append=t[-1:]) ** 2 + np.diff(t, axis=1, append=t[:, -1:]) ** 2
        soft_minimum = -logsumexp(-((t - proposed) ** 2) / optimise.TEMPERATURE, axis=0, b=windows)
        misfit = optimise.RECONSTRUCTION * 16 * (resize(t, (6, 8)) - missing) ** 2
        return misfit.sum() + optimise.TEMPERATURE * soft_minimum.sum() + (edges * slopes).sum()

    problem = optimise.Problem(missing, proposed, windows, edges)
    energies = [energy(problem.solve(rounds=rounds)) for rounds in range(6)]
    assert (np.diff(energies) < 0).all()


@pytest.mark.parametrize(("small", "size"), [((24, 10), (96, 40)), ((1, 5), (3, 15))])
def test_solving_in_bands_leaves_no_seam(small, size):
    rng = np.random.default_rng(0)
    missing, proposed = (rng.normal(0, 5, s).astype(np.float32) for s in (small, (4, *size)))
    edges = rng.random(size, np.float32)
    problem = optimise.Problem(missing, proposed, candidates.windows(size), edges)
    np.testing.assert_allclose(problem.solve_in_bands(), problem.solve(), atol=0.5)


def test_each_atlas_lacks_what_the_one_before_cannot_hold():
    grey = luma(photo("gravel.png"))[:128, :128]
    atlases = pack([whole(grey)], [(128, 128)], 2, steps=3)
    assert [atlas.stride for atlas in atlases] == [32, 64, 128]
    np.testing.assert_array_equal(atlases[-1].high, grey.ravel())
    for atlas in atlases:
        side = atlas.stride
        halved = resize(atlas.high.reshape(side, side), (side // 2, side // 2))
        np.testing.assert_allclose(atlas.low, resize(halved, (side, side)).ravel(), atol=1e-3)


def test_random_candidates_avoid_blurred_parts_unless_there_is_nothing_else():
    sharp = luma(photo("gravel.png"))[:128, :128]
    soft, labels = blur(sharp, 4), np.zeros((16, 16), np.uint8)
    examples = [Example(soft, labels, [(0, 0), (1, 0)]), Example(sharp, labels, [(0, 0)])]
    (atlas,) = pack(examples, [(128, 128)] * 2, 2)
    both, only_soft, _ = np.split(atlas.locate(atlas.seeds)[0], atlas.seed_starts[1:3])
    assert set(both) == {1} and only_soft.tolist() == [0] * labels.size


def enlarged(small, truth, examples, detail=0.5):
    levels, shares = transfer_texture(
        small.levels(), truth.shape[:2], ONE_SEGMENT, examples, invention=Invention(detail)
    )
    return metrics.score(to_bytes(levels), truth, small), shares.sum(axis=(1, 2))


def test_detail_rises_with_the_setting_and_the_input_is_kept():
    small, truth = metrics.make_test_pair(photo("grass.png")[:256, :256], 8)
    examples = [whole(luma(photo("grass.png")[256:, 256:]))]
    scores = [enlarged(small, truth, examples, detail)[0] for detail in (0, 0.5, 1)]
    assert scores[0].detail + 0.1 < scores[1].detail < scores[2].detail - 0.1
    assert min(score.consistency for score in scores) > 45


def test_another_view_beats_an_unrelated_scene_and_gets_the_credit():
    small, truth = metrics.make_test_pair(photo("motorcycle_left.png"), 4)
    same, other = (whole(luma(photo(name))) for name in ("motorcycle_right.png", "coffee.png"))
    matched, shares = enlarged(small, truth, [other, same])
    assert matched.gain > enlarged(small, truth, [other])[0].gain + 0.25
    assert shares[1] > 1.5 * shares[0]


def test_a_clear_sky_stays_clear():
    small = np.linspace(120, 160, 32, dtype=np.float32)[:, None, None] * np.ones(
        (32, 3), np.float32
    )
    large, _ = transfer_texture(
        small, (256, 256), ONE_SEGMENT, [whole(luma(photo("gravel.png")))], invention=Invention(1)
    )
    assert large[16:-16, 16:-16].std(axis=1).max() < 0.5


def test_eyes_and_other_small_features_are_not_speckled():
    cheek = np.full((40, 40, 3), 170, np.float32)
    cheek[17:23, 16:24] = resize(photo("astronaut.png")[92:110, 192:216], (6, 8))
    gravel = [whole(luma(photo("gravel.png")))]
    plain, textured = (
        transfer_texture(cheek, (320, 320), ONE_SEGMENT, examples, invention=Invention(0.5))[0]
        for examples in ([], gravel)
    )
    assert (textured - plain)[136:184, 128:192].std() < 1


@pytest.mark.parametrize("size", [(60, 60), (108, 108), (156, 156)])
def test_a_head_start_changes_nothing(size, monkeypatch):
    monkeypatch.setattr("sr_engine.methods.prior.has_spare_core", lambda: True)
    small, examples = resize(photo("astronaut.png"), (24, 24)), [whole(luma(photo("grass.png")))]
    alone, in_a_batch = (
        transfer_texture(small, size, ONE_SEGMENT, examples, invention=invention)[0]
        for invention in (Invention(0.5).started(small, lossy=False), Invention(0.5))
    )
    np.testing.assert_array_equal(alone, in_a_batch)
