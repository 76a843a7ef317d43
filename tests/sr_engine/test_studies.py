import numpy as np
import pytest

from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur, resize
from sr_engine.studies import patch_statistics as statistics
from sr_engine.studies.likeness import texture_likeness
from tests.photos import photo

GREY = luma(photo("astronaut.png"))[:96, 150:250]


def test_the_measures_equal_the_papers_formulas():
    queries = statistics.draw_queries(GREY, 2, np.random.default_rng(0))
    examples = [luma(photo(name))[100:160, 100:170] for name in ("coffee.png", "gravel.png")]
    high = np.vstack([statistics._patches(e) for e in examples]).astype(float)
    low = np.vstack([statistics._patches(statistics._blurred(e)) for e in examples]).astype(float)
    for truth, blurred, found in zip(
        queries.high, queries.low, statistics.measure(queries, examples).T, strict=True
    ):
        apart = ((low - blurred) ** 2).sum(axis=1)
        nine = np.argsort(apart)[:9]
        weights = np.exp(-(apart[nine] - apart.min()) / 100)
        error = ((np.average(high[nine], axis=0, weights=weights) - truth) ** 2).sum()
        uncertainty = np.trace(np.cov(high[nine].T, aweights=weights, ddof=0))
        expected = np.linalg.norm(high - truth, axis=1).min(), error, uncertainty
        assert found == pytest.approx(expected, rel=0.01, abs=0.05)


def test_a_photo_does_not_predict_a_patch_from_itself():
    queries = statistics.draw_queries(GREY, 3, np.random.default_rng(0))
    assert statistics.measure(queries, [GREY])[0].max() < 0.5
    assert statistics.measure(queries, [GREY], hide_own_place=True)[0].min() > 0.5


@pytest.mark.parametrize("name", ["gravel.png", "grass.png", "brick.png"])
def test_likeness_prefers_misplaced_texture_to_any_noise(name):
    grey = luma(photo(name))
    truth, elsewhere = grey[:192, :192], grey[200:392, :192]
    soft, their_soft = (resize(resize(image, (48, 48)), (192, 192)) for image in (truth, elsewhere))
    white = np.random.default_rng(0).standard_normal(truth.shape, np.float32)
    noises = [
        n / n.std() * (truth - soft).std() * k
        for n in (white, blur(white, 0.8))
        for k in (0, 0.5, 1, 2)
    ]
    borrowed = texture_likeness(soft + elsewhere - their_soft, truth, 4)
    assert max(texture_likeness(soft + noise, truth, 4) for noise in noises) < borrowed
    assert texture_likeness(truth, truth, 4) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("side", [4, 16, 31, 32, 40])
def test_a_photo_too_small_to_study_gives_no_queries(side):
    grey = GREY[:side, :side]
    queries = statistics.draw_queries(grey, 3, np.random.default_rng(0))
    assert bool(len(queries.bands)) == (side >= 32)
    if len(queries.bands):
        examples = statistics.internal_scales(grey)
        assert np.isfinite(statistics.measure(queries, examples, hide_own_place=True)).all()
