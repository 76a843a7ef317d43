"""Colour spaces and ICC profiles."""

import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms

from sr_engine.arrays import Bytes, Floats


def luma(rgb: Floats | Bytes) -> Floats:
    """BT.601 brightness, 0 to 255, of (H, W, 3) levels."""
    return cv2.cvtColor(np.asarray(rgb, np.float32), cv2.COLOR_RGB2GRAY)


def lab(rgb: Floats) -> Floats:
    """CIELAB (L from 0 to 100) of sRGB levels."""
    return cv2.cvtColor(np.clip(rgb, 0, 255) * np.float32(1 / 255), cv2.COLOR_RGB2Lab)


def profile_space(profile: bytes | None) -> str:
    """What a profile describes: "RGB", "GRAY", "CMYK", or "" when it is missing or damaged."""
    try:
        return _open(profile).profile.xcolor_space.strip() if profile else ""
    except OSError:
        return ""


def convert_profile(image: Image.Image, source: bytes | None, target: bytes | None) -> Image.Image:
    """The same colours as RGB in the `target` profile. A missing profile means sRGB."""
    converted = _transform(source, target, image.mode).apply(image)
    converted.info = dict(image.info)
    return converted


@lru_cache(maxsize=16)
def _transform(source: bytes | None, target: bytes | None, mode: str) -> ImageCms.ImageCmsTransform:
    # Without its one-pixel cache, a transform can be shared between threads.
    return ImageCms.buildTransform(
        _open(source), _open(target), mode, "RGB", flags=ImageCms.Flags.NOCACHE
    )


def _open(profile: bytes | None) -> ImageCms.ImageCmsProfile:
    return ImageCms.ImageCmsProfile(
        io.BytesIO(profile) if profile else ImageCms.createProfile("sRGB")
    )
