"""How good the assets in use are, on photos that they were not fitted to. Higher is always better."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch

from sr_engine import assets, metrics
from sr_engine.arrays import Bytes, size_of, to_bytes
from sr_engine.features.keypoints import find_keypoints
from sr_engine.features.scene import SCENE_FEATURES, SceneView
from sr_engine.features.sharpness import is_blurred
from sr_engine.features.words import Words, bag_of_words
from sr_engine.imaging.colour import luma
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import resize, with_long_side
from sr_engine.matching import distance
from sr_engine.matching.detection import detected
from sr_engine.methods.plausible import Invention
from sr_engine.methods.prior import SCALE, prior
from sr_engine.methods.restore.restore import restore
from training import carry_over, erasure
from training.detectors import Example
from training.perception import FeatureDistance
from training.scenes import out_of_focus
from training.views import ViewMaker

_SIDE = 320  # of the middle of each photo, which is all that is enlarged
_MOST_GRID = 1.5  # by `metrics.grid`, on which photos score about 1
_QUERY_SIDE = 160
_EXAMPLES_A_PHOTO = 5


def retrieval(photos: list[Bytes]) -> float:
    """The mean reciprocal rank of each photo among all, for a thumbnail of a quarter of it."""
    if not _weights_fit_the_features():
        return -np.inf
    scenes, bags = [SceneView(photo).describe() for photo in photos], list(map(_words, photos))
    ranks = []
    for number, photo in enumerate(photos):
        part = photo[: len(photo) // 2, : photo.shape[1] // 2]
        query = to_bytes(resize(part, with_long_side(size_of(part), _QUERY_SIDE)))
        total = distance.word_distances(_words(query), bags)
        total += sum(distance.scene_distances(SceneView(query).describe(), scenes).values())
        ranks.append(len(photos) - (total > total[number]).sum())  # ties and NaN rank last
    return float(np.mean(1 / np.array(ranks)))


def blur_filter(photos: list[Bytes]) -> float:
    """The share of right verdicts on the photos and on blurred copies of them."""
    verdicts = [(not is_blurred(luma(photo)), is_blurred(out_of_focus(photo))) for photo in photos]
    return float(np.mean(verdicts))


def prior_gain(photos: list[Bytes]) -> float:
    """In dB over bicubic."""
    gains = []
    for small, truth in _pairs(photos):
        large = prior(small.levels(), size_of(truth), lossy=small.lossy)
        gains.append(metrics.score(to_bytes(large), truth, small).gain)
    return float(np.mean(gains))


def fusion_gain(photos: list[Bytes]) -> float:
    """In dB over bicubic, with a made-up other view of each photo."""
    maker, gains = ViewMaker(np.random.default_rng(1), photos), []
    for small, truth in _pairs(photos):
        view = maker.other_view(truth.astype(np.float32), severity=maker.rng.random())
        restored = restore(small.levels(), size_of(truth), [view], lossy=small.lossy)
        gains.append(metrics.score(to_bytes(restored.levels), truth, small).gain)
    return float(np.mean(gains))


@torch.no_grad()
def likeness(photos: list[Bytes]) -> float:
    """Minus the distance in deep features, or minus infinity if a grid pattern games that distance."""
    feature_distance, distances, grids = FeatureDistance(), [], []
    for small, truth in _pairs(photos):
        result = to_bytes(Invention(0.5).enlarge(small.levels(), size_of(truth), lossy=small.lossy))
        batches = (torch.tensor(rgb).permute(2, 0, 1)[None].float() for rgb in (result, truth))
        distances.append(float(feature_distance(*batches)))
        grids.append(metrics.grid(result, SCALE))
    return -float(np.mean(distances)) if np.mean(grids) <= _MOST_GRID else -np.inf


def carry_over_score(photos: list[Bytes]) -> float:
    """Minus the cost of the detector's mistakes on made-up views."""
    return -_cost_of_mistakes("carry_over.onnx", carry_over.examples(photos), len(photos))


def erasure_score(photos: list[Bytes]) -> float:
    """The same on made-up web copies."""
    return -_cost_of_mistakes("erasure.onnx", erasure.examples(photos), len(photos))


def _cost_of_mistakes(network: str, examples: Iterator[Example], photos: int) -> float:
    costs = [
        np.where(detected(network, features.astype(np.float32)), innocent, secret).sum()
        for features, secret, innocent in islice(examples, _EXAMPLES_A_PHOTO * photos)
    ]
    return float(np.mean(costs))


def _weights_fit_the_features() -> bool:
    """They do not once a feature has been added, dropped or resized, and any new ones are better."""
    length = sum(feature.length for feature in SCENE_FEATURES.values())
    has_every_spread = SCENE_FEATURES.keys() <= assets.arrays("spreads.npz").keys()
    return has_every_spread and len(assets.arrays("overall.npz")["mean"]) == length


def _pairs(photos: list[Bytes]) -> Iterator[tuple[Image, Bytes]]:
    """Thumbnails and clean inputs by turns."""
    for number, photo in enumerate(photos):
        top, left = ((side - _SIDE) // 2 for side in size_of(photo))
        middle = np.ascontiguousarray(photo[top : top + _SIDE, left : left + _SIDE])
        yield metrics.make_test_pair(middle, SCALE, thumbnail=number % 2 == 0)


def _words(photo: Bytes) -> Words:
    return bag_of_words(find_keypoints(luma(photo)).descriptors)
