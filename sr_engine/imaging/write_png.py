"""Writing PNG, in 8 or 16 bits, still or animated."""

import io
import itertools
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import PIL.Image
import png
from PIL.PngImagePlugin import PngInfo

from sr_engine.imaging.image import Image
from sr_engine.imaging.metadata import XMP_KEYWORD, Metadata

Chunk = tuple[bytes, bytes]
"""Its kind and its body."""

_LONGEST_KEYWORD = 79
_LARGEST_SHORT, _MOST_PLAYS = 2**16 - 1, 2**31 - 1


def still_png(image: Image) -> bytes:
    return _8_bit_png(image) if image.bit_depth == 8 else _joined(_16_bit_chunks(image))


def animated_png(frames: Sequence[Image]) -> bytes:
    """An APNG of frames that are alike in size, depth and channels. The first gives the metadata.

    Pillow's writer has no 16-bit colour, and merges frames that are the same.
    """
    first = _chunks(still_png(frames[0]))
    plays = min(frames[0].timing.plays if frames[0].timing else 0, _MOST_PLAYS)
    chunks = [chunk for chunk in first if chunk[0] not in {b"IDAT", b"IEND"}]
    chunks.append((b"acTL", struct.pack(">II", len(frames), plays)))
    numbers = (struct.pack(">I", number) for number in itertools.count())
    for position, frame in enumerate(frames):
        chunks.append((b"fcTL", next(numbers) + _frame_control(frame)))
        if position == 0:
            chunks += ((b"IDAT", pixels) for pixels in _pixels(first))
        else:
            own = _chunks(still_png(replace(frame, metadata=Metadata(), profile=None)))
            chunks += ((b"fdAT", next(numbers) + pixels) for pixels in _pixels(own))
    return _joined([*chunks, (b"IEND", b"")])


def _frame_control(frame: Image) -> bytes:
    """Each frame covers the whole canvas and replaces the one before."""
    seconds = min(frame.timing.milliseconds / 1000 if frame.timing else 0, _LARGEST_SHORT)
    delay = Fraction(seconds).limit_denominator(int(_LARGEST_SHORT / max(seconds, 1)))
    return struct.pack(">4I2H2B", *frame.size[::-1], 0, 0, *delay.as_integer_ratio(), 0, 0)


def _8_bit_png(image: Image) -> bytes:
    file, text, metadata = io.BytesIO(), PngInfo(), image.metadata
    for keyword, words in metadata.text:
        text.add_text(keyword[:_LONGEST_KEYWORD], words)
    if metadata.xmp:
        text.add_itxt(XMP_KEYWORD, metadata.xmp)
    PIL.Image.fromarray(image.interleaved()).save(
        file,
        "PNG",
        compress_type=zlib.Z_RLE,  # run-length matching alone is quicker and smaller on photographs
        pnginfo=text,
        icc_profile=image.profile,
        exif=metadata.exif,
        dpi=metadata.density,
    )
    return file.getvalue()


def _16_bit_chunks(image: Image) -> list[Chunk]:
    """Pillow cannot write 16-bit colour, so it writes only the metadata around pypng's pixels."""
    file, (height, width) = io.BytesIO(), image.size
    writer = png.Writer(
        width,
        height,
        greyscale=image.colour.ndim == 2,
        alpha=image.alpha is not None,
        bitdepth=16,
        compression=1,
    )
    writer.write_packed(file, (row.astype(">u2").tobytes() for row in image.interleaved()))
    header, *pixels = _chunks(file.getvalue())
    dot = np.zeros((1, 1, *image.colour.shape[2:]), np.uint8)
    carrier = _chunks(_8_bit_png(replace(image, colour=dot, alpha=None)))
    metadata = [chunk for chunk in carrier if chunk[0] not in {b"IHDR", b"IDAT", b"IEND"}]
    return [header, *metadata, *pixels]


def _chunks(data: bytes) -> list[Chunk]:
    return list(png.Reader(bytes=data).chunks())


def _pixels(chunks: list[Chunk]) -> Iterator[bytes]:
    return (body for kind, body in chunks if kind == b"IDAT")


def _joined(chunks: list[Chunk]) -> bytes:
    file = io.BytesIO()
    png.write_chunks(file, chunks)
    return file.getvalue()
