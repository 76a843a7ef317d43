"""Losses that judge how a picture looks, where pixel errors would ask for a blur.

Pictures are (batch, channels, H, W) levels from 0 to 255.
"""

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# LPIPS judges results on AlexNet, so training must see by another network.
_BACKBONE = "resnet18.tv_in1k"
_STAGES = (0, 1, 2, 3)
_FAINT_FEATURES = 0.01  # squared length under which a feature vector has no direction
_GRID_BLOCK = 16  # input pixels over which a repeating pattern is averaged
_LUMA = torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)


def luma(rgb: Tensor) -> Tensor:
    return (rgb * _LUMA).sum(1, keepdim=True)


def chroma(rgb: Tensor) -> Tensor:
    return rgb - luma(rgb)


def rms(error: Tensor) -> Tensor:
    """For each picture of the batch. It levels off at one level, which nobody sees."""
    return (error.square().mean((1, 2, 3)) + 1).sqrt()


def steepness(grey: Tensor) -> Tensor:
    """The gradient's length, by Roberts' cross."""
    falling = grey[..., 1:, 1:] - grey[..., :-1, :-1]
    rising = grey[..., 1:, :-1] - grey[..., :-1, 1:]
    return (falling.square() + rising.square() + 1).sqrt()


def grid_pattern(grey: Tensor, scale: int) -> Tensor:
    """For each picture, the strength of what repeats with the input's pixels.

    Weaving such a pattern is the cheapest way to pass for textured, and it looks like canvas.
    """
    phases = nn.functional.avg_pool2d(nn.functional.pixel_unshuffle(grey, scale), _GRID_BLOCK)
    return (phases.var(1) + 1e-3).sqrt().mean((1, 2))


class FeatureDistance:
    """The distance between unit-length deep features, after Zhang et al. 2018."""

    def __init__(self) -> None:
        network = timm.create_model(
            _BACKBONE, pretrained=True, features_only=True, out_indices=_STAGES
        ).eval()
        for block in list(network.modules()):
            for conv, norm in (("conv1", "bn1"), ("conv2", "bn2")):
                if hasattr(block, norm):
                    setattr(block, conv, fuse_conv_bn_eval(*map(block.get_submodule, (conv, norm))))
                    setattr(block, norm, nn.Identity())
        self._mean, self._spread = (
            255 * torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std")
        )
        self._network = network.requires_grad_(False)
        self._network.to(memory_format=torch.channels_last)

    def __call__(self, result: Tensor, truth: Tensor) -> Tensor:
        return unit_distance(self.features(result), self.features(truth))

    def features(self, rgb: Tensor) -> list[Tensor]:
        """(batch, H, W, channels) for each stage."""
        standard = (rgb - self._mean) / self._spread
        stages = self._network(standard.contiguous(memory_format=torch.channels_last))
        return [stage.permute(0, 2, 3, 1) for stage in stages]


def unit_distance(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    return torch.stack([_stage_distance(*pair) for pair in zip(ours, theirs, strict=True)]).sum()


def _stage_distance(ours: Tensor, theirs: Tensor) -> Tensor:
    cross, first, second = (
        (a * b).sum(-1) + _FAINT_FEATURES
        for a, b in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    return (2 - 2 * cross * (first * second).rsqrt()).mean()


class FeatureCritic(nn.Module):
    """Tells results from photos by their deep features, as in Sauer et al. 2021's projected GANs.

    The features are there already, so this costs little, and it learns in far fewer steps.
    """

    _CHANNELS = 64, 128, 256  # of the stages after the first
    _HIDDEN = 96

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(channels),
                nn.Linear(channels, self._HIDDEN),
                nn.LeakyReLU(0.2),
                nn.Linear(self._HIDDEN, 1),
            )
            for channels in self._CHANNELS
        )
        self._optimiser = torch.optim.Adam(self.parameters(), 1e-3, betas=(0.5, 0.99))

    def learn(self, invented: list[Tensor], true: list[Tensor]) -> None:
        self.requires_grad_(True).zero_grad()
        fakes = [stage.detach() for stage in invented]
        torch.autograd.backward(self._loss(fakes, 1) + self.generator_loss(true))
        self._optimiser.step()
        self.requires_grad_(False)

    def generator_loss(self, features: list[Tensor]) -> Tensor:
        return self._loss(features, -1)

    def _loss(self, features: list[Tensor], sign: int) -> Tensor:
        scores = (judge(stage) for judge, stage in zip(self.stages, features[1:], strict=True))
        return torch.stack([nn.functional.softplus(sign * s).mean() for s in scores]).sum()


class Discriminator(nn.Module):
    """Tells true detail from invented detail, patch by patch, given the picture that it is added to."""

    _DETAIL_LEVELS, _BASE_LEVELS = 6, 12  # typical strengths
    _LIGHTING = 8  # pixels; anything smoother says nothing about the detail

    def __init__(self) -> None:
        super().__init__()
        shapes = ((2, 32, 4, 2), (32, 64, 4, 2), (64, 64, 3, 1), (64, 96, 4, 2))
        hidden = [
            layer
            for shape in shapes
            for layer in (nn.Conv2d(*shape, padding=1), nn.LeakyReLU(0.2, inplace=True))
        ]
        self.layers = nn.Sequential(*hidden, nn.Conv2d(96, 1, 3))
        self._optimiser = torch.optim.Adam(self.parameters(), 4e-4, betas=(0.5, 0.99))

    def learn(self, invented: Tensor, true: Tensor, base: Tensor) -> None:
        self.requires_grad_(True).zero_grad()
        mistakes = (self(invented.detach(), base), -self(true, base))
        torch.autograd.backward(nn.functional.softplus(torch.cat(mistakes)).mean())
        self._optimiser.step()
        self.requires_grad_(False)

    def generator_loss(self, invented: Tensor, base: Tensor) -> Tensor:
        """The non-saturating loss of Goodfellow et al. 2014."""
        return nn.functional.softplus(-self(invented, base)).mean()

    def forward(self, detail: Tensor, base: Tensor) -> Tensor:
        lighting = nn.functional.interpolate(
            nn.functional.avg_pool2d(base, self._LIGHTING), base.shape[2:], mode="bilinear"
        )
        planes = torch.cat([detail / self._DETAIL_LEVELS, (base - lighting) / self._BASE_LEVELS], 1)
        scores: Tensor = self.layers(planes.asinh().contiguous(memory_format=torch.channels_last))
        return scores
