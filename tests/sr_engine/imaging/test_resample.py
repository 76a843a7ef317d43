import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sr_engine.imaging.resample import back_project, resize, spread
from sr_engine.tiles import tiles
from tests.photos import photo

sizes = st.tuples(st.integers(1, 70), st.integers(1, 70))


def noise(size, seed=0):
    return np.random.default_rng(seed).uniform(0, 255, size).astype(np.float32)


@given(sizes, sizes, st.sampled_from(["bicubic", "lanczos"]))
def test_resize_equals_pillow(source, target, kernel):
    pixels = noise(source)
    expected = PIL.Image.fromarray(pixels).resize(
        target[::-1], PIL.Image.Resampling[kernel.upper()]
    )
    np.testing.assert_allclose(resize(pixels, target, kernel), expected, atol=1e-3)


@given(sizes, st.integers(2, 8))
def test_spread_is_the_transpose_of_shrinking(size, scale):
    small, large = noise(size), noise((size[0] * scale, size[1] * scale), 1)
    expected = np.sum(resize(large, size) * small, dtype=float)
    assert np.sum(large * spread(small, large.shape), dtype=float) == pytest.approx(
        expected, rel=1e-5
    )


def test_back_projection_equals_the_plain_loop():
    small = resize(photo("coffee.png"), (50, 75))
    start = expected = resize(small, (200, 300))
    for _ in range(3):
        expected = expected + resize(small - resize(expected, (50, 75)), (200, 300))
    np.testing.assert_allclose(back_project(start, small), expected, atol=1e-3)


@given(sizes, st.integers(3, 40), st.integers(0, 9))
def test_feathers_sum_to_one(size, side, margin):
    total = np.zeros(size)
    for tile in tiles(size, side + 16, margin + 4):
        total[tile.padded()] += tile.feather()
    np.testing.assert_allclose(total, 1, atol=1e-6)


@given(sizes, st.integers(3, 40), st.integers(0, 9))
def test_tiles_cover_the_image_once(size, side, margin):
    image = noise((2 * size[0], 2 * size[1]))
    rebuilt = np.zeros_like(image)
    for tile in tiles(size, side, margin):
        rebuilt[tile.own(2)] += image[tile.padded(2)][tile.within(2)]
    np.testing.assert_array_equal(rebuilt, image)
