"""Reading every format but TIFF. Pillow does it, with help where it would cut samples to 8 bits."""

import contextlib
import importlib.util
import io
import struct
from functools import cache

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageFile, PngImagePlugin

from sr_engine.arrays import Size
from sr_engine.errors import ImageError
from sr_engine.imaging import boxes, cut_jpeg
from sr_engine.imaging.image import Samples, Timing
from sr_engine.imaging.metadata import JPEG_FORMATS, Metadata
from sr_engine.imaging.orientation import orientation_of
from sr_engine.imaging.resample import with_long_side
from sr_engine.imaging.stated_colour import ADOBE_RGB, StatedColour
from sr_engine.imaging.stored import Stored, full_range, samples_of, unmultiplied

_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF"]
_LOSSY_FORMATS = {*JPEG_FORMATS, "AVIF", "HEIF", "GIF"}
_ANIMATED_FORMATS = {"GIF", "PNG", "WEBP", "AVIF"}
_PNG_DEPTH, _PNG_COLOUR_TYPE = 24, 25  # their offsets in the file
_PNG_GREY_WITH_ALPHA = 4
_CICP = b"\0\0\0\4cICP"  # the chunk's length and name
# Pillow puts a PNG's text among what it has parsed, where text of these names would pass for that.
_PARSED_NAMES = ("icc_profile", "transparency", "xmp", "gamma", "chromaticity")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_MP_ENTRIES = 0xB002  # the tag that lists the pictures of an MPO
_MISSING_GREY = 128  # what libjpeg shows where it had no data
_UNCALIBRATED = 0xFFFF  # EXIF's colour space, if it is not sRGB

# Editors compress histories and profiles that pass Pillow's megabyte. The limit on all text stays.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class PillowReader:
    """A `Reader`."""

    def __init__(self, data: bytes) -> None:
        self._data, self._file = data, _open(data)
        self._is_jpeg = self._file.format in JPEG_FORMATS
        self._size, self._long_side = self._file.size[::-1], 0
        self._shown = (slice(None), slice(None))
        if self._file.format == "AVIF":  # libheif crops a HEIC itself, but libavif does not crop
            self._shown = boxes.clean_aperture(data, self._size)
            rows, columns = self._shown
            self._size = rows.stop - rows.start, columns.stop - columns.start
        self._cicp = b""
        if self._file.format == "PNG" and self._file.tile:
            self._cicp = data[: self._file.tile[0].offset].partition(_CICP)[2][:4]
        self._positions = self._find_frames()
        self._plays = self._count_plays() if self._is_animation() else 0

    def count(self) -> int:
        return len(self._positions)

    def size(self, frame: int) -> Size:
        if frame == 0 or self._is_animation():
            return self._size
        self._file.seek(self._positions[frame])
        return self._file.size[::-1]

    def draft(self, long_side: int) -> Size:
        self._long_side = long_side
        self._file.draft(None, with_long_side(self._file.size, long_side))
        return self._file.size[::-1]

    def read(self, frame: int) -> Stored:
        self._file.seek(self._positions[frame])
        size = self.size(frame)
        warnings = self._load_jpeg() if self._is_jpeg and frame == 0 else ()
        self._file.load()  # only then are a frame's duration and a PNG's last chunks known
        _drop_misleading_text(self._file)
        file, exif = self._file, _readable_exif(self._file)
        if self._is_cut_to_8_bits():
            warnings = (f"its frames have {self._bits()} bits, and were read with 8",)
        return Stored(
            self._samples()[self._shown],
            "jpg" if self._is_jpeg else str(file.format).lower(),
            lossy=self._is_lossy(),
            orientation=orientation_of(exif),
            profile=None if self._cicp else file.info.get("icc_profile"),  # cICP outranks it
            stated=self._stated_colour(exif),
            metadata=Metadata.of(file, exif, size),
            timing=self._timing(),
            warnings=warnings,
        )

    def close(self) -> None:
        self._file.close()

    def _find_frames(self) -> list[int] | range:
        """The positions of the real frames, among all the pictures that Pillow counts as frames."""
        file, count = self._file, getattr(self._file, "n_frames", 1)
        if file.format == "MPO":
            return [0, *(n for n in range(1, count) if self._is_another_view(n))]
        if file.format == "HEIF":  # its main picture need not be the first
            return [file.tell(), *(n for n in range(count) if n != file.tell())]
        # An APNG may begin with a stand-in, for viewers that cannot animate.
        return range(1 if file.info.get("default_image") is True else 0, count)

    def _is_another_view(self, position: int) -> bool:
        """Such as a stereo camera's second. An editor may have dropped it and left its entry."""
        entry = self._file.mpinfo[_MP_ENTRIES][position]  # type: ignore[attr-defined]
        if not entry["Attribute"]["MPType"].startswith("Multi-Frame"):
            return False
        with (
            contextlib.suppress(SyntaxError, ValueError, OSError, struct.error),
            _open(self._data) as file,
        ):
            file.seek(position)
            return True
        return False

    def _is_animation(self) -> bool:
        return self.count() > 1 and self._file.format in _ANIMATED_FORMATS

    def _is_lossy(self) -> bool:
        if self._file.format == "WEBP":
            return b"VP8L" not in self._data  # the chunk that holds a lossless picture
        return self._file.format in _LOSSY_FORMATS

    def _timing(self) -> Timing | None:
        if not self._is_animation():
            return None
        return Timing(float(self._file.info.get("duration", 0)), self._plays)

    def _count_plays(self) -> int:
        loop = self._file.info.get("loop")
        if self._file.format == "AVIF":
            return boxes.plays(self._data)
        if self._file.format == "GIF":  # it counts the repeats, where the others count the plays
            return 1 if loop is None else loop and loop + 1
        return loop or 0

    def _load_jpeg(self) -> tuple[str, ...]:
        """Repair the file if it is cut short, and return the warnings about that.

        The search for missing data is slow, so it is skipped for a file that looks whole.
        """
        lacks_scans = "progressive" in self._file.info and not cut_jpeg.has_every_scan(self._data)
        if cut_jpeg.is_closed(self._data) and not lacks_scans:
            with contextlib.suppress(OSError):
                corner = self._file.getpixel((self._file.width - 1, self._file.height - 1))
                if set(np.ravel(corner or 0)) != {_MISSING_GREY}:
                    return ()
        whole, warnings = cut_jpeg.repaired(self._data)
        self._file = _open(whole)
        if self._long_side:
            self.draft(self._long_side)
        return warnings

    def _samples(self) -> Samples:
        file = self._file
        if file.mode.startswith("I;16"):
            return _deep_grey(file)
        if self._bits() > 8 and not self._is_cut_to_8_bits():
            if file.format == "HEIF":
                return _deep_heic(self._data, file.tell())
            return _deep_png(self._data) if file.format == "PNG" else _deep_avif(self._data)
        if file.format == "PNG" and file.mode == "L":
            top = 2 ** self._bits() - 1
            if file.info.get("transparency", 256) <= top:
                file.info["transparency"] *= 255 // top  # Pillow scales only the pixels
        return samples_of(file, file.info.get("icc_profile"))

    def _bits(self) -> int:
        """Of each sample in the file."""
        if self._file.format == "PNG":
            return self._data[_PNG_DEPTH]
        if self._file.format == "AVIF":
            return boxes.av1_bit_depth(self._data)
        return self._file.info.get("bit_depth", 8)

    def _is_cut_to_8_bits(self) -> bool:
        """Only Pillow composes animations reliably, and its colour has 8 bits."""
        file = self._file
        is_animated = file.format in _ANIMATED_FORMATS and getattr(file, "is_animated", False)
        return is_animated and self._bits() > 8 and not file.mode.startswith("I;16")

    def _stated_colour(self, exif: PIL.Image.Exif) -> StatedColour:
        info = self._file.info
        if self._file.format in {"AVIF", "HEIF"}:
            return boxes.stated_colour(self._data)
        if len(self._cicp) == 4:
            primaries, transfer, _, is_full_range = self._cicp
            return StatedColour.of_code_points(primaries, transfer, narrow_range=not is_full_range)
        if self._file.format == "PNG" and "srgb" not in info:
            numbers, gamma = info.get("chromaticity"), info.get("gamma")
            return StatedColour.of_numbers(numbers, 1 / gamma if gamma else None)
        return ADOBE_RGB if self._is_jpeg and _says_adobe_rgb(exif) else StatedColour()


