"""From a file's bytes to an `Image`."""

import importlib.util
import io
import struct
import threading
import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms

from sr_engine.errors import ImageError
from sr_engine.imaging.colour import convert_profile, profile_space
from sr_engine.imaging.image import Image, Samples
from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.resample import scaled, with_long_side
from sr_engine.limits import MAX_PHOTO_PIXELS

_FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "AVIF"]
_LOSSY_FORMATS = {"JPEG", "MPO", "AVIF", "HEIF", "GIF"}
_JPEG_LOOKAHEAD = 8
_LARGE_PIXELS = 25_000_000
_large_turn = threading.Lock()  # one at a time, so that memory does not grow with the cores
_DAMAGE = (OSError, SyntaxError, ValueError, EOFError, struct.error, ImageCms.PyCMSError, cv2.error)

if importlib.util.find_spec("pi_heif"):
    import pi_heif

    pi_heif.register_heif_opener()
    _FORMATS.append("HEIF")

# Pillow warns from about half of our limit, which real cameras pass.
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # about untidy metadata


class MissingDecoderError(ImageError):
    """The file may be fine, but reading it takes a package that is not installed."""


def decode(
    data: bytes, *, long_side: int | None = None, max_pixels: int = MAX_PHOTO_PIXELS
) -> Image:
    """Decode a photo, or raise `ImageError` with the reason.

    With `long_side`, a larger photo may come back shrunk, though never below that; it is far quicker.
    """
    if data.startswith(b"\xff\xd8") and not data.endswith(b"\xff\xd9"):
        data += bytes(_JPEG_LOOKAHEAD)  # lets a JPEG through that lacks only its end marker
    try:
        with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as file:
            if file.width * file.height > max_pixels:
                raise PIL.Image.DecompressionBombError
            width, height = file.size
            if long_side:
                file.draft(None, with_long_side(file.size, long_side))
            with _large_turn if file.width * file.height > _LARGE_PIXELS else nullcontext():
                image = _shrunk(_read(file, data), long_side)
                file.close()  # frees Pillow's copy of the pixels before the next turn
        is_turned = (height - width) * (image.size[0] - image.size[1]) < 0
        full_size = (width, height) if is_turned else (height, width)
        return image if full_size == image.size else replace(image, reduced_from=full_size)
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"larger than the limit of {max_pixels // 10**6} megapixels") from None
    except PIL.UnidentifiedImageError:
        if data[4:8] == b"ftyp" and data[8:11] in {b"hei", b"mif"} and "HEIF" not in _FORMATS:
            raise MissingDecoderError("HEIC needs scenesr's `heic` extra installed") from None
        if data[:4] in {b"II*\0", b"MM\0*"}:
            raise ImageError(
                "a damaged TIFF, or a kind that cannot be read, such as camera raw"
            ) from None
        known = "JPEG, PNG, WebP, TIFF, GIF, BMP or AVIF"
        raise ImageError(f"not a {known} image" if data else "the file is empty") from None
    except _DAMAGE as error:
        if isinstance(error, cv2.error) and error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        raise ImageError(f"damaged image: {error}") from None


