"""How test inputs are made from full-size photos, and how results are scored against them."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
import PIL.Image
import skimage
from numpy.typing import NDArray

from sr_engine.arrays import Bytes, Floats, size_of, to_bytes
from sr_engine.errors import ImageError
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode, encode_jpeg
from sr_engine.imaging.image import Image
from sr_engine.imaging.resample import resize, scaled
from sr_engine.methods.bicubic import bicubic

_Planes = NDArray[np.float64]
_SSIM_WINDOW = 11
_THUMBNAIL_QUALITY = 80
# BT.601 in studio range, in which papers on super-resolution give their scores.
_BLACK, _TO_LUMA = 16, np.array([65.481, 128.553, 24.966])
_TO_CHROMA = np.array([[-37.797, -74.203, 112], [112, -93.786, -18.214]]).T
_LAPLACIAN_TAPS = 5
_GRID_CELLS = 8  # input pixels along the side of each block that is tested for a pattern
_PERFECT_DB = 100.0  # keeps the means, and the JSON, finite


@dataclass(frozen=True)
class Score:
    psnr: float
    """On luma, in dB, without the outer `scale` pixels."""
    ssim: float
    colour: float
    """PSNR on the two chroma planes, Cb and Cr."""
    gain: float
    """PSNR above that of bicubic enlargement."""
    detail: float
    """Strength of what the input is too small to hold, as a share of the truth's."""
    consistency: float
    """PSNR of the result, shrunk again, against the input."""


def make_test_pair(photo: Bytes, scale: int, *, thumbnail: bool = False) -> tuple[Image, Bytes]:
    """A small input and its truth, as `make_test_file` gives them, but decoded."""
    file, truth = make_test_file(photo, scale, thumbnail=thumbnail)
    return decode(file), truth


def make_test_file(photo: Bytes, scale: int, *, thumbnail: bool = False) -> tuple[bytes, Bytes]:
    """A small input's file, and its truth, which is the photo cropped to a multiple of the scale.

    A clean input is shrunk with the bicubic filter. A thumbnail takes Lanczos and JPEG quality 80.
    """
    height, width = (side // scale for side in size_of(photo))
    if (min(height, width) - 2) * scale < _SSIM_WINDOW:
        raise ImageError(f"too small to score at {scale}x")
    truth = photo[: height * scale, : width * scale]
    kernel = PIL.Image.Resampling.LANCZOS if thumbnail else PIL.Image.Resampling.BICUBIC
    small = np.array(PIL.Image.fromarray(truth).resize((width, height), kernel))
    return encode_jpeg(small, quality=_THUMBNAIL_QUALITY) if thumbnail else encode(
        Image(small)
    ), truth


def score(result: Bytes, truth: Bytes, small: Image) -> Score:
    """Score an (H, W, 3) result against the truth, which is a whole number of times `small`'s size."""
    scale = len(truth) // small.size[0]
    inner = np.s_[scale:-scale, scale:-scale]
    ours, true = _luma(result), _luma(truth)
    baseline = _luma(bicubic(small, size_of(truth)).rgb())
    fine, true_fine = (np.mean(fine_detail(image, scale)[inner] ** 2) for image in (ours, true))
    fidelity = psnr(ours[inner], true[inner])
    return Score(
        psnr=fidelity,
        ssim=ssim(ours[inner], true[inner]),
        colour=psnr(_chroma(result[inner]), _chroma(truth[inner])),
        gain=fidelity - psnr(baseline[inner], true[inner]),
        detail=float(np.sqrt(fine / max(float(true_fine), 1e-6))),
        consistency=psnr(_luma(to_bytes(resize(result, small.size))), _luma(small.rgb())),
    )


def psnr(first: _Planes, second: _Planes) -> float:
    """In dB, of levels from 0 to 255. It is at most 100."""
    error = np.mean((first - second) ** 2) / 255**2
    return float(-10 * np.log10(max(error, 10 ** (-_PERFECT_DB / 10))))


def ssim(first: _Planes, second: _Planes) -> float:
    """Wang et al. 2004: an 11 x 11 Gaussian window of sigma 1.5, and population covariance."""
    return float(
        skimage.metrics.structural_similarity(
            first, second, data_range=255, gaussian_weights=True, use_sample_covariance=False
        )
    )


def grid(result: Bytes, scale: int) -> float:
    """How strongly the fine detail repeats with the input's pixel grid. Real photos score about 1.

    Such a pattern looks like canvas, but perceptual measures reward it as if it were texture.
    """
    grey, side = _luma(result), _GRID_CELLS * scale
    fine = cv2.Laplacian(grey, -1)[1:-1, 1:-1] / _LAPLACIAN_TAPS
    ratios = []
    for top, left in product(*(range(0, length - side + 1, side) for length in fine.shape)):
        block = fine[top : top + side, left : left + side]
        mean_cell = block.reshape(_GRID_CELLS, scale, _GRID_CELLS, scale).mean(axis=(0, 2))
        ratios.append(_GRID_CELLS**2 * mean_cell.var() / (block.var() + 1))
    return float(np.mean(ratios))


def _luma(rgb: Bytes) -> _Planes:
    return _BLACK + rgb @ _TO_LUMA / 255


def _chroma(rgb: Bytes) -> _Planes:
    return rgb @ _TO_CHROMA / 255


def fine_detail(grey: Floats, scale: int) -> Floats:
    """The part of (H, W) levels that an image `scale` times smaller cannot hold."""
    small = resize(grey.astype(np.float32), scaled(size_of(grey), 1 / scale), "lanczos")
    return grey - resize(small, size_of(grey), "lanczos")
