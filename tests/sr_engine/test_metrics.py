import numpy as np
import PIL.Image
import pytest
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from sr_engine import metrics
from sr_engine.errors import ImageError
from tests.photos import photo


def test_scores_equal_scikit_image():
    small, truth = metrics.make_test_pair(photo("chelsea.png"), 4)
    assert (small.size, truth.shape) == ((75, 112), (300, 448, 3))
    result = np.array(
        PIL.Image.fromarray(small.colour).resize((448, 300), PIL.Image.Resampling.BICUBIC)
    )
    ours, true = (rgb2ycbcr(image)[4:-4, 4:-4, 0] for image in (result, truth))
    score = metrics.score(result, truth, small)
    assert score.psnr == pytest.approx(peak_signal_noise_ratio(true, ours, data_range=255))
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}
    assert score.ssim == pytest.approx(structural_similarity(true, ours, **options))
    assert score.gain == 0
    assert 0.05 < score.detail < 0.25


def test_the_truth_scores_full_marks():
    small, truth = metrics.make_test_pair(photo("chelsea.png"), 4)
    score = metrics.score(truth, truth, small)
    assert (score.psnr, score.ssim, score.detail) == pytest.approx((100, 1, 1))
    assert score.consistency > 55


def test_only_thumbnails_are_lossy():
    assert metrics.make_test_pair(photo("chelsea.png"), 4, thumbnail=True)[0].lossy
    assert not metrics.make_test_pair(photo("chelsea.png"), 4)[0].lossy


def test_a_tiny_photo_is_refused():
    with pytest.raises(ImageError, match="too small"):
        metrics.make_test_pair(photo("chelsea.png")[:20], 8)