def is_heic(data: bytes) -> bool:
    return data[4:8] == b"ftyp" and data[8:11] in {b"hei", b"hev", b"mif", b"msf"}


@cache
def can_read_heic() -> bool:
    if not importlib.util.find_spec("pi_heif"):
        return False
    import pi_heif

    pi_heif.register_heif_opener()
    return True


def _open(data: bytes) -> ImageFile.ImageFile:
    formats = [*_FORMATS, "HEIF"] if is_heic(data) and can_read_heic() else _FORMATS
    return PIL.Image.open(io.BytesIO(data), formats=formats)


def _drop_misleading_text(file: PIL.Image.Image) -> None:
    for name in _PARSED_NAMES:
        if file.format == "PNG" and isinstance(file.info.get(name), str):
            del file.info[name]


def _readable_exif(file: PIL.Image.Image) -> PIL.Image.Exif:
    try:
        return file.getexif()
    except SyntaxError, ValueError, struct.error:
        return PIL.Image.Exif()


def _says_adobe_rgb(exif: PIL.Image.Exif) -> bool:
    """Cameras embed no profile, but mark such a photo as DCF's "option file"."""
    with contextlib.suppress(KeyError, TypeError, ValueError, struct.error):
        if exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace) == _UNCALIBRATED:
            return exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"
    return False


def _deep_grey(file: PIL.Image.Image) -> Samples:
    grey = np.array(file).astype(np.uint16)
    if (hidden := file.info.get("transparency")) is None:
        return grey
    return np.dstack([grey, np.where(grey == hidden, 0, 65535).astype(np.uint16)])


def _deep_avif(data: bytes) -> Samples:
    from imagecodecs import avif_decode

    return full_range(avif_decode(data), boxes.av1_bit_depth(data))


def _deep_png(data: bytes) -> Samples:
    if _PNG_END not in data:  # viewers and Pillow do without it, but OpenCV does not
        data += _PNG_END
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if decoded is None:
        raise ImageError("damaged image: its 16-bit samples cannot be read")
    samples = decoded[..., [2, 1, 0, 3][: decoded.shape[2]]]
    return samples[..., 2:] if data[_PNG_COLOUR_TYPE] == _PNG_GREY_WITH_ALPHA else samples


def _deep_heic(data: bytes, position: int) -> Samples:
    import pi_heif

    picture = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)[position]
    samples = full_range(np.asarray(picture), picture.info["bit_depth"])
    if picture.premultiplied_alpha:
        samples[..., :-1] = unmultiplied(samples[..., :-1], samples[..., -1:])
    return samples
