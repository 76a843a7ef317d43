"""From an `Image` to a file's bytes, with its profile, EXIF and XMP."""

import io
import zlib
from dataclasses import replace

import numpy as np
import PIL.Image
import png
from PIL import ExifTags, TiffImagePlugin
from PIL.PngImagePlugin import PngInfo

from sr_engine.arrays import Bytes, to_bytes
from sr_engine.errors import ImageError
from sr_engine.imaging.formats import Format, format_named
from sr_engine.imaging.image import Image, Samples

_QUALITY = 95
_LONGEST_SIDES = {"jpeg": 65_500, "webp": 16_383}
_JPEG_SEGMENT = 65_000
_STRIP_BYTES = 1 << 20


def encode(image: Image, kind: Format = "png") -> bytes:
    """PNG and TIFF keep every sample. See `losses` for JPEG and WebP."""
    kind = format_named(kind)
    if max(image.size) > _LONGEST_SIDES.get(kind, 2**31):
        raise ImageError(
            f"{kind} holds at most {_LONGEST_SIDES[kind]} pixels a side; choose png or tiff"
        )
    if kind in ("png", "tiff"):
        return _png(image) if kind == "png" else _tiff(image)
    if image.bit_depth == 16:
        image = image.map_samples(lambda samples: to_bytes(samples / np.float32(257)))
    picture = PIL.Image.fromarray(image.colour if kind == "jpeg" else _interleaved(image))
    if kind == "jpeg" and image.alpha is not None:
        picture.paste("white", mask=PIL.Image.fromarray(~image.alpha))
    profile = (
        None if kind == "webp" and image.colour.ndim == 2 else image.profile
    )  # WebP is always RGB
    metadata = (
        image.metadata.stripped() if kind == "jpeg" and _overflows_jpeg(image) else image.metadata
    )
    file = io.BytesIO()
    blocks = {"icc_profile": profile or b"", "exif": metadata.exif, "xmp": metadata.xmp}
    picture.save(file, kind, quality=_QUALITY, subsampling=0, **blocks)
    return file.getvalue()


def losses(image: Image, kind: Format) -> list[str]:
    """What the format cannot hold of this image."""
    lost = {
        "the result has 8 bits, not 16": kind in ("jpeg", "webp") and image.bit_depth == 16,
        "transparent parts became white": kind == "jpeg"
        and image.alpha is not None
        and (~image.alpha).any(),
        "the metadata was too large and was left out": kind == "jpeg" and _overflows_jpeg(image),
    }
    return [f"as {kind}, {loss}" for loss, applies in lost.items() if applies]


def encode_jpeg(pixels: Bytes, *, quality: int) -> bytes:
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _overflows_jpeg(image: Image) -> bool:
    return max(len(image.metadata.exif), len(image.metadata.xmp)) > _JPEG_SEGMENT


def _interleaved(image: Image) -> Samples:
    return image.colour if image.alpha is None else np.dstack([image.colour, image.alpha])


def _png(image: Image) -> bytes:
    if image.bit_depth == 8:
        file, text = io.BytesIO(), PngInfo()
        if image.metadata.xmp:
            text.add_itxt("XML:com.adobe.xmp", image.metadata.xmp)
        blocks = {"pnginfo": text, "icc_profile": image.profile, "exif": image.metadata.exif}
        # Run-length matching alone is both quicker and smaller on photographs.
        PIL.Image.fromarray(_interleaved(image)).save(
            file, "PNG", compress_type=zlib.Z_RLE, **blocks
        )
        return file.getvalue()
    # Pillow cannot write 16-bit colour, so it writes only the metadata around pypng's pixels.
    file, (height, width) = io.BytesIO(), image.size
    writer = png.Writer(
        width,
        height,
        greyscale=image.colour.ndim == 2,
        alpha=image.alpha is not None,
        bitdepth=16,
        compression=1,
    )
    writer.write_packed(file, (row.astype(">u2").tobytes() for row in _interleaved(image)))
    header, *pixels = png.Reader(bytes=file.getvalue()).chunks()
    carrier = png.Reader(bytes=_png(replace(image, colour=np.zeros((1, 1), np.uint8), alpha=None)))
    metadata = [chunk for chunk in carrier.chunks() if chunk[0] not in {b"IHDR", b"IDAT", b"IEND"}]
    file = io.BytesIO()
    png.write_chunks(file, [header, *metadata, *pixels])
    return file.getvalue()


def _tiff(image: Image) -> bytes:
    """A TIFF is an EXIF block with pixels. No library writes both 16-bit colour and EXIF, so this does."""
    samples = np.atleast_3d(_interleaved(image)).astype(f"<u{image.bit_depth // 8}")
    rows = max(_STRIP_BYTES // samples[0].nbytes, 1)
    steps = np.diff(samples, axis=1, prepend=samples.dtype.type(0))
    strips = [
        zlib.compress(steps[top : top + rows].tobytes(), 1) for top in range(0, len(steps), rows)
    ]
    tag, directory = ExifTags.Base, TiffImagePlugin.ImageFileDirectory_v2(prefix=b"II")
    directory.update(image.metadata.tags())
    directory.update(
        {
            tag.ImageWidth: image.size[1],
            tag.ImageLength: image.size[0],
            tag.BitsPerSample: (image.bit_depth,) * samples.shape[2],
            tag.SamplesPerPixel: samples.shape[2],
            tag.PhotometricInterpretation: 1 if image.colour.ndim == 2 else 2,
            tag.Compression: 8,  # deflate,
            tag.Predictor: 2,  # of differences along each row
            tag.RowsPerStrip: rows,
            tag.StripByteCounts: tuple(map(len, strips)),
            # Pillow counts these from the end of the directory.
            tag.StripOffsets: tuple(np.cumsum([0, *map(len, strips[:-1])]).tolist()),
        }
    )
    extras = {
        tag.InterColorProfile: image.profile,
        tag.XMLPacket: image.metadata.xmp,
        tag.ExtraSamples: image.alpha is not None and 2,
    }
    directory.update({number: value for number, value in extras.items() if value})
    file = io.BytesIO()
    directory.save(file)
    return b"".join([file.getvalue(), *strips])
