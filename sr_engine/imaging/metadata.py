"""What a file says about its photo, in EXIF and XMP."""

import contextlib
from dataclasses import dataclass
from typing import Self
from xml.etree import ElementTree

import PIL.Image
from PIL import ExifTags

_DC, _RDF = "{http://purl.org/dc/elements/1.1/}", "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_RIGHTS = (
    f"{_DC}rights",
    "{http://ns.adobe.com/xap/1.0/rights/}UsageTerms",
    "{http://creativecommons.org/ns#}license",
    "{http://ns.adobe.com/xap/1.0/rights/}WebStatement",
)
_LONGEST = 500
_MARKER_NAMESPACE = "urn:scenesr:1#"
_MARKED = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF[1:-1]}">
<rdf:Description rdf:about="" xmlns:scenesr="{_MARKER_NAMESPACE}" scenesr:Enlarged="True"/>
</rdf:RDF></x:xmpmeta>""".encode()


@dataclass(frozen=True)
class Metadata:
    artist: str = ""
    copyright: str = ""
    xmp: bytes = b""

    @classmethod
    def of(cls, file: PIL.Image.Image) -> Self:
        exif, xmp = file.getexif(), file.info.get("xmp", b"")
        artist, rights = (
            _exif_text(exif.get(tag)) for tag in (ExifTags.Base.Artist, ExifTags.Base.Copyright)
        )
        return cls(artist, rights, xmp if isinstance(xmp, bytes) else b"")

    @classmethod
    def of_result(cls) -> Self:
        return cls(xmp=_MARKED)

    @property
    def is_result(self) -> bool:
        """Whether scenesr made this image. Its detail must not be taken for a camera's."""
        return _MARKER_NAMESPACE.encode() in self.xmp

    def author_and_rights(self) -> tuple[str, str]:
        """From XMP, which editors keep up to date, or else from EXIF. Empty when neither says."""
        author = ", ".join(self._xmp_values(f"{_DC}creator"))
        rights = "; ".join(dict.fromkeys(v for name in _RIGHTS for v in self._xmp_values(name)[:1]))
        return (author or self.artist)[:_LONGEST], (rights or self.copyright)[:_LONGEST]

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
