"""What a file says about its photo, in EXIF and XMP."""

import contextlib
import struct
from dataclasses import dataclass, replace
from typing import Any, Self
from xml.etree import ElementTree

import PIL.Image
from PIL import ExifTags

from sr_engine.imaging.provenance import NAMESPACE, Provenance, our_description, xmp_property

_DC, _RDF = "{http://purl.org/dc/elements/1.1/}", "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_RIGHTS = (
    f"{_DC}rights",
    "{http://ns.adobe.com/xap/1.0/rights/}UsageTerms",
    "{http://creativecommons.org/ns#}license",
    "{http://ns.adobe.com/xap/1.0/rights/}WebStatement",
)
_LONGEST = 500
# These tell of the file's pixels, which a result does not share.
_STALE_XMP = xmp_property("(?:tiff:(?:Orientation|ImageWidth|ImageLength)|exif:Pixel[XY]Dimension)")
_Tag = ExifTags.Base
# The first directory mixes these with a TIFF's structure, and the orientation has been applied.
_DESCRIPTIVE = {
    *(
        _Tag.DocumentName,
        _Tag.ImageDescription,
        _Tag.Make,
        _Tag.Model,
        _Tag.Software,
        _Tag.DateTime,
    ),
    *(_Tag.Artist, _Tag.Copyright, _Tag.HostComputer, _Tag.Rating, _Tag.RatingPercent),
    *(_Tag.XResolution, _Tag.YResolution, _Tag.ResolutionUnit),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject),
}
_STALE_EXIF = {_Tag.ExifImageWidth, _Tag.ExifImageHeight, ExifTags.IFD.Interop}
_UNWRITABLE = (
    TypeError,
    ValueError,
    OverflowError,
    ZeroDivisionError,
    AttributeError,
    struct.error,
)


@dataclass(frozen=True)
class Metadata:
    exif: bytes = b""
    xmp: bytes = b""

    @classmethod
    def of(cls, file: PIL.Image.Image) -> Self:
        xmp = file.info.get("xmp", b"")
        return cls(_exif_block(_tags(file.getexif())), xmp if isinstance(xmp, bytes) else b"")

    def tags(self) -> dict[int, Any]:
        """The EXIF tags, with the camera's and the place's directories nested."""
        exif = PIL.Image.Exif()
        exif.load(self.exif)
        return _tags(exif)

    def marked(self, provenance: Provenance) -> Self:
        """For a result made from this image."""
        xmp = self.xmp.rstrip(b"\0") if b"</rdf:RDF>" in self.xmp else _packet(b"")
        return replace(self, xmp=provenance.written_into(_STALE_XMP.sub(b"", xmp)))

    def stripped(self) -> Self:
        """Nothing but what scenesr says of a result, if this is one."""
        if not self.is_result:
            return type(self)()
        ours = our_description(self.xmp)
        return type(self)(xmp=_packet(ours)) if ours else type(self)().marked(Provenance())

    @property
    def is_result(self) -> bool:
        """Whether scenesr made this image. Its detail must not be taken for a camera's."""
        return NAMESPACE.encode() in self.xmp

    def author_and_rights(self) -> tuple[str, str]:
        """From XMP, which editors keep up to date, or else from EXIF. Empty when neither says."""
        author = ", ".join(self._xmp_values(f"{_DC}creator"))
        rights = "; ".join(dict.fromkeys(v for name in _RIGHTS for v in self._xmp_values(name)[:1]))
        artist, notice = (_exif_text(self.tags().get(tag)) for tag in (_Tag.Artist, _Tag.Copyright))
        return (author or artist)[:_LONGEST], (rights or notice)[:_LONGEST]

    def _xmp_values(self, name: str) -> list[str]:
        """A property may be an attribute, an element's text, a link, or a list of items."""
        try:
            root = ElementTree.fromstring(self.xmp.strip(b"\0 \r\n"))
        except (ElementTree.ParseError, ValueError, LookupError):
            return []
        values = [element.get(name, "") for element in root.iter()]
        for element in root.iter(name):
            values += [element.get(f"{_RDF}resource", ""), *element.itertext()]
        return [" ".join(value.split()) for value in values if value.strip()]


def _packet(descriptions: bytes) -> bytes:
    start = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF[1:-1]}">'
    return start.encode() + descriptions + b"</rdf:RDF></x:xmpmeta>"


class _Verbatim(str):
    """Pillow reads text as Latin-1, and would write a question mark for all but ASCII."""

    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return super().encode("latin-1", "replace")


def _tags(exif: PIL.Image.Exif) -> dict[int, Any]:
    def kept(value: object) -> object:
        return _Verbatim(value) if isinstance(value, str) else value

    tags: dict[int, Any] = {tag: kept(exif[tag]) for tag in _DESCRIPTIVE & set(exif)}
    for pointer in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        with contextlib.suppress(*_UNWRITABLE):
            if inner := {
                t: kept(v) for t, v in exif.get_ifd(pointer).items() if t not in _STALE_EXIF
            }:
                tags[pointer] = inner
    return tags


def _exif_block(tags: dict[int, Any]) -> bytes:
    """Without any tag that is too malformed to write."""

    def block(some: dict[int, Any]) -> bytes:
        exif = PIL.Image.Exif()
        exif.update(some)
        with contextlib.suppress(*_UNWRITABLE):
            return exif.tobytes()
        return b""

    if not tags or (whole := block(tags)):
        return whole if tags else b""
    sound = {
        tag: {t: v for t, v in value.items() if block({tag: {t: v}})}
        if isinstance(value, dict)
        else value
        for tag, value in tags.items()
    }
    return block({tag: value for tag, value in sound.items() if block({tag: value})})


def _exif_text(value: object) -> str:
    """EXIF text is meant to be ASCII and is usually UTF-8, which Pillow reads as Latin-1."""
    text = (
        value.decode("latin-1")
        if isinstance(value, bytes)
        else value
        if isinstance(value, str)
        else ""
    )
    with contextlib.suppress(UnicodeError):
        text = text.encode("latin-1").decode()
    return " ".join(text.replace("\0", " ").split())
