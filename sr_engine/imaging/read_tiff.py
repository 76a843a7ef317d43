"""Reading TIFF in any layout: strips or tiles, planes or pixels, integers or floats, either byte order."""

import io
import logging
from contextvars import ContextVar
from itertools import islice
from math import prod
from typing import Any

import numpy as np
import PIL.Image
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT

from sr_engine.arrays import Size
from sr_engine.errors import ImageError
from sr_engine.imaging.image import Samples
from sr_engine.imaging.metadata import Metadata
from sr_engine.imaging.orientation import UPRIGHT, orientation_of
from sr_engine.imaging.stated_colour import StatedColour
from sr_engine.imaging.stored import Stored, full_range, samples_of, unmultiplied

_UNREADABLE = "a damaged TIFF, or a kind that cannot be read, such as camera raw"
_PAGES_MISSING = "the file is cut short, so its last pages may be missing"
_MOST_DIRECTORIES = 10_000  # more are not looked at; the limit on frames is far lower
_MOST_SAMPLES = 8  # of a pixel
_HEADER_BYTES, _CANON_RAW = 8, b"CR\x02"
_LARGEST_TILE = 4096**2  # in pixels, unless the picture itself is larger
_COLOUR_CHANNELS = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), 3),
    **dict.fromkeys((PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_FLOAT_KINDS = {PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB}
_OVERSHOOT = 0.1  # how far an editor's sharpening and gamut take floats past black and white
_MOST_OUT_OF_RANGE = 0.01  # of the samples; with more, they are measurements or HDR
_LOSSY = {COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.WEBP, COMPRESSION.JPEG2000}
# libtiff, in Pillow, knows more of the ways in which these were written.
_OLD_CODECS = {
    *(COMPRESSION.OJPEG, COMPRESSION.THUNDERSCAN),
    *(COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4),
}
_Tag = ExifTags.Base

_is_decoding = ContextVar("is_decoding", default=False)


class _Refusal(logging.Handler):
    """tifffile fills what it cannot decode with black, and says so only by logging an error."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR and _is_decoding.get():
            raise ImageError("damaged image: some of its pixels are missing")


logging.getLogger("tifffile").addHandler(_Refusal())  # which also hushes remarks on untidy tags


class TiffReader:
    """A `Reader`, whose frames are the TIFF's pages."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        try:
            self._file = tifffile.TiffFile(io.BytesIO(data))
            every: list[Any] = list(islice(self._file.pages, _MOST_DIRECTORIES))
        except tifffile.TiffFileError:
            raise ImageError(_UNREADABLE) from None
        if not every or _is_camera_raw(every[0], data):
            raise ImageError(_UNREADABLE)
        self._pages = list(filter(_is_page, every)) or every[:1]
        # Asking for the last link would walk every directory, however many there are.
        is_cut = len(every) < _MOST_DIRECTORIES and self._links_past_its_end()
        self._warnings = (_PAGES_MISSING,) if is_cut else ()

    def count(self) -> int:
        return len(self._pages)

    def size(self, frame: int) -> Size:
        return int(self._pages[frame].imagelength), int(self._pages[frame].imagewidth)

    def draft(self, long_side: int) -> Size:
        return self.size(0)

    def read(self, frame: int) -> Stored:
        page = self._pages[frame]
        _check(page, len(self._data))
        exif = self._exif(page)
        profile, orientation = page.iccprofile, orientation_of(exif)
        is_subsampled = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _LOSSY
        if page.compression in _OLD_CODECS or is_subsampled:
            with PIL.Image.open(io.BytesIO(self._data), formats=["TIFF"]) as file:
                file.seek(page.index)
                samples, orientation = samples_of(file, profile), UPRIGHT  # Pillow has turned it
        else:
            samples = _samples(page)
        return Stored(
            samples,
            "tiff",
            lossy=page.compression in _LOSSY,
            orientation=orientation,
            profile=profile,
            stated=_stated_colour(exif),
            metadata=Metadata.of_tiff(exif, self._tag_bytes(page), self.size(frame)),
            warnings=self._warnings,
        )

    def close(self) -> None:
        self._file.close()

    def _links_past_its_end(self) -> bool:
        if (at := self._file.pages.next_page_offset) is None:
            return False
        form = self._file.tiff
        link = self._data[at : at + form.offsetsize]
        return int.from_bytes(link, "little" if form.byteorder == "<" else "big") >= len(self._data)

    def _exif(self, page: Any) -> PIL.Image.Exif:
        exif = PIL.Image.Exif()
        exif.endian, exif.bigtiff = self._file.byteorder, self._file.is_bigtiff
        exif.load_from_fp(io.BytesIO(self._data), page.offset)
        if page.is_shaped or page.is_imagej or page.is_ome:  # it describes this file's layout
            exif.pop(_Tag.ImageDescription, None)
        return exif

    def _tag_bytes(self, page: Any) -> dict[int, bytes]:
        """Writers give these blocks all sorts of types, so they are taken as they lie."""
        blocks = (_Tag.XMLPacket, _Tag.IPTCNAA, _Tag.ImageResources)
        tags = filter(None, map(page.tags.get, blocks))
        return {t.code: self._data[t.valueoffset : t.valueoffset + t.valuebytecount] for t in tags}


def _stated_colour(exif: PIL.Image.Exif) -> StatedColour:
    white, primaries = exif.get(_Tag.WhitePoint), exif.get(_Tag.PrimaryChromaticities)
    if isinstance(white, tuple) and isinstance(primaries, tuple):
        return StatedColour.of_numbers(tuple(map(float, white + primaries)), None)
    return StatedColour()


def _is_page(directory: Any) -> bool:
    """The directory of an EXIF thumbnail states no size."""
    return bool(directory.imagewidth) and not (directory.is_reduced or directory.is_mask)


def _is_camera_raw(first: Any, data: bytes) -> bool:
    """Raw files are TIFFs that begin with a preview, which must not pass for the photo."""
    hides_its_photo = first.is_reduced and bool(first.subifds)
    return first.is_dng or hides_its_photo or data.startswith(_CANON_RAW, _HEADER_BYTES)


def _check(page: Any, file_size: int) -> None:
    """Raise `ImageError` for a page that could not be shown rightly, before it is decoded."""
    channels = _COLOUR_CHANNELS.get(page.photometric)
    if not channels or not channels <= page.samplesperpixel <= _MOST_SAMPLES:
        raise ImageError(_UNREADABLE)
    if page.imagedepth != 1 or 0 in page.shaped or not isinstance(page.bitspersample, int):
        raise ImageError(_UNREADABLE)
    is_float = page.sampleformat == SAMPLEFORMAT.IEEEFP and page.photometric in _FLOAT_KINDS
    if not is_float and (page.sampleformat != SAMPLEFORMAT.UINT or page.bitspersample > 16):
        raise ImageError("samples of its kind have no fixed range; save it in 8 or 16 bits")
    if page.tilelength * page.tilewidth > max(page.imagelength * page.imagewidth, _LARGEST_TILE):
        raise ImageError(_UNREADABLE)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is None:
        raise ImageError(_UNREADABLE)
    if _lacks_data(page, file_size):
        raise ImageError("damaged image: it is truncated")


def _lacks_data(page: Any, file_size: int) -> bool:
    """Whether a strip or tile is not all there. tifffile would show the rest as black."""
    starts, lengths = page.dataoffsets, page.databytecounts
    if not starts or max(starts) >= file_size:
        return True
    if page.compression == COMPRESSION.OJPEG:  # its writers filled these tags in loosely
        return False
    if page.compression == COMPRESSION.NONE:  # old scanners state more than the pixels take
        lengths = [min(n, prod(page.chunks) * page.bitspersample // 8) for n in lengths]
    return len(starts) < prod(page.chunked) or any(
        length and not 0 < start <= file_size - length
        for start, length in zip(starts, lengths, strict=False)
    )


def _samples(page: Any) -> Samples:
    """Grey or RGB, with alpha last if there is any."""
    planes, _, height, width, interleaved = page.shaped
    with _is_decoding.set(True):
        stored = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    stored = np.moveaxis(stored, 0, 2).reshape(height, width, planes * interleaved)
    channels, bits = _COLOUR_CHANNELS[page.photometric], page.bitspersample
    if page.sampleformat == SAMPLEFORMAT.IEEEFP:
        stored, bits = _in_16_bits(stored, channels), 16
    if page.photometric == PHOTOMETRIC.PALETTE:
        colour = _palette(page)[stored[..., 0].astype(np.uint16)]
    else:
        colour = full_range(stored[..., :channels], bits)
    # An extra sample that is "unspecified", such as a scanner's infrared, is not alpha.
    extras = page.extrasamples or (EXTRASAMPLE.UNASSALPHA,) * (stored.shape[2] - channels)
    for channel, kind in zip(range(channels, stored.shape[2]), extras, strict=False):
        if kind != EXTRASAMPLE.UNSPECIFIED:
            return _with_alpha(colour, full_range(stored[..., channel, None], bits), kind, page)
    return _grey_or_rgb(colour, page)


def _with_alpha(colour: Samples, alpha: Samples, kind: int, page: Any) -> Samples:
    if kind == EXTRASAMPLE.ASSOCALPHA:
        colour = unmultiplied(colour, alpha)
    colour = _grey_or_rgb(colour, page)
    return np.dstack([colour, alpha if alpha.dtype == colour.dtype else _high_bytes(alpha)])


def _in_16_bits(floats: NDArray[Any], channels: int) -> Samples:
    """Editors put black at 0 and white at 1. The first `channels` are the colour."""
    colour = floats[..., :channels]
    is_in_range = (colour >= -_OVERSHOOT) & (colour <= 1 + _OVERSHOOT)
    if 1 - is_in_range.mean() > _MOST_OUT_OF_RANGE:
        raise ImageError(
            "its floating-point samples do not keep between 0 and 1, so they have no fixed range; "
            "save it in 8 or 16 bits"
        )
    shares = np.nan_to_num(np.clip(floats, 0, 1).astype(np.float32, copy=False), copy=False)
    return np.rint(shares * 65535).astype(np.uint16)


def _palette(page: Any) -> Samples:
    """(N, 3) uint8. Some writers fill only the low byte of each entry."""
    entries = page.colormap.T
    return _high_bytes(entries) if entries.max() > 255 else entries.astype(np.uint8)


def _grey_or_rgb(colour: Samples, page: Any) -> Samples:
    size = colour.shape[1::-1]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return ~colour
    if page.photometric == PHOTOMETRIC.SEPARATED:
        inks = PIL.Image.frombytes("CMYK", size, _high_bytes(colour).tobytes())
        return samples_of(inks, page.iccprofile)
    if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        lab = _high_bytes(colour)
        if page.photometric == PHOTOMETRIC.ICCLAB:  # its a and b are offset, not signed
            lab = lab ^ np.array([0, 128, 128], np.uint8)
        return samples_of(PIL.Image.frombytes("LAB", size, lab.tobytes()), None)
    if page.photometric == PHOTOMETRIC.YCBCR and page.shaped[0] > 1:
        # JPEG's decoder turns interleaved samples into RGB, but it sees planes one at a time.
        return samples_of(PIL.Image.frombytes("YCbCr", size, colour.tobytes()), None)
    return colour


def _high_bytes(samples: Samples) -> Samples:
    return (samples >> 8 * (samples.itemsize - 1)).astype(np.uint8)
