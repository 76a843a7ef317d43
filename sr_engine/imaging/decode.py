"""From a file's bytes to an `Image`."""

import struct
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import cv2
import PIL.Image
from PIL import ImageCms

from sr_engine.arrays import Size, size_of
from sr_engine.errors import ImageError
from sr_engine.imaging.image import Image
from sr_engine.imaging.orientation import turned_size
from sr_engine.imaging.read_pillow import PillowReader, can_read_heic, is_heic
from sr_engine.imaging.stored import Reader
from sr_engine.limits import MAX_FRAMES, MAX_INPUT_PIXELS_IN_ALL_FRAMES, MAX_PHOTO_PIXELS

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LARGE_PIXELS = 25_000_000
_large_photo_lock = threading.Lock()  # one at a time, so that memory does not grow with the cores
_DAMAGE = (
    *(OSError, SyntaxError, ValueError, EOFError, struct.error, zlib.error),
    *(ImageCms.PyCMSError, cv2.error),
    RuntimeError,  # from the codecs of TIFF, AVIF and HEIC
    *(LookupError, TypeError, ArithmeticError, AssertionError),  # from contradictory headers
)

# Pillow warns from about half of our limit, which real cameras pass.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # about untidy metadata


class MissingDecoderError(ImageError):
    """The file may be fine, but reading it takes a package that is not installed."""


def decode(
    data: bytes, *, long_side: int | None = None, max_pixels: int = MAX_PHOTO_PIXELS
) -> Image:
    """Decode a photo, or raise `ImageError` with the reason.

    Only the first frame or page is decoded here; `Image.each_frame` decodes the others.
    With `long_side`, a larger photo may come back shrunk, though never below that; it is far quicker.
    """
    with _raising_image_errors(data, max_pixels):
        reader = _open(data)
        _check_size(reader.size(0), max_pixels)
        image = _first_frame(reader, long_side)
    if (frames := reader.count()) > 1:
        return replace(image, frames=frames, later=partial(_later_frames, data, max_pixels))
    return image


def _first_frame(reader: Reader, long_side: int | None) -> Image:
    """This closes the reader, which frees its copy of the pixels before the next large photo."""
    size = reader.size(0)
    drafted = reader.draft(long_side) if long_side else size
    with _large_photo_lock if _area(drafted) > _LARGE_PIXELS else nullcontext(), closing(reader):
        stored = reader.read(0)
        image = stored.image(long_side)
    # The header's size is needed only after a draft, and a decoder may have turned the samples.
    full_size = turned_size(
        size_of(stored.samples) if drafted == size else size, stored.orientation
    )
    return image if full_size == image.size else replace(image, reduced_from=full_size)


def _later_frames(data: bytes, max_pixels: int) -> list[Image]:
    """The limits are checked on the headers, before any frame is decoded."""
    with _raising_image_errors(data, max_pixels), closing(_open(data)) as reader:
        if (count := reader.count()) > MAX_FRAMES:
            raise ImageError(f"it has {count} frames or pages, and the limit is {MAX_FRAMES}")
        sizes = [reader.size(frame) for frame in range(count)]
        _check_size(max(sizes, key=_area), max_pixels)
        if sum(map(_area, sizes)) > MAX_INPUT_PIXELS_IN_ALL_FRAMES:
            raise ImageError(
                f"its {count} frames or pages together pass the limit of "
                f"{MAX_INPUT_PIXELS_IN_ALL_FRAMES // 10**6} megapixels"
            )
        frames = []
        for frame in range(1, count):
            frames.append(reader.read(frame).image(None))
            if frames[-1].timing and _area(frames[-1].size) != _area(sizes[0]):
                raise ImageError("damaged image: a frame lies outside the animation")
        return frames


def _open(data: bytes) -> Reader:
    if data.startswith(_TIFF_STARTS):
        from sr_engine.imaging.read_tiff import TiffReader

        return TiffReader(data)
    return PillowReader(data)


def _area(size: Size) -> int:
    return size[0] * size[1]


def _check_size(size: Size, max_pixels: int) -> None:
    if _area(size) > max_pixels:
        raise PIL.Image.DecompressionBombError


@contextmanager
def _raising_image_errors(data: bytes, max_pixels: int) -> Iterator[None]:
    """Turn whatever the decoders raise for a bad file into an `ImageError` that gives the reason."""
    try:
        yield
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"larger than the limit of {max_pixels // 10**6} megapixels") from None
    except PIL.UnidentifiedImageError:
        if is_heic(data) and not can_read_heic():
            raise MissingDecoderError("HEIC needs scenesr's `heic` extra installed") from None
        known = "JPEG, PNG, WebP, TIFF, GIF, BMP or AVIF"
        raise ImageError(f"not a {known} image" if data else "the file is empty") from None
    except _DAMAGE as error:
        if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        raise ImageError(f"damaged image: {error}") from None
