"""Saving a picture as its copy was saved, to see what that does to each part of it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
import PIL.Image

from sr_engine.arrays import Bytes, Floats, to_bytes
from sr_engine.imaging.colour import luma

_QUALITIES = (20, 30, 40, 50, 60, 65, 70, 75, 80, 85, 90, 95, 100)
_WEBP_QUALITIES = (20, 35, 50, 65, 75, 85)
_LONGEST_WEBP = 16_383  # pixels
_FEW_GREYS = 64  # any grey picture has at most 256 colours, so only fewer than this are a palette
_TRIED_SIDE, _BLOCK = 192, 16
_EDIT = 24  # levels of miss that are more likely an edit's than compression's


def saved_like(clean: Floats, copy: Floats) -> Floats:
    """(H, W, 3) levels after the copy's palette, or else after compression like its own."""
    pixels, theirs = to_bytes(copy), to_bytes(clean)
    palette = PIL.Image.fromarray(pixels).getcolors(256)
    if palette and (len(palette) < _FEW_GREYS or np.ptp(pixels, axis=2).any()):
        return _in_palette(theirs, [colour for _, colour in palette], pixels).astype(np.float32)
    return _compression(clean, copy)(theirs[..., ::-1])[..., ::-1].astype(np.float32)


def _in_palette(clean: Bytes, colours: list[Any], copy: Bytes) -> Bytes:
    """Dithered or not, whichever is more like the copy."""
    holder = PIL.Image.new("P", (1, 1))
    holder.putpalette(np.array(colours, np.uint8).tobytes())
    plain, dithered = (
        np.asarray(PIL.Image.fromarray(clean).quantize(palette=holder, dither=how).convert("RGB"))
        for how in (PIL.Image.Dither.NONE, PIL.Image.Dither.FLOYDSTEINBERG)
    )
    # Dither does not repeat pixel by pixel, but it keeps the mean colour of each spot.
    return min(
        plain,
        dithered,
        key=lambda one: cv2.norm(*(cv2.blur(x, (3, 3)) for x in (one, copy)), cv2.NORM_L1),
    )


def _compression(clean: Floats, copy: Floats) -> Callable[[Bytes], Bytes]:
    """The format and quality that repeat the copy's very errors or, failing that, err as much."""
    top, left = (max(side - _TRIED_SIDE, 0) // (2 * _BLOCK) * _BLOCK for side in clean.shape[:2])
    middle = np.s_[top : top + _TRIED_SIDE, left : left + _TRIED_SIDE]
    theirs, ours = (to_bytes(luma(levels[middle])) for levels in (clean, copy))
    unedited = (cv2.dilate(cv2.absdiff(ours, theirs), None) < _EDIT).astype(np.uint8)

    def distance(first: Bytes, second: Bytes) -> float:
        return float(cv2.norm(first, second, cv2.NORM_L1, unedited))

    @cache
    def unlikeness(compress: Callable[[Bytes], Bytes]) -> float:
        saved = compress(theirs)
        return distance(saved, ours) + abs(distance(saved, theirs) - distance(ours, theirs))

    jpeg = min((partial(as_jpeg, quality=n) for n in _QUALITIES), key=unlikeness)
    # WebP is slow, so it is tried only if JPEG does not explain the errors.
    if unlikeness(jpeg) < distance(ours, theirs) or max(copy.shape) > _LONGEST_WEBP:
        return jpeg
    return min(jpeg, *(partial(_as_webp, quality=n) for n in _WEBP_QUALITIES), key=unlikeness)


def as_jpeg(pixels: Bytes, quality: int) -> Bytes:
    """Grey or BGR pixels after compression."""
    file = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, quality))[1]
    return cv2.imdecode(file, cv2.IMREAD_UNCHANGED)


def _as_webp(pixels: Bytes, quality: int) -> Bytes:
    file = cv2.imencode(".webp", pixels, (cv2.IMWRITE_WEBP_QUALITY, quality))[1]
    return cv2.imdecode(file, cv2.IMREAD_GRAYSCALE if pixels.ndim == 2 else cv2.IMREAD_COLOR)
