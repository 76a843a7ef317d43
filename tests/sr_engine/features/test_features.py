import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from sr_engine import assets
from sr_engine.features import colour, gist, sharpness, textons
from sr_engine.features.scene import SCENE_FEATURES, SceneView
from sr_engine.features.segmentation import MAX_SEGMENTS, SMALLEST_SHARE, segment
from sr_engine.imaging.colour import lab, luma
from sr_engine.imaging.resample import blur, resize
from sr_engine.matching.distance import chi_square, scene_distances
from tests.photos import LIBRARY, photo, shrink


def test_a_neutral_colour_is_shared_by_the_four_central_bins():
    counts = colour.colour_votes(np.float32([[[37.5, 0, 0]]])).histogram().reshape(4, 14, 14)
    np.testing.assert_allclose(counts[1, 6:8, 6:8], 0.25)


@pytest.mark.parametrize(("axis", "orientation"), [(1, 0), (0, 4)])
def test_gist_peaks_at_a_grating(axis, orientation):
    grating = 128 + 60 * np.sin(2 * np.pi * 0.16 * np.indices((48, 48), np.float32)[axis])
    energy = gist.gist(grating).reshape(4, 8, 16).mean(axis=2)
    assert np.unravel_index(energy.argmax(), energy.shape) == (1, orientation)


def test_textons_are_the_nearest_centres():
    grey = luma(shrink(photo("coffee.png"), 10))
    gaps = textons.filter_responses(grey).T[:, None] - assets.arrays("textons.npz")["centres"]
    assert np.mean(textons.texton_votes(grey).bins[:, 0] == (gaps**2).sum(-1).argmin(1)) > 0.999


def test_chi_square_of_known_histograms():
    others = np.float32([[0.5, 0.5, 0], [0, 0, 1], [1, 0, 0]])
    np.testing.assert_allclose(chi_square(np.float32([0.5, 0.5, 0]), others), [0, 1, 1 / 3])


def test_segments_follow_boundaries_and_swallow_specks():
    rgb = np.full((60, 90, 3), (40, 90, 200), np.float32)
    rgb[35:], rgb[5:8, 5:8] = (30, 140, 40), 255
    labels = segment(lab(rgb + np.random.default_rng(0).normal(0, 2, rgb.shape).astype(np.float32)))
    assert labels.max() == 1
    assert (labels[:34] == labels[0, 0]).all() and (labels[36:] == labels[-1, 0]).all()


@given(st.sampled_from(LIBRARY), st.integers(1, 96), st.integers(1, 96))
def test_segments_are_few_connected_and_not_small(name, height, width):
    labels = segment(lab(resize(photo(name), (height, width))))
    areas = np.bincount(labels.ravel())
    assert len(areas) <= MAX_SEGMENTS
    assert areas.min() >= SMALLEST_SHARE * labels.size
    assert label(labels, background=-1, connectivity=1).max() == len(areas)


@pytest.mark.parametrize("feature", SCENE_FEATURES)
def test_every_feature_finds_the_other_view(feature):
    query = SceneView(shrink(photo("motorcycle_left.png"), 6)).describe()
    distances = scene_distances(query, [SceneView(photo(name)).describe() for name in LIBRARY])
    assert LIBRARY[distances[feature].argmin()] == "motorcycle_right.png"


@pytest.mark.parametrize("name", LIBRARY)
def test_blur_is_told_from_sharpness(name):
    grey = luma(photo(name))
    assert not sharpness.is_blurred(grey)
    assert sharpness.is_blurred(np.rint(blur(grey, 3)))


def test_a_small_sharp_subject_is_enough():
    sharp = luma(photo("astronaut.png"))
    shallow = blur(sharp, 6)
    shallow[60:170, 170:280] = sharp[60:170, 170:280]
    sky = cv2.copyMakeBorder(sharp[400:], 400, 0, 0, 0, cv2.BORDER_CONSTANT, value=200)
    assert not any(map(sharpness.is_blurred, (shallow, sky, sharp / 4)))
