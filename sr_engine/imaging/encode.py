"""From an `Image` to a file's bytes."""

import io

import numpy as np
import PIL.Image
import png
from PIL.PngImagePlugin import PngInfo

from sr_engine.arrays import Bytes
from sr_engine.imaging.image import Image


def encode_png(image: Image) -> bytes:
    """A PNG with the image's alpha, bit depth, colour profile and XMP."""
    samples = image.colour if image.alpha is None else np.dstack([image.colour, image.alpha])
    if image.bit_depth == 8:
        return _pillow_png(PIL.Image.fromarray(samples), image)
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
    writer.write_packed(file, (row.astype(">u2").tobytes() for row in samples))
    header, *pixels = png.Reader(bytes=file.getvalue()).chunks()
    carrier = png.Reader(bytes=_pillow_png(PIL.Image.new("L", (1, 1)), image)).chunks()
    metadata = [chunk for chunk in carrier if chunk[0] not in {b"IHDR", b"IDAT", b"IEND"}]
    file = io.BytesIO()
    png.write_chunks(file, [header, *metadata, *pixels])
    return file.getvalue()


def encode_jpeg(pixels: Bytes, *, quality: int) -> bytes:
    file = io.BytesIO()
    PIL.Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _pillow_png(pixels: PIL.Image.Image, image: Image) -> bytes:
    file, text = io.BytesIO(), PngInfo()
    if image.metadata.xmp:
        text.add_itxt("XML:com.adobe.xmp", image.metadata.xmp)
    pixels.save(file, "PNG", pnginfo=text, icc_profile=image.profile, compress_level=1)
    return file.getvalue()
