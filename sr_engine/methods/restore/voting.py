"""Laying the matched patches of all views into one image, the better matches counting for more."""

from collections.abc import Sequence

import numpy as np
from numba import uint64

from sr_engine.arrays import Floats, Size
from sr_engine.compute import compiled, in_bands
from sr_engine.methods.restore.correspond import Field
from sr_engine.methods.restore.windows import MARGIN, STRIDE

REACH = 4
"""Input pixels that a patch covers on each side of its window's centre."""


def taper(scale: int) -> Floats:
    """A patch's weights along one axis. Those of the patches over any pixel sum to 1."""
    side = 2 * REACH * scale
    return (np.sin(np.pi * (np.arange(side) + 0.5) / side) ** 2 * STRIDE / REACH).astype(np.float32)


def vote(
    views: Sequence[Floats], fields: Sequence[Field], weights: Floats, size: Size, scale: int
) -> Floats:
    """The sum of the patches of (H, W, 3) views, times their windows' weights and gains."""
    side, pitch = 2 * REACH * scale, STRIDE * scale
    rows, columns = ((n - 1) * pitch + side for n in weights.shape[1:])
    total = np.zeros((rows, columns * 3), np.float32)
    window = np.outer(taper(scale), taper(scale).repeat(3))

    def add(band: range) -> None:
        for view, field, plane in zip(views, fields, weights, strict=True):
            flat, gains = view.reshape(len(view), -1), plane * field.gains
            _add_patches(flat, field.offsets, gains, window, scale, band.start, band.stop, total)

    in_bands(add, rows)
    top = REACH * scale
    return total.reshape(rows, columns, 3)[top : top + size[0] * scale, top : top + size[1] * scale]


@compiled
def _add_patches(
    view: Floats,
    offsets: Floats,
    weights: Floats,
    window: Floats,
    scale: int,
    first: int,
    end: int,
    total: Floats,
) -> None:
    """Into the rows of `total` from `first` to `end`. Rows hold their pixels' channels side by side."""
    side, span = window.shape
    # From a window's place in the input to its patch in the view.
    margin = MARGIN * scale - side // 2
    across = np.empty((side + 3, span), np.float32)
    for i in range(weights.shape[0]):
        low, high = max(first - i * STRIDE * scale, 0), min(end - i * STRIDE * scale, side)
        for j in range(weights.shape[1] if low < high else 0):
            y = i * STRIDE * scale + margin + offsets[i, j, 0]
            x = j * STRIDE * scale + margin + offsets[i, j, 1]
            top, left = int(y) - 1, 3 * (int(x) - 1)
            if (
                weights[i, j] == 0
                or min(top, left) < 0
                or top + side + 3 > len(view)
                or left + span + 9 > view.shape[1]
            ):
                continue
            a, b, c, d = _cubic(x - int(x), 1)
            for v in range(low, high + 3):
                row = view[top + v]
                for u in range(span):
                    at = left + u
                    across[v, u] = (
                        a * row[uint64(at)]
                        + b * row[uint64(at + 3)]
                        + c * row[uint64(at + 6)]
                        + d * row[uint64(at + 9)]
                    )
            a, b, c, d = _cubic(y - int(y), weights[i, j])
            start = 3 * j * STRIDE * scale
            for v in range(low, high):
                out = total[i * STRIDE * scale + v]
                for u in range(span):
                    value = (
                        a * across[v, u]
                        + b * across[v + 1, u]
                        + c * across[v + 2, u]
                        + d * across[v + 3, u]
                    )
                    out[uint64(start + u)] += window[v, u] * value


@compiled
def _cubic(t: float, weight: float) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Keys' four taps with a = -0.75, which keeps more fine detail than -0.5."""
    first, last = -0.75 * t * (1 - t) ** 2, -0.75 * t * t * (1 - t)
    second = (1.25 * t - 2.25) * t * t + 1
    third = 1 - first - second - last
    return (
        np.float32(weight * first),
        np.float32(weight * second),
        np.float32(weight * third),
        np.float32(weight * last),
    )
