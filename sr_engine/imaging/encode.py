"""From an `Image` to a file's bytes."""

import io

import cv2
import numpy as np
import PIL.Image

from sr_engine.arrays import Bytes
from sr_engine.imaging.image import Image


def encode_png(image: Image) -> bytes:
    """A PNG with the image's alpha, bit depth and colour profile."""
    samples = image.colour if image.alpha is None else np.dstack([image.colour, image.alpha])
    if image.bit_depth == 16 and samples.ndim == 3:
        return _encode_deep_png(image)
    file = io.BytesIO()
    PIL.Image.fromarray(samples).save(file, "PNG", icc_profile=image.profile, compress_level=1)
    return file.getvalue()


def encode_jpeg(pixels: Bytes, *, quality: int) -> bytes:
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _encode_deep_png(image: Image) -> bytes:
    """Pillow cannot write these. OpenCV can, except that grey with alpha has to become RGBA."""
    is_grey = image.colour.ndim == 2
    planes = [image.colour] * 3 if is_grey else [image.colour[..., ::-1]]
    samples = np.dstack(planes if image.alpha is None else [*planes, image.alpha])
    metadata = {cv2.IMAGE_METADATA_ICCP: image.profile} if image.profile and not is_grey else {}
    blocks = [np.frombuffer(block, np.uint8) for block in metadata.values()]
    return cv2.imencodeWithMetadata(".png", samples, list(metadata), blocks)[1].tobytes()
