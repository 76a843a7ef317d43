"""Distil surface labels into a network small enough to run on every library photo."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from sr_engine.arrays import Bytes, size_of
from sr_engine.features.layout import SURFACES, network_input
from sr_engine.imaging.resample import blur, resize, with_long_side
from training.optimise import Residual, export, fit
from training.surfaces import surface_labels

WIDTH, BATCH = 32, 32


def train(photos: list[Bytes], out: Path, *, steps: int) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    labels = surface_labels(photos, SURFACES)
    smalls = [resize(photo, with_long_side(size_of(photo), 128)) for photo in photos]
    network = nn.Sequential(
        *(nn.Conv2d(4, 16, 4, stride=2, padding=1), nn.ReLU()),
        nn.Conv2d(16, WIDTH, 4, stride=2, padding=1),
        *(Residual(WIDTH, dilation) for dilation in (1, 3, 5)),
        *(nn.ReLU(), nn.Conv2d(WIDTH, len(SURFACES), 1)),
    )

    def example(index: int) -> tuple[torch.Tensor, torch.Tensor]:
        """A random crop, mirrored, softened and relit."""
        top, bottom, left, right = rng.integers(0, 4, 4) * (1, -1, 1, -1) + (0, 16, 0, 16)
        height, width = size_of(smalls[index])
        rgb = smalls[index][
            top * height // 16 : bottom * height // 16, left * width // 16 : right * width // 16
        ]
        label = resize(labels[index, :, top:bottom, left:right].transpose(1, 2, 0), (16, 16)).clip(
            0, 1
        )
        rgb = blur(rgb, rng.uniform(0.1, 0.8)) * (
            rng.uniform(0.7, 1.35) * rng.uniform(0.9, 1.1, 3)
        ).astype(np.float32)
        mirror = np.s_[:, :: rng.choice([-1, 1])]
        return torch.from_numpy(network_input(rgb[mirror].clip(0, 255))), torch.from_numpy(
            label[mirror].copy()
        )

    def batch_loss() -> torch.Tensor:
        inputs, targets = map(
            torch.stack,
            zip(*map(example, rng.integers(len(photos), size=BATCH).tolist()), strict=True),
        )
        with torch.autocast("cpu", torch.bfloat16):
            scores = network(inputs.contiguous(memory_format=torch.channels_last))
        return nn.functional.cross_entropy(scores.float(), targets.permute(0, 3, 1, 2))

    fit(network, batch_loss, steps, lambda: export(network, 4, out / "layout.onnx"))
