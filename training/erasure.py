"""Examples for the network that finds small hidden things in a copy of a library photo."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from sr_engine.arrays import Bytes, size_of
from sr_engine.copies.copy import Copy
from sr_engine.copies.erasure import Erasure
from sr_engine.copies.recognition import EXACT, recognise
from sr_engine.imaging.colour import luma
from training.detectors import Example, example, secret_shares
from training.hiding import Furnished, HidingMaker

_LEAK = 150  # the cost of a whole secret, in false alarms on pixels of usual strength
_LEAST_STRENGTH, _USUAL_STRENGTH, _MOST_STRENGTH = (
    3.0,
    10.0,
    30.0,
)  # levels of the original's detail
_LEAST_USABLE = 0.3


def examples(photos: list[Bytes]) -> Iterator[Example]:
    return map(make_example, repeat(HidingMaker(np.random.default_rng(0), photos)))


def make_example(maker: HidingMaker) -> Example:
    scene, erasure = _recognised_copy(maker)
    worth = (erasure.strength.clip(_LEAST_STRENGTH, _MOST_STRENGTH) / _USUAL_STRENGTH) ** 2
    secret = _LEAK * secret_shares(scene, size_of(worth))
    return example(erasure.features(), secret, worth * erasure.usable)


def _recognised_copy(maker: HidingMaker) -> tuple[Furnished, Erasure]:
    """The next one of which much could be recovered."""
    while True:
        scene, original, pixels, homography = maker.web_copy()
        small = pixels.astype(np.float32)
        if found := recognise(luma(small), luma(original), homography, EXACT):
            copy = Copy.fit(small, original, found.framing)
            erasure = copy.erasure()
            if not copy.damage.is_deliberate and erasure.usable.mean() > _LEAST_USABLE:
                return scene, erasure
