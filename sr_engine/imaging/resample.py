"""Resizing with Pillow's kernels, in floating point and with the transpose that solvers need."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
from scipy import sparse

from sr_engine.arrays import Bytes, Floats, Ints, Size, size_of
from sr_engine.compute import compiled

Kernel = Literal["bicubic", "lanczos"]


def resize(pixels: Floats | Bytes, size: Size, kernel: Kernel = "bicubic") -> Floats:
    """Resize (H, W) or (H, W, C) levels, filtering against aliasing when shrinking."""
    if size_of(pixels) == size:
        return pixels.astype(np.float32)
    rows, columns = (_weights(a, b, kernel) for a, b in zip(size_of(pixels), size, strict=True))
    return _apply(pixels, rows, columns)


def fitted(levels: Floats, size: Size) -> Floats:
    """The levels themselves if they have this size, and otherwise a Lanczos resizing."""
    return levels if size_of(levels) == size else resize(levels, size, "lanczos")


def spread(small: Floats, size: Size) -> Floats:
    """The transpose of shrinking from `size` with the bicubic kernel."""
    rows, columns = (_transposed(a, b) for a, b in zip(size, size_of(small), strict=True))
    return _apply(small, rows, columns)


def back_project(large: Floats, small: Floats, *, rounds: int = 3) -> Floats:
    """Change `large` smoothly so that it shrinks to `small`."""
    miss = small - resize(large, size_of(small))
    # Enlarging then shrinking acts on each axis alone, so the rounds can run at the small size.
    rows, columns = (_round_trip(a, b) for a, b in zip(size_of(small), size_of(large), strict=True))
    correction = miss.copy()
    for _ in range(rounds - 1):
        correction += miss - _apply(correction, rows, columns)
    return large + resize(correction, size_of(large))


def warp(pixels: Floats | Bytes, mapping: Floats, size: Size) -> tuple[Floats, Floats]:
    """Sample `pixels` where a homography sends each pixel of a new image, and say where that is inside."""
    cubic, nearest = (cv2.WARP_INVERSE_MAP | kind for kind in (cv2.INTER_CUBIC, cv2.INTER_NEAREST))
    warped = cv2.warpPerspective(
        pixels, mapping, size[::-1], flags=cubic, borderMode=cv2.BORDER_REPLICATE
    )
    inside = cv2.warpPerspective(
        np.ones(size_of(pixels), np.uint8), mapping, size[::-1], flags=nearest
    )
    return warped, inside.astype(np.float32)


def with_long_side(size: Size, long_side: int) -> Size:
    return scaled(size, long_side / max(size))


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def blur(pixels: Floats, sigma: float) -> Floats:
    return cv2.GaussianBlur(pixels, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def bicubic_kernel(distance: Floats) -> Floats:
    """Keys' cubic with a = -0.5."""
    x = np.abs(distance)
    near, far = (1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2
    return np.where(x < 1, near, np.where(x < 2, far, 0))


@lru_cache(maxsize=512)
def _weights(source: int, target: int, kernel: Kernel) -> sparse.csr_array:
    step = source / target
    stretch = max(step, 1.0)
    reach = (2 if kernel == "bicubic" else 3) * stretch
    centres = (np.arange(target)[:, None] + 0.5) * step - 0.5
    taps = np.ceil(centres - reach).astype(np.int32) + np.arange(int(2 * reach) + 1, dtype=np.int32)
    x = (taps - centres) / stretch
    weights = (
        bicubic_kernel(x) if kernel == "bicubic" else np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)
    )
    weights = weights * ((taps >= 0) & (taps < source))
    weights /= weights.sum(axis=1, keepdims=True)
    used = weights != 0
    starts = np.concatenate([[0], used.sum(axis=1).cumsum()]).astype(np.int32)
    return sparse.csr_array(
        (weights[used].astype(np.float32), taps[used], starts), (target, source)
    )


@lru_cache(maxsize=64)
def _transposed(source: int, target: int) -> sparse.csr_array:
    return _weights(source, target, "bicubic").T.tocsr()


@lru_cache(maxsize=64)
def _round_trip(small: int, large: int) -> sparse.csr_array:
    return _weights(large, small, "bicubic") @ _weights(small, large, "bicubic")


def _apply(pixels: Floats | Bytes, rows: sparse.csr_array, columns: sparse.csr_array) -> Floats:
    # Mixing columns takes two transposes, so it is done on whichever side has fewer rows.
    if rows.shape[0] < rows.shape[1]:
        return _mix_columns(_mix_rows(pixels, rows), columns)
    return _mix_rows(_mix_columns(pixels, columns), rows)


def _mix_columns(pixels: Floats | Bytes, weights: sparse.csr_array) -> Floats:
    mixed = cv2.transpose(_mix_rows(cv2.transpose(pixels), weights))
    return mixed.reshape(len(pixels), -1, *pixels.shape[2:])


def _mix_rows(pixels: Floats | Bytes, weights: sparse.csr_array) -> Floats:
    flat = np.require(pixels, requirements=["C", "W"]).reshape(len(pixels), -1)
    mixed = _multiply(weights.indptr, weights.indices, weights.data, flat)
    return mixed.reshape(-1, *pixels.shape[1:])


@compiled
def _multiply(starts: Ints, taps: Ints, weights: Floats, rows: Floats | Bytes) -> Floats:
    mixed = np.zeros((len(starts) - 1, rows.shape[1]), np.float32)
    for i in range(len(mixed)):
        total = mixed[i]
        for k in range(starts[i], starts[i + 1]):
            row, weight = rows[taps[k]], weights[k]
            for j in range(len(total)):
                total[j] += weight * np.float32(row[j])
    return mixed
