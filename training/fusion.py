"""Train the network that decides how much of the references to believe.

Its output weighs a few fixed layers at each input pixel, so the error there is a quadratic in the
weights. Examples keep only that quadratic, and training never touches a large image.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.imaging.colour import luma
from sr_engine.imaging.resample import resize, scaled
from sr_engine.methods.prior import prior
from sr_engine.methods.restore import fusion
from sr_engine.methods.restore.proposal import Proposal, propose
from sr_engine.methods.restore.views import Reference, views_of
from training.degrade import degrade
from training.optimise import Residual, export, fit, quantise
from training.views import ViewMaker

WIDTH, SIDE, BATCH = 32, 56, 10
_SCALES = (2, 3, 4, 4, 4, 4, 4, 4, 6, 8, 8)
_LAYERS = fusion.LUMA_LAYERS + fusion.COLOUR_LAYERS
_CALIBRATION_EXAMPLES = 200
_COLOUR_WEIGHT = 0.15
_HARM, _CARRY_OVER = 0.25, 6.0  # extra cost of making a spot worse, and of touching a changed one
_HARM_SIDE = 4  # input pixels of such a spot
_FLOOR_SHARE, _FLOOR = 0.04, 0.3  # of the prior's error, and levels squared, under which gains fade
_COPIES, _COPIES_AND_STRANGERS = 0.14, 0.2  # shares of the examples; the rest have other views
_ALTERED_SHARE = 0.6  # of the examples, in which things differ between the input and its views
_BUSYNESS = (
    2,
    9,
)  # levels between neighbouring input pixels; a scene must pass a random bar in this range
_VIEW_COUNTS = 1, 1, 1, 1, 2, 3
_LEAST_CHANGED = 0.2  # of an input pixel
_HALF_RANGE = 6e4  # what half precision holds

Example = tuple[torch.Tensor, ...]
"""The features; the error's quadratic, linear and constant terms; and where the scene has changed."""


class Fusion(nn.Module):
    def __init__(self, planes: int) -> None:
        super().__init__()
        last = nn.Conv2d(WIDTH, 1 + _LAYERS, 1)
        last.weight.data *= 0.1
        blocks = [Residual(WIDTH, dilation) for dilation in (1, 2, 4, 1)]
        self.layers = nn.Sequential(nn.Conv2d(planes, WIDTH, 3, padding=1), *blocks, last)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        scores = self.layers(features).float()
        gate = (1.06 * scores[:, :1].sigmoid() - 0.06).relu()  # it can close fully
        return gate * (1 + scores[:, 1:].tanh())


