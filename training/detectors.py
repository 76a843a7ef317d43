"""Train a network that finds small things which must not come back from another photo.

Each pixel counts for what is at stake there: its share of a secret's pattern, or else the true detail
that a false alarm would throw away.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from sr_engine.arrays import Bytes, Floats, Size, size_of
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize
from sr_engine.matching.detection import DILATIONS
from training.hiding import Furnished
from training.optimise import Residual, export, fit, quantise

STEPS = 12_000
WIDTH = 24
SIDE, BATCH = 56, 12
_STEPS_AN_EXAMPLE = 2
_CALIBRATION_EXAMPLES = 200
_LEGIBLE = 6.0  # levels of fine detail, under which a secret counts for less
_NEAR = np.ones((3, 3), np.uint8)


class Example(NamedTuple):
    features: NDArray[np.float16]
    """(planes, H, W)."""
    secret: Floats
    innocent: Floats
    """(H, W): the cost of taking each pixel from the other photo, and of not taking it."""


Examples = Callable[[list[Bytes]], Iterator[Example]]
"""Makes them from photos, without end."""


def example(features: Floats, secret: Floats, innocent: Floats) -> Example:
    """An alarm right beside a secret costs nothing."""
    is_near = cv2.dilate(secret, _NEAR) > 0
    return Example(features.astype(np.float16), secret, innocent * ~is_near)


def secret_shares(scene: Furnished, size: Size, added: Floats | None = None) -> Floats:
    """How much of its secret's pattern each pixel of a copy of this size would show.

    `added` is the luma that an enlargement takes from the other photo, by default all of it. A whole
    secret sums to 1, or to less if it is too faint to read.
    """
    lost = luma(scene.unedited) - luma(scene.edited)
    pattern = lost - resize(resize(lost, size, "lanczos"), size_of(lost), "lanczos")
    showing, shares = pattern * (pattern if added is None else added), np.zeros_like(pattern)
    for left, top, right, bottom in scene.secrets:
        there = np.s_[top:bottom, left:right]
        energy = max(np.square(pattern[there]).mean(), _LEGIBLE**2)
        shares[there] = showing[there] / (energy * pattern[there].size)
    means = cv2.resize(shares, size[::-1], interpolation=cv2.INTER_AREA)
    return means.clip(min=0) * np.float32(shares.size / means.size)


def train(examples: Iterator[Example], path: Path, *, steps: int) -> None:
    fit_examples(list(islice(examples, steps // _STEPS_AN_EXAMPLE)), path, steps)


def fit_examples(examples: Sequence[Example], path: Path, steps: int) -> None:
    torch.manual_seed(0)
    rng, planes = np.random.default_rng(0), len(examples[0].features)
    network = _network(planes).to(memory_format=torch.channels_last)

    def batch_loss() -> torch.Tensor:
        chosen = (examples[n] for n in rng.integers(len(examples), size=BATCH))
        batch = torch.from_numpy(np.stack([_patch(one, rng) for one in chosen]))
        features, secret, innocent = batch.split([planes, 1, 1], 1)
        odds = network(features.contiguous(memory_format=torch.channels_last))
        softplus = nn.functional.softplus
        return (secret * softplus(-odds) + innocent * softplus(odds)).mean()

    fit(network, batch_loss, steps, lambda: export(network, planes, path))
    quantise(path, (one.features.astype(np.float32) for one in examples[:_CALIBRATION_EXAMPLES]))


def _network(planes: int) -> nn.Module:
    """From features to the log odds that a pixel is better left alone."""
    first = nn.Conv2d(planes, WIDTH, 1), nn.ReLU()
    blocks = [Residual(WIDTH, dilation) for dilation in DILATIONS]
    return nn.Sequential(*first, *blocks, nn.ReLU(), nn.Conv2d(WIDTH, 1, 1))


def _patch(one: Example, rng: np.random.Generator) -> Floats:
    """A random part, turned or flipped: the features, and then the two costs."""
    top, left = rng.integers(np.subtract(one.secret.shape, SIDE - 1))
    window = np.s_[..., top : top + SIDE, left : left + SIDE]
    stack = np.concatenate([one.features[window], [one.secret[window], one.innocent[window]]])
    return np.rot90(stack[:, :: rng.choice((-1, 1))], int(rng.integers(4)), (1, 2))
