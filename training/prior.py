"""Train the single-image prior: a small residual network that enlarges four times."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sr_engine.arrays import Bytes, Floats
from sr_engine.methods.prior import SCALE, network_input
from training.degrade import degrade
from training.optimise import Residual, export, fit, quantise
from training.photos import augment

WIDTH, BLOCKS = 48, 7
PATCH, BATCH = 44, 12
_CALIBRATION_PHOTOS, _CALIBRATION_SIDE = 100, 256
_PACES = 1, 0.6  # the peak learning rates of two equal runs, one after the other
_PHOTOS_A_POOL, _TRIES_A_PHOTO = 200, 10
# A patch's chance of being used grows with its contrast, from this least one.
_LEAST_CHANCE, _FULL_CONTRAST = 0.05, 12
_OUTPUT_LEVELS = 8  # for each unit that the last layer gives
# Luma, then two colour differences at half weight, since the eye forgives colour errors.
_OPPONENT = torch.tensor([[0.299, 0.587, 0.114], [-0.084, -0.166, 0.25], [0.25, -0.209, -0.041]])

Pair = tuple[Bytes, Bytes, bool]
"""A small patch, its truth, and whether the patch is flagged as lossy."""


class Prior(nn.Module):
    """From RGB levels and a 0-or-1 "lossy" plane, to what cubic interpolation lacks."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Conv2d(WIDTH, 3 * SCALE**2, 3, padding=1)
        nn.init.zeros_(last.weight)
        last.bias = nn.Parameter(torch.zeros(3 * SCALE**2))
        blocks = [Residual(WIDTH) for _ in range(BLOCKS)]
        self.layers = nn.Sequential(nn.Conv2d(4, WIDTH, 3, padding=1), *blocks, last)
        self.centre = torch.tensor([128.0, 128.0, 128.0, 0.0]).view(4, 1, 1)
        self.spread = torch.tensor([32.0, 32.0, 32.0, 1.0]).view(4, 1, 1)

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The change, and the features that it is read from, which the plausible layer builds on."""
        features = self.layers[:-1]((planes - self.centre) / self.spread)
        return nn.functional.pixel_shuffle(
            self.layers[-1](features).float() * _OUTPUT_LEVELS, SCALE
        ), features

    def enlarge(self, small: torch.Tensor, lossy: torch.Tensor) -> torch.Tensor:
        """Enlarge a batch of RGB levels. `lossy` has a flag for each picture."""
        flags = lossy.view(-1, 1, 1, 1).expand(-1, 1, *small.shape[2:])
        planes = torch.cat([small, flags], 1).float().contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            change, _ = self(planes)
        return nn.functional.interpolate(small.float(), scale_factor=SCALE, mode="bicubic") + change


def train(photos: list[Bytes], out: Path, *, steps: int) -> None:
    torch.manual_seed(0)
    network = Prior()
    pairs = _shuffled_pairs(photos, np.random.default_rng(0))

    def batch_loss() -> torch.Tensor:
        smalls, truths, lossy = zip(*(next(pairs) for _ in range(BATCH)), strict=True)
        small, truth = (torch.from_numpy(np.stack(x)).permute(0, 3, 1, 2) for x in (smalls, truths))
        large = network.enlarge(small, torch.tensor(lossy))
        error = (large - truth).permute(0, 2, 3, 1) @ _OPPONENT.T
        # The root, taken per patch, keeps busy patches from drowning out quiet ones.
        loss: torch.Tensor = (3 * error.square().mean((1, 2, 3)) + 1).sqrt().mean()
        return loss

    path = out / "prior.onnx"
    for pace in _PACES:
        fit(
            network,
            batch_loss,
            steps // 2,
            lambda: export(network, 4, path, ("output", "features")),
            peak=pace,
        )
    to_eight_bits(path, photos)


def to_eight_bits(path: Path, photos: list[Bytes]) -> None:
    """Quantise the exported prior, which makes it nearly three times as fast.

    Its input stays exact, since rounding that too would cost 0.03 dB.
    The ranges come from plain crops, since the busy patches of training would make them too wide.
    """
    rng = np.random.default_rng(0)

    def planes(photo: Bytes) -> Floats:
        top, left = ((side - _CALIBRATION_SIDE) // 2 for side in photo.shape[:2])
        small, lossy = degrade(
            photo[top:, left:][:_CALIBRATION_SIDE, :_CALIBRATION_SIDE], SCALE, rng
        )
        return network_input(small.astype(np.float32), lossy=lossy)

    quantise(path, map(planes, photos[:_CALIBRATION_PHOTOS]), exact_input=True)


def _shuffled_pairs(photos: list[Bytes], rng: np.random.Generator) -> Iterator[Pair]:
    while True:
        chosen = rng.integers(len(photos), size=_PHOTOS_A_POOL)
        pool = [pair for index in chosen for pair in _pairs(augment(photos[index], rng), rng)]
        yield from (pool[index] for index in rng.permutation(len(pool)))


def _pairs(photo: Bytes, rng: np.random.Generator) -> Iterator[Pair]:
    """Patches of one photo; flat ones teach little and are mostly passed over."""
    small, lossy = degrade(photo, SCALE, rng)
    for _ in range(_TRIES_A_PHOTO):
        y, x = (int(rng.integers(side - PATCH + 1)) for side in small.shape[:2])
        patch = small[y : y + PATCH, x : x + PATCH]
        contrast = np.diff(patch[..., 1].astype(np.float32)).std()
        if contrast / _FULL_CONTRAST + _LEAST_CHANCE > rng.random():
            truth = photo[SCALE * y : SCALE * (y + PATCH), SCALE * x : SCALE * (x + PATCH)]
            yield patch, truth, bool(lossy)
