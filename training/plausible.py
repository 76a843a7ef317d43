"""Train the plausible layer: a head on the frozen prior that turns its blur into one sharp guess.

First it only imitates a teacher's crisp edges, which is cheap. Then deep features and a discriminator
also ask for the truth's textures, which the teacher leaves like plastic.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from sr_engine.arrays import Bytes, Floats
from sr_engine.methods.plausible import NOISE_PLANES, NOISE_SPREAD
from sr_engine.methods.prior import SCALE
from sr_engine.methods.upscaler import Upscaler
from training import perception
from training.lessons import Lesson, make_lesson
from training.optimise import Residual, export, fit, quantise
from training.perception import chroma, luma, rms, steepness
from training.prior import WIDTH as PRIOR_FEATURES

STEPS = 18_000
_IMITATING = 0.25  # of the steps
_IMITATION_PACE, _PACE = 3, 1.3
FEATURES = PRIOR_FEATURES + 4  # with the planes of tone
WIDTH = 64
DILATIONS = 1, 3, 1, 2, 1, 1  # the wide ones see across JPEG's blocks of colour
PATCH, BATCH = 32, 6
_FEATURE_CROP, _DISCRIMINATOR_CROP = 112, 80  # output pixels a side
_STEPS_A_LESSON = 4
_CALIBRATION_LESSONS = 100
_AVERAGING = 0.995
_OUTPUT_LEVELS = 8
_BOLDNESS = 1.14  # what ships over what was learned; on held-out photos it then costs about 0.7 dB
# From luma and two colour differences at half strength to RGB.
_TO_RGB = torch.tensor([[1, 0, 0.7], [1, -0.172, -0.357], [1, 0.886, 0]])


# What each loss counts for: those on the pixels' luma, those on their colour, and the judges of patches.
_TEACHER, _TRUTH, _EDGES, _ROUGHNESS, _GRID = 4, 0.5, 5, 4, 1
_DIRT = 5
_COLOUR, _COLOUR_EDGES, _BLOTCHES = 8, 14, 12
_FEATURES, _ADVERSARIAL, _PROJECTED = 21, 0.4, 0.25
# The teacher's share in the colours to learn, and the pixels beyond which hues are the truth's alone.
_TAUGHT_COLOUR, _HUE_PIXELS = 0.75, 16


class Head(nn.Module):
    """From the prior's features and planes of noise, to what the prior's picture lacks."""

    def __init__(self) -> None:
        super().__init__()
        last = nn.Conv2d(WIDTH, 3 * SCALE**2, 3, padding=1, bias=False)
        last.weight.data *= 0.05
        blocks = [Residual(WIDTH, dilation) for dilation in DILATIONS]
        self.layers = nn.Sequential(nn.Conv2d(FEATURES + NOISE_PLANES, WIDTH, 1), *blocks, last)
        self.to_rgb = torch.kron(_OUTPUT_LEVELS * _TO_RGB, torch.eye(SCALE**2))[..., None, None]

    def forward(self, planes: Tensor) -> Tensor:
        rgb = nn.functional.conv2d(self.layers(planes), self.to_rgb)
        return nn.functional.pixel_shuffle(rgb, SCALE)


class Batch(NamedTuple):
    """(batch, channels, H, W) levels."""

    layer: Tensor
    """What the head adds."""
    base: Tensor
    taught: Tensor
    truth: Tensor

    def lesson(self) -> Tensor:
        """The teacher's change of luma, without the shifts of tone that the input would contradict."""
        fine = _finer_than(luma(self.taught - self.base), SCALE)
        return _no_stronger_than(fine, luma(self.truth - self.base))

    def colour_lesson(self) -> Tensor:
        """The teacher's clean edges between colours, on the truth's own hues."""
        difference = chroma(self.taught - self.truth)
        return chroma(self.truth) + _TAUGHT_COLOUR * _finer_than(difference, _HUE_PIXELS)


