"""Distil surface labels into a network small enough to run on every library photo."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from sr_engine.arrays import Bytes, Floats, size_of
from sr_engine.features.layout import SURFACES, network_input
from sr_engine.imaging.resample import blur, resize, with_long_side
from training.optimise import Residual, export, fit
from training.surfaces import GRID, surface_labels

WIDTH, BATCH = 32, 32
_INPUT_PLANES = 4
_PHOTO_SIDE = 128  # pixels
_MOST_CROPPED = 3  # cells of the labels' grid, from each edge
_BLURS, _EXPOSURES, _TINTS = (0.1, 0.8), (0.7, 1.35), (0.9, 1.1)


def train(photos: list[Bytes], out: Path, *, steps: int) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    labels = surface_labels(photos, SURFACES)
    smalls = [resize(photo, with_long_side(size_of(photo), _PHOTO_SIDE)) for photo in photos]
    network = nn.Sequential(
        *(nn.Conv2d(_INPUT_PLANES, 16, 4, stride=2, padding=1), nn.ReLU()),
        nn.Conv2d(16, WIDTH, 4, stride=2, padding=1),
        *(Residual(WIDTH, dilation) for dilation in (1, 3, 5)),
        *(nn.ReLU(), nn.Conv2d(WIDTH, len(SURFACES), 1)),
    )

    def batch_loss() -> torch.Tensor:
        chosen = rng.integers(len(photos), size=BATCH)
        examples = [_example(smalls[number], labels[number], rng) for number in chosen]
        inputs, targets = (torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True))
        with torch.autocast("cpu", torch.bfloat16):
            scores = network(inputs.contiguous(memory_format=torch.channels_last))
        return nn.functional.cross_entropy(scores.float(), targets.permute(0, 3, 1, 2))

    fit(network, batch_loss, steps, lambda: export(network, _INPUT_PLANES, out / "layout.onnx"))


def _example(small: Floats, labels: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The network's input for a random crop that is mirrored, softened and relit, and its labels."""
    height, width = size_of(small)
    top, bottom, left, right = rng.integers(0, _MOST_CROPPED + 1, 4)
    bottom, right = GRID - bottom, GRID - right
    rows = slice(top * height // GRID, bottom * height // GRID)
    columns = slice(left * width // GRID, right * width // GRID)
    target = resize(labels[:, top:bottom, left:right].transpose(1, 2, 0), (GRID, GRID)).clip(0, 1)
    rgb = blur(small[rows, columns], rng.uniform(*_BLURS))
    rgb *= (rng.uniform(*_EXPOSURES) * rng.uniform(*_TINTS, 3)).astype(np.float32)
    mirror = np.s_[:, :: rng.choice([-1, 1])]
    return network_input(rgb[mirror].clip(0, 255)), target[mirror]