def _shrunk(image: Image, long_side: int | None) -> Image:
    if not long_side or (factor := max(image.size) // (2 * long_side)) <= 1:
        return image
    size = scaled(image.size, 1 / factor)[::-1]
    return image.map_samples(lambda s: cv2.resize(s, size, interpolation=cv2.INTER_AREA))


def _read(file: PIL.Image.Image, data: bytes) -> Image:
    _forget_malformed_exif(file)
    frames = getattr(file, "n_frames", 1)
    profile = file.info.get("icc_profile")
    if (
        file.format == "PNG"
        and file.mode == "L"
        and file.info.get("transparency", 256) < 2 ** data[24]
    ):
        # Pillow scales the pixels but not this.
        file.info["transparency"] *= 255 // (2 ** data[24] - 1)
    if _has_deep_colour(file, data):
        samples = _deep_samples(file, data)
    else:
        samples = _oriented(_samples(file, profile), file)
    has_alpha = samples.ndim == 3 and samples.shape[2] in {2, 4}
    colour = samples[..., :-1] if has_alpha else samples
    if colour.ndim == 3 and colour.shape[2] == 1:
        colour = colour[..., 0]
    fits = profile_space(profile) == ("RGB" if colour.ndim == 3 else "GRAY")
    return Image(
        colour=np.ascontiguousarray(colour),
        alpha=np.ascontiguousarray(samples[..., -1]) if has_alpha else None,
        profile=profile if fits else None,
        lossy=_is_lossy(file, data),
        frames=frames,
        extension="jpg" if file.format in {"JPEG", "MPO"} else str(file.format).lower(),
        metadata=Metadata.of(file),
    )


def _forget_malformed_exif(file: PIL.Image.Image) -> None:
    if file.format == "PNG":
        file.load()  # its EXIF may follow the pixels
    try:
        file.getexif()
    except (SyntaxError, ValueError, struct.error):
        file.info.pop("exif", None)
        file.info.pop("Raw profile type exif", None)


def _samples(file: PIL.Image.Image, profile: bytes | None) -> Samples:
    """Grey or RGB, with alpha last if there is any."""
    if file.mode.startswith("I;16"):
        grey = np.array(file).astype(np.uint16)
        if (hidden := file.info.get("transparency")) is None:
            return grey
        return np.dstack([grey, np.where(grey == hidden, 0, 65535).astype(np.uint16)])
    if file.mode in {"I", "F"}:
        raise ImageError("32-bit and signed samples have no fixed range; save it in 8 or 16 bits")
    if file.mode == "CMYK" and profile_space(profile) == "CMYK":
        return np.array(convert_profile(file, profile, None))
    mode = "L" if file.mode in {"1", "L", "LA"} else "RGB"
    mode += "A" if file.has_transparency_data else ""
    return np.array(file if file.mode == mode else file.convert(mode))


def _has_deep_colour(file: PIL.Image.Image, data: bytes) -> bool:
    """Whether Pillow would cut this file's 16-bit samples to 8."""
    if file.mode not in {"RGB", "RGBA"}:
        return False
    if file.format == "TIFF":
        return 16 in np.ravel(file.getexif().get(ExifTags.Base.BitsPerSample, 8))
    return file.format == "PNG" and data[24] == 16


def _deep_samples(file: PIL.Image.Image, data: bytes) -> Samples:
    premultiplied = 1 in np.ravel(file.getexif().get(ExifTags.Base.ExtraSamples, 0))
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ImageError("damaged image: its 16-bit samples cannot be read")
    samples = decoded[..., [2, 1, 0, 3][: decoded.shape[2]]]
    if file.format == "PNG":
        is_grey = data[25] == 4
        return _oriented(samples[..., 2:] if is_grey else samples, file)
    if premultiplied:
        opacity = np.maximum(samples[..., 3:], 1) / 65535
        samples[..., :3] = np.minimum(np.rint(samples[..., :3] / opacity), 65535)
    return cast(Samples, samples)  # OpenCV has already turned a TIFF upright


def _oriented(samples: Samples, file: PIL.Image.Image) -> Samples:
    """Apply the EXIF orientation. Pillow removes the tag from a TIFF that it has turned itself."""
    orientation = file.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in {5, 6, 7, 8}:
        samples = samples.swapaxes(0, 1)
    if orientation in {2, 3, 6, 7}:
        samples = samples[:, ::-1]
    if orientation in {3, 4, 7, 8}:
        samples = samples[::-1]
    return samples


def _is_lossy(file: PIL.Image.Image, data: bytes) -> bool:
    if file.format == "WEBP":
        return b"VP8L" not in data
    return file.format in _LOSSY_FORMATS or "jpeg" in str(file.info.get("compression"))
