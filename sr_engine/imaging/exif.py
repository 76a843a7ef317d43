"""The EXIF tags that stay true of a result, read and written so that each value keeps its bytes."""

import contextlib
import struct
from typing import Any

import PIL.Image
from PIL import ExifTags

Tags = dict[int, Any]
"""Values by tag. The camera's and the GPS directory are nested under the tags that point to them."""

MALFORMED = (TypeError, ValueError, OverflowError, ZeroDivisionError, AttributeError, struct.error)
"""What Pillow raises for a value of the wrong type or range."""

_Tag = ExifTags.Base
# The first directory mixes these with a TIFF's structure, and the orientation has been applied.
_DESCRIPTIVE = {
    *(_Tag.DocumentName, _Tag.ImageDescription, _Tag.Make, _Tag.Model, _Tag.Software),
    *(_Tag.DateTime, _Tag.Artist, _Tag.Copyright, _Tag.HostComputer),
    *(_Tag.Rating, _Tag.RatingPercent, _Tag.XResolution, _Tag.YResolution, _Tag.ResolutionUnit),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
}
_SUBJECT_AREA, _SUBJECT_LOCATION, _OFFSET_SCHEMA = 0x9214, 0xA214, 0xEA1D
_STALE = {
    *(_Tag.ExifImageWidth, _Tag.ExifImageHeight, ExifTags.IFD.Interop),
    *(_SUBJECT_AREA, _SUBJECT_LOCATION),
    *(_Tag.FocalPlaneXResolution, _Tag.FocalPlaneYResolution, _Tag.FocalPlaneResolutionUnit),
    # A maker note points into the block that it came in, and the offset says how far it was moved.
    *(_Tag.MakerNote, _OFFSET_SCHEMA),
}


def kept_tags(exif: PIL.Image.Exif) -> Tags:
    """Those that a result keeps, in the form that makes Pillow write each value as it was."""
    tags: Tags = {tag: _verbatim(exif[tag]) for tag in _DESCRIPTIVE & set(exif)}
    for pointer in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        with contextlib.suppress(*MALFORMED):
            directory = exif.get_ifd(pointer).items()
            if kept := {t: _verbatim(value, pointer) for t, value in directory if t not in _STALE}:
                tags[pointer] = kept
    return tags


def exif_block(tags: Tags, byte_order: str) -> bytes:
    """The bytes of these tags, without any that is too malformed to write."""
    if not tags:
        return b""
    return _block(tags, byte_order) or _block(_writable(tags, byte_order), byte_order)


class _Latin1(str):
    """Pillow reads text as Latin-1, and would write a question mark for all but ASCII."""

    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return super().encode("latin-1", "replace")


def _verbatim(value: object, directory: int = 0) -> object:
    if isinstance(value, bytes) and directory == ExifTags.IFD.Exif:
        return (bytearray(value),)  # these are UNDEFINED, and plain bytes would become BYTE
    return _Latin1(value) if isinstance(value, str) else value


def _writable(tags: Tags, byte_order: str) -> Tags:
    """Each tag is tried alone, so that one malformed value does not take its directory with it."""
    kept = {}
    for tag, value in tags.items():
        if isinstance(value, dict):
            value = {t: v for t, v in value.items() if _block({tag: {t: v}}, byte_order)}
        if _block({tag: value}, byte_order):
            kept[tag] = value
    return kept


def _block(tags: Tags, byte_order: str) -> bytes:
    """It is empty if any tag cannot be written."""
    exif = PIL.Image.Exif()
    exif.endian = byte_order
    exif.update(tags)
    with contextlib.suppress(*MALFORMED):
        return exif.tobytes()
    return b""