def train(photos: list[Bytes], out: Path, *, steps: int) -> None:
    maker = ViewMaker(np.random.default_rng(0), photos)
    fit_examples([make_example(maker) for _ in range(steps * 2 // 3)], out, steps)


def fit_examples(examples: list[Example], out: Path, steps: int) -> None:
    torch.manual_seed(0)
    rng, planes = np.random.default_rng(0), len(examples[0][0])
    network = Fusion(planes)

    def batch_loss() -> torch.Tensor:
        chosen = (examples[n] for n in rng.integers(len(examples), size=BATCH))
        flips = [axis for axis in (-1, -2) if rng.random() < 0.5]
        features, *targets = (torch.stack(part).flip(flips) for part in zip(*chosen, strict=True))
        features = features.float().contiguous(memory_format=torch.channels_last)
        return _loss(network(features).contiguous(), *targets)

    path = out / "fusion.onnx"
    fit(network, batch_loss, steps, lambda: export(network, planes, path))
    to_eight_bits(path, examples)


def _loss(
    weights: torch.Tensor,
    gram: torch.Tensor,
    pull: torch.Tensor,
    error: torch.Tensor,
    changed: torch.Tensor,
) -> torch.Tensor:
    """The change of the error in decibels, as results are scored, levelling off near perfection."""
    added = (weights * (gram.float() * weights[:, None]).sum(2)).sum(1)
    change = added - 2 * (weights * pull).sum(1)
    harm = nn.functional.avg_pool2d(change, _HARM_SIDE).relu().mean((1, 2))
    after = (error + change + _CARRY_OVER * changed * added).mean((1, 2)) + _HARM * harm
    before = error.mean((1, 2))
    floor = _FLOOR_SHARE * before + _FLOOR
    return 10 * ((after + floor) / (before + floor)).log10().mean()


def to_eight_bits(path: Path, examples: list[Example]) -> None:
    quantise(path, (features.float().numpy() for features, *_ in examples[:_CALIBRATION_EXAMPLES]))


def make_example(maker: ViewMaker) -> Example:
    rng, scale = maker.rng, int(maker.rng.choice(_SCALES))
    size = (SIDE * scale, SIDE * scale)
    scene = maker.scene(size)
    while np.diff(resize(luma(scene), (SIDE, SIDE))).std() < rng.uniform(*_BUSYNESS):
        scene = maker.scene(size)
    truth, changed = scene, np.zeros(size, np.float32)
    if rng.random() < _ALTERED_SHARE:
        altered, changed = maker.alter(scene, scale)
        truth, scene = (altered, scene) if rng.random() < 0.5 else (scene, altered)
    kind, severity = rng.random(), rng.random() ** 1.1
    if kind < _COPIES:
        references = [maker.copy(scene)]
    elif kind < _COPIES_AND_STRANGERS:
        references, changed = [maker.other_view(maker.scene(size), 0)], np.ones(size, np.float32)
    else:
        references = [maker.other_view(scene, severity) for _ in range(rng.choice(_VIEW_COUNTS))]

    pixels, lossy = degrade(to_bytes(truth), scale, rng)
    base, proposal, case = examined(pixels.astype(np.float32), references, scale, lossy=lossy)
    products = _products(case.layers, truth - base, scale)
    usable = proposal.evidence.reached  # not `case.usable`, so that it learns plain changes too
    return (
        torch.from_numpy(case.features).bfloat16(),
        torch.from_numpy(products[:-1, :-1] * usable).half(),
        torch.from_numpy(products[-1, :-1] * usable),
        torch.from_numpy(products[-1, -1].copy()),
        torch.from_numpy(_blocks(changed[None], scale).mean(axis=3)[..., 0] > _LEAST_CHANGED),
    )


def examined(
    small: Floats, references: list[Reference], scale: int, *, lossy: bool
) -> tuple[Floats, Proposal, fusion.Case]:
    """The prior's picture, and what `restore` makes of the references before it weighs them."""
    height, width = size = size_of(small)
    base = prior(small, scaled(size, scale), lossy=lossy)
    cleaned = resize(base, size)
    views = [view for one in references for view in views_of(one, small, scale)]
    proposal = propose(cleaned, np.s_[0:height, 0:width], views, lossy=lossy)
    return base, proposal, fusion.examine(small, cleaned, base, proposal, lossy=lossy)


def _products(layers: fusion.Layers, missing: Floats, scale: int) -> Floats:
    """(8, 8, H, W): the mean product, in each input pixel, of each two of the layers and the error."""
    grey = _blocks(np.stack([*layers.greys(), luma(missing)]), scale)
    colour = _blocks(
        np.stack(
            [rgb - luma(rgb)[..., None] for rgb in (layers.new, layers.disagreement, missing)]
        ),
        scale,
    )
    products = np.zeros((_LAYERS + 1, _LAYERS + 1, SIDE, SIDE), np.float32)
    for blocks, places, weight in (
        (grey, [*range(fusion.LUMA_LAYERS), _LAYERS], 1),
        (colour, [*range(fusion.LUMA_LAYERS, _LAYERS + 1)], _COLOUR_WEIGHT),
    ):
        products[np.ix_(places, places)] += (
            weight * (blocks @ blocks.mT).transpose(2, 3, 0, 1) / scale**2
        )
    return products.clip(-_HALF_RANGE, _HALF_RANGE)


def _blocks(planes: Floats, scale: int) -> Floats:
    """(H, W, planes, values in one input pixel)."""
    blocks = planes.reshape(len(planes), SIDE, scale, SIDE, -1).transpose(1, 3, 0, 2, 4)
    return blocks.reshape(SIDE, SIDE, len(planes), -1)
