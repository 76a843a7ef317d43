"""The training loop that the small convolutional networks share."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import nn

from sr_engine.arrays import Floats

_ADAM_RATE, _MUON_RATE = 1e-3, 6e-3
_WARM_UP_STEPS = 100
_DECAYING, _LEAST_PACE = 0.8, 0.005  # the share of the steps over which the rates fall, and to what
_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.02
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of Jordan et al. 2024
_NEWTON_SCHULZ_STEPS = 5
_STEPS_A_REPORT = 500


class Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.second = nn.Conv2d(width, width, 3, padding=1)
        self.second.weight.data *= 0.3

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        change: torch.Tensor = self.second(self.first(features).relu())
        return features + change


def fit(
    network: nn.Module,
    batch_loss: Callable[[], torch.Tensor],
    steps: int,
    save: Callable[[], None],
    *,
    peak: float = 1,
) -> None:
    """Minimise `batch_loss`, calling `save` now and then and at the end.

    Residual blocks take orthogonalised momentum steps (Muon), which get further than Adam's in the
    few thousand steps that a CPU affords.
    """
    hidden = [
        conv.weight
        for block in network.modules()
        if isinstance(block, Residual)
        for conv in (block.first, block.second)
    ]
    others = [p for p in network.parameters() if all(p is not weight for weight in hidden)]
    adam = torch.optim.Adam(others, betas=(0.9, 0.99))
    momentum = torch.zeros(len(hidden), *hidden[0].flatten(1).shape)
    started, running = time.monotonic(), 0.0
    for step in range(1, steps + 1):
        pace = peak * min(step / _WARM_UP_STEPS, 1.0, _LEAST_PACE + (1 - step / steps) / _DECAYING)
        network.zero_grad()
        loss = batch_loss()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        adam.param_groups[0]["lr"] = _ADAM_RATE * pace
        adam.step()
        _muon_step(hidden, momentum, _MUON_RATE * pace)
        running += loss.item()
        if step % _STEPS_A_REPORT == 0 or step == steps:
            minutes = (time.monotonic() - started) / 60
            mean = running / ((step - 1) % _STEPS_A_REPORT + 1)
            print(f"step {step}/{steps}  loss {mean:.4f}  {minutes:.1f} min", file=sys.stderr)
            running = 0.0
            save()


@torch.no_grad()
def _muon_step(weights: list[torch.Tensor], momentum: torch.Tensor, rate: float) -> None:
    gradient = torch.stack([w.grad.flatten(1) for w in weights if w.grad is not None])
    momentum.lerp_(gradient, 1 - _MOMENTUM)
    update = gradient.lerp(momentum, _MOMENTUM)
    update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-12)
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):  # towards the nearest orthogonal matrix
        gram = update @ update.mT
        update = linear * update + (cubic * gram + quintic * gram @ gram) @ update
    for weight, change in zip(weights, update, strict=True):
        weight.mul_(1 - _WEIGHT_DECAY * rate).sub_(change.reshape(weight.shape), alpha=rate)


def export(
    network: nn.Module, channels: int, path: Path, outputs: Sequence[str] = ("output",)
) -> None:
    """Write a network from `input` to its `outputs`, all NCHW of any size, as ONNX."""
    axes = {0: "batch", 2: "height", 3: "width"}
    torch.onnx.export(
        network,
        (torch.zeros(1, channels, 16, 16),),
        path,
        input_names=["input"],
        output_names=list(outputs),
        dynamic_axes={"input": axes}
        | {name: {0: "batch", 2: f"{name}_rows", 3: f"{name}_columns"} for name in outputs},
        opset_version=17,
        dynamo=False,
    )


def quantise(path: Path, samples: Iterable[Floats], *, exact_input: bool = False) -> None:
    """Turn an exported network into 8-bit arithmetic, with ranges from (channels, H, W) inputs.

    With `exact_input`, the first convolution stays in floating point.
    """
    nodes = list(onnx.load(path).graph.node)
    first, *_, last = (n for n, node in enumerate(nodes) if node.op_type == "Conv")
    exact = nodes[: first + exact_input] + nodes[last + 1 :]

    class Samples(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Floats] | None:
            return next(feeds, None)

    feeds = ({"input": sample[None]} for sample in samples)
    quantization.quantize_static(
        path,
        path,
        Samples(),
        op_types_to_quantize=["Conv", "Relu", "Add"],
        nodes_to_exclude=[node.name for node in exact],
        per_channel=True,
        reduce_range=True,  # processors without VNNI would otherwise saturate their products
        activation_type=quantization.QuantType.QUInt8,
        extra_options={"CalibMovingAverage": True},  # rare extremes would waste most of the levels
    )