@dataclass
class Objective:
    """Random batches of lessons, and the head's loss on them."""

    lessons: Sequence[Lesson]
    head: Head
    rng: np.random.Generator
    discriminator: perception.Discriminator = field(default_factory=perception.Discriminator)
    critic: perception.FeatureCritic = field(default_factory=perception.FeatureCritic)
    distance: perception.FeatureDistance = field(default_factory=perception.FeatureDistance)

    def imitation_loss(self) -> Tensor:
        batch = self._batch()
        lesson = batch.lesson()
        return (rms(batch.layer - lesson) / rms(lesson)).mean()

    def full_loss(self) -> Tensor:
        batch = self._batch()
        pixels = _luma_errors(batch) + _colour_errors(batch)
        relative = pixels / rms(luma(batch.truth - batch.base))
        return relative.mean() + _DIRT * _dirt(batch) + self._perceptual_loss(batch)

    def _perceptual_loss(self, batch: Batch) -> Tensor:
        """How unlike the truth's its textures are. The two discriminators learn a step here too."""
        layer, base, _, truth = batch
        # Crops fall anywhere, so that the judges' strides do not line up with the input's pixels.
        feature_crop, discriminator_crop = (
            self._crop(_FEATURE_CROP),
            self._crop(_DISCRIMINATOR_CROP),
        )
        invented, missing, under = (
            luma(x[discriminator_crop]) for x in (layer, truth - base, base)
        )
        self.discriminator.learn(invented, missing, under)
        ours, true = (self.distance.features(x[feature_crop]) for x in (base + layer, truth))
        self.critic.learn(ours, true)
        return (
            _FEATURES * perception.unit_distance(ours, true)
            + _PROJECTED * self.critic.generator_loss(ours)
            + _ADVERSARIAL * self.discriminator.generator_loss(invented, under)
        )

    def _batch(self) -> Batch:
        features, *pictures = (
            torch.from_numpy(np.stack(part)).permute(0, 3, 1, 2).float()
            for part in zip(*(self._patch() for _ in range(BATCH)), strict=True)
        )
        noise = torch.randn(BATCH, NOISE_PLANES, PATCH, PATCH) * NOISE_SPREAD
        planes = torch.cat([features, noise], 1).contiguous(memory_format=torch.channels_last)
        return Batch(*(picture.contiguous() for picture in (self.head(planes), *pictures)))

    def _crop(self, side: int) -> tuple[slice, ...]:
        top, left = self.rng.integers(SCALE * PATCH - side + 1, size=2)
        return np.s_[:, :, top : top + side, left : left + side]

    def _patch(self) -> Lesson:
        features, base, taught, truth = self.lessons[int(self.rng.integers(len(self.lessons)))]
        y, x = self.rng.integers(len(features) - PATCH + 1, size=2)
        window = np.s_[SCALE * y : SCALE * (y + PATCH), SCALE * x : SCALE * (x + PATCH)]
        return Lesson(
            features[y : y + PATCH, x : x + PATCH], base[window], taught[window], truth[window]
        )


