"""From an `Image` to a file's bytes, with all its frames, its profile and its metadata."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import PIL.Image

from sr_engine.arrays import Bytes, to_bytes
from sr_engine.errors import ImageError
from sr_engine.imaging.captions import jpeg_segment
from sr_engine.imaging.formats import Format, format_named
from sr_engine.imaging.image import Image, to_levels
from sr_engine.imaging.write_png import animated_png, still_png
from sr_engine.imaging.write_tiff import tiff

_QUALITY = 95
_LONGEST_SIDES = {"jpeg": 65_500, "webp": 16_383}
_JPEG_SEGMENT = 65_000  # bytes that safely fit into one
_MOST_WEBP_PLAYS = 65_535


def encode(image: Image, kind: Format = "png") -> bytes:
    """PNG and TIFF keep every sample. See `losses` for JPEG and WebP.

    Every frame is written. `format_for` names a format that can hold them.
    """
    kind = format_named(kind)
    if (fitting := format_for(image, kind)) != kind:
        raise ImageError(f"{_cannot_hold(image, kind)}; choose {fitting}")
    if kind in _LONGEST_SIDES and max(image.size) > _LONGEST_SIDES[kind]:
        raise ImageError(
            f"{kind} holds at most {_LONGEST_SIDES[kind]} pixels a side; choose png or tiff"
        )
    if kind == "tiff":
        return tiff(image.each_frame())
    if kind == "jpeg":
        return _jpeg(_in_8_bits(image))
    frames = _with_same_channels(image.each_frame())
    if kind == "webp":
        return _webp([_in_8_bits(frame) for frame in frames])
    return animated_png(frames) if len(frames) > 1 else still_png(image)


def format_for(image: Image, kind: Format) -> Format:
    """`kind` if it can hold the image's frames; otherwise PNG for an animation and TIFF for pages."""
    kind = format_named(kind)
    if image.frames == 1:
        return kind
    if image.timing is None:
        return "tiff"
    return "png" if kind == "jpeg" else kind


def losses(image: Image, kind: Format) -> list[str]:
    """Warnings about what this format would lose of the image, or that another is used instead."""
    kind = format_named(kind)
    if (fitting := format_for(image, kind)) != kind:
        return [f"{_cannot_hold(image, kind)}, so the result is a {fitting}"]
    lost = []
    if kind in ("jpeg", "webp") and image.bit_depth == 16:
        lost.append("the result has 8 bits, not 16")
    if kind == "jpeg" and image.alpha is not None and (~image.alpha).any():
        lost.append("transparent parts became white")
    if kind == "jpeg" and _overflows_jpeg(image):
        lost.append("the metadata was too large and was left out")
    if kind == "tiff" and image.frames > 1 and image.timing:
        lost.append("the frames became pages, without their timing")
    return [f"as {kind}, {loss}" for loss in lost]


def encode_jpeg(pixels: Bytes, *, quality: int) -> bytes:
    """A plain JPEG of grey or RGB pixels, with no profile and no metadata."""
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _cannot_hold(image: Image, kind: Format) -> str:
    return f"{kind} cannot hold {image.frames} {'frames' if image.timing else 'pages'}"


def _overflows_jpeg(image: Image) -> bool:
    return max(len(image.metadata.exif), len(image.metadata.xmp)) > _JPEG_SEGMENT


def _in_8_bits(image: Image) -> Image:
    if image.bit_depth == 8:
        return image
    return image.map_samples(lambda samples: to_bytes(to_levels(samples)))


def _with_same_channels(frames: list[Image]) -> list[Image]:
    """Give all frames the same channels, since a GIF's later ones may add colour or transparency."""
    if len({(frame.size, frame.bit_depth) for frame in frames}) > 1:
        raise ImageError("the frames of an animation must have one size and depth")
    if any(frame.colour.ndim == 3 for frame in frames):
        frames = [
            f if f.colour.ndim == 3 else replace(f, colour=np.dstack([f.colour] * 3), profile=None)
            for f in frames
        ]
    if any(frame.alpha is not None for frame in frames):
        opaque = ~np.zeros(frames[0].size, frames[0].colour.dtype)
        frames = [replace(f, alpha=opaque) if f.alpha is None else f for f in frames]
    return frames


def _jpeg(image: Image) -> bytes:
    file, picture = io.BytesIO(), PIL.Image.fromarray(image.colour)
    if image.alpha is not None:
        picture.paste("white", mask=PIL.Image.fromarray(~image.alpha))
    metadata = image.metadata.stripped() if _overflows_jpeg(image) else image.metadata
    picture.save(
        file,
        "JPEG",
        quality=_QUALITY,
        subsampling=0,
        icc_profile=image.profile or b"",
        exif=metadata.exif,
        xmp=metadata.xmp,
        dpi=metadata.density or (0, 0),
        comment=dict(metadata.text).get("Comment", "").encode()[:_JPEG_SEGMENT],
        extra=jpeg_segment(metadata.iptc) if 0 < len(metadata.iptc) < _JPEG_SEGMENT else b"",
    )
    return file.getvalue()


def _webp(frames: Sequence[Image]) -> bytes:
    file, first = io.BytesIO(), frames[0]
    picture, *later = (PIL.Image.fromarray(frame.interleaved()) for frame in frames)
    timings, animation = [frame.timing for frame in frames if frame.timing], {}
    if later:
        animation = {
            "save_all": True,
            "append_images": later,
            "duration": [round(timing.milliseconds) for timing in timings],
            "loop": min(timings[0].plays, _MOST_WEBP_PLAYS),
        }
    picture.save(
        file,
        "WEBP",
        quality=_QUALITY,
        icc_profile=(first.colour.ndim == 3 and first.profile) or b"",  # WebP is always RGB
        exif=first.metadata.with_density_in_exif().exif,
        xmp=first.metadata.xmp,
        **animation,
    )
    return file.getvalue()
