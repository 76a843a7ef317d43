"""Shrink photos in the many ways that real thumbnails were made."""

import io

import numpy as np
from PIL import Image, ImageFilter

from sr_engine.arrays import Bytes

_KERNELS = {  # and their shares
    Image.Resampling.LANCZOS: 0.45,
    Image.Resampling.BICUBIC: 0.25,
    Image.Resampling.BILINEAR: 0.1,
    Image.Resampling.BOX: 0.12,
    Image.Resampling.HAMMING: 0.06,
    Image.Resampling.NEAREST: 0.02,
}
_BICUBIC_SHARE_OF_LOSSLESS = 0.8
_RESAVED_SHARE, _WEBP_SHARE = 0.08, 0.2  # of the lossy copies
_FULL_CHROMA_SHARE = 0.25  # of the JPEGs
_QUALITIES = 45, 85, 98  # the least, the likeliest and the most
_SHARPENED_SHARE, _SHARPENING_RADII, _SHARPENING_PERCENTS = 0.2, (0.4, 1.0), (20, 90)


def degrade(
    photo: Bytes, scale: int, rng: np.random.Generator, *, lossy_share: float = 0.4
) -> tuple[Bytes, bool]:
    """A small copy of an RGB photo, and whether its file would say that it is lossy."""
    image = Image.fromarray(photo)
    size = (image.width // scale, image.height // scale)
    if rng.random() < lossy_share:
        # Some compressed thumbnails were saved again as PNG, so the flag may not be trusted blindly.
        return np.asarray(_compress(shrink(image, size, rng), rng)), rng.random() > _RESAVED_SHARE
    if rng.random() < _BICUBIC_SHARE_OF_LOSSLESS:
        return np.asarray(image.resize(size, Image.Resampling.BICUBIC)), False
    return np.asarray(shrink(image, size, rng)), False


def shrink(image: Image.Image, size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    kernel = list(_KERNELS)[rng.choice(len(_KERNELS), p=list(_KERNELS.values()))]
    small = image.resize(size, kernel)
    if rng.random() < _SHARPENED_SHARE:
        radius, percent = rng.uniform(*_SHARPENING_RADII), int(rng.integers(*_SHARPENING_PERCENTS))
        small = small.filter(ImageFilter.UnsharpMask(radius, percent, threshold=0))
    return small


def _compress(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    file = io.BytesIO()
    quality = int(rng.triangular(*_QUALITIES))
    if rng.random() < _WEBP_SHARE:
        image.save(file, "WEBP", quality=quality, method=2)
    else:
        subsampling = "4:4:4" if rng.random() < _FULL_CHROMA_SHARE else "4:2:0"
        image.save(file, "JPEG", quality=quality, subsampling=subsampling)
    return Image.open(file).convert("RGB")