def train(photos: list[Bytes], teacher: Upscaler, out: Path, *, steps: int) -> None:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    lessons = [
        make_lesson(photos[n % len(photos)], teacher, rng)
        for n in range(steps // _STEPS_A_LESSON + 1)
    ]
    head = Head().to(memory_format=torch.channels_last)
    objective, imitating = Objective(lessons, head, rng), max(round(steps * _IMITATING), 1)
    fit(head, objective.imitation_loss, imitating, lambda: None, peak=_IMITATION_PACE)
    # A running average of the weights is what ships, since the discriminator's tug does not shake it.
    average = AveragedModel(head, multi_avg_fn=get_ema_multi_avg_fn(_AVERAGING))

    def batch_loss() -> Tensor:
        average.update_parameters(head)
        return objective.full_loss()

    path = out / "plausible.onnx"
    fit(
        head, batch_loss, steps - imitating, lambda: save(average.module, lessons, path), peak=_PACE
    )


def save(head: Head, lessons: Sequence[Lesson], path: Path) -> None:
    """In 8 bits, with the mixing of colours folded into the last convolution."""
    layers = copy.deepcopy(head.layers)
    last = layers[-1].get_parameter("weight")
    last.data = _BOLDNESS * torch.tensordot(head.to_rgb[..., 0, 0], last.data, 1)
    export(nn.Sequential(*layers, nn.PixelShuffle(SCALE)), FEATURES + NOISE_PLANES, path)
    rng = np.random.default_rng(0)

    def planes(lesson: Lesson) -> Floats:
        noise = rng.normal(0, NOISE_SPREAD, (*lesson.features.shape[:2], NOISE_PLANES))
        return np.dstack([lesson.features, noise]).transpose(2, 0, 1).astype(np.float32)

    quantise(path, map(planes, lessons[:_CALIBRATION_LESSONS]))


def _luma_errors(batch: Batch) -> Tensor:
    """For each picture, in levels."""
    grey, base, lesson = luma(batch.layer), luma(batch.base), batch.lesson()
    missing = luma(batch.truth) - base
    softness, roughness = _edge_errors(*(base + change for change in (grey, lesson, missing)))
    return (
        _TEACHER * rms(grey - lesson)
        + _TRUTH * rms(grey - missing)
        + _EDGES * rms(softness + roughness)
        + _ROUGHNESS * roughness.mean((1, 2, 3))
        + _GRID * perception.grid_pattern(grey, SCALE)
    )


def _colour_errors(batch: Batch) -> Tensor:
    """For each picture, in levels."""
    colour, lesson = chroma(batch.base + batch.layer), batch.colour_lesson()
    return (
        _COLOUR * rms(colour - lesson)
        + _COLOUR_EDGES * _colour_edge_errors(colour, lesson)
        + _BLOTCHES * _blotches(colour - lesson)
    )


def _dirt(batch: Batch) -> Tensor:
    """Grain and ringing where the truth is smooth, as a ratio, since the eye finds even faint ones."""
    ours, true = (
        nn.functional.avg_pool2d(steepness(luma(x)), 3, 2)
        for x in (batch.base + batch.layer, batch.truth)
    )
    return (ours / true).log().relu().mean()


def _finer_than(planes: Tensor, pixels: int) -> Tensor:
    small = nn.functional.interpolate(
        planes, scale_factor=1 / pixels, mode="bicubic", antialias=True
    )
    return planes - nn.functional.interpolate(small, scale_factor=pixels, mode="bicubic")


def _no_stronger_than(lesson: Tensor, missing: Tensor) -> Tensor:
    """The teacher also sharpens what is out of focus, where the prior lacks next to nothing."""
    ours, true = (nn.functional.avg_pool2d(x.square(), 4 * SCALE) + 1 for x in (lesson, missing))
    damping = (true / ours).sqrt().clamp(max=1)
    return lesson * nn.functional.interpolate(damping, lesson.shape[2:], mode="bilinear")


def _edge_errors(result: Tensor, taught: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """By how much a result is softer than the teacher's, and rougher than both it and the truth."""
    ours, least = steepness(result), steepness(taught)
    most = torch.maximum(least, nn.functional.avg_pool2d(steepness(truth), 3, 1, 1))
    return (least - ours).relu(), (ours - most).relu()


def _blotches(error: Tensor) -> Tensor:
    """Wrong changes of colour. Their absolute size, unlike their square, favours even colours."""
    colour = nn.functional.avg_pool2d(error, 2 * SCALE)
    return sum((colour.diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3)), torch.zeros(()))


def _colour_edge_errors(colour: Tensor, lesson: Tensor) -> Tensor:
    """In steepness alone, since an edge of uncertain place would otherwise be learned as a bleed."""
    ours, taught = (
        steepness(nn.functional.avg_pool2d(x, 2)).square().mean(1).sqrt() for x in (colour, lesson)
    )
    return rms((ours - taught)[:, None])
