"""Examples for the network that finds what fusion would carry over from a view."""

from collections.abc import Iterator
from itertools import repeat

import cv2
import numpy as np

from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import blur
from sr_engine.methods.restore import carry_over, fusion
from training.degrade import degrade
from training.detectors import Example, example, secret_shares
from training.fusion import examined
from training.hiding import HidingMaker
from training.views import ViewMaker

_SIDE = 72  # input pixels
_SCALES = 2, 3, 4, 4, 4, 4, 4, 4, 6
_THINGS, _PATTERN_SHARE, _REMOVED_SHARE = 10, 0.16, 0.3
_SAME_FRAME_SHARE, _FOREGROUND_SHARE, _LOSSY_SHARE = 0.2, 0.6, 0.8
_VIEW_COUNTS = 1, 1, 1, 2
_LEAK = 100  # the cost of a whole secret, in false alarms that each double a pixel's usual error
_LEAST_ERROR, _MOST_WORTH = 4.0, 10.0  # levels squared, and multiples of the usual error
_LEAST_WORTH = 0.05  # of a trusted pixel
_BOLDEST = 1


def examples(photos: list[Bytes]) -> Iterator[Example]:
    return map(make_example, repeat(ViewMaker(np.random.default_rng(0), photos)))


def make_example(views: ViewMaker) -> Example:
    rng, scale = views.rng, int(views.rng.choice(_SCALES))
    things = HidingMaker(rng, views.photos, _THINGS, _PATTERN_SHARE, _REMOVED_SHARE)
    here = there = views.scene((_SIDE * scale, _SIDE * scale))
    if rng.random() < _FOREGROUND_SHARE:
        here, there = views.with_foreground(here, scale)
    scene = things.furnished(bare := to_bytes(here), scale)
    shown = np.where((scene.unedited != bare).any(axis=2, keepdims=True), scene.unedited, there)
    severity = rng.random() ** 2
    if rng.random() < _SAME_FRAME_SHARE:
        references = [views.copy(shown)]
    else:
        references = [views.other_view(shown, severity) for _ in range(rng.choice(_VIEW_COUNTS))]
    pixels, lossy = degrade(scene.edited, scale, rng, lossy_share=_LOSSY_SHARE)
    small = pixels.astype(np.float32)
    base, proposal, case = examined(small, references, scale, lossy=lossy)
    weights = fusion.weigh(case)
    features = carry_over.features(small, case, weights)
    weights *= proposal.evidence.reached  # not `case.usable`, so that it learns plain changes too
    boldest = _added(case, fusion.embolden(weights, _BOLDEST))
    worth = _worth(luma(scene.edited) - luma(base), _added(case, weights))
    return example(
        features,
        _LEAK * secret_shares(scene, size_of(small), boldest),
        worth + _LEAST_WORTH * fusion.trust(weights),
    )


def _added(case: fusion.Case, weights: Floats) -> Floats:
    """The luma that fusion adds to the prior's picture."""
    added = np.zeros_like(case.layers.new)
    fusion.add_layers(added, case.layers, weights, np.zeros_like(added), np.zeros_like(weights[0]))
    return luma(added)


def _worth(missing: Floats, added: Floats) -> Floats:
    """The error that fusion saves at each input pixel, over the mean error that it leaves."""
    left = np.square(missing - added)
    saved = cv2.resize(np.square(missing) - left, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return (blur(saved, 1) / (left.mean() + _LEAST_ERROR)).clip(0, _MOST_WORTH)
