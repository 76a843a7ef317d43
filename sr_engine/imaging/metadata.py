"""What a file says about its photo: EXIF, XMP, IPTC, PNG's text, and its density."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import PIL.Image
from PIL import ExifTags

from sr_engine.arrays import Size
from sr_engine.imaging import xmp as packets
from sr_engine.imaging.captions import as_text, captions_of, iptc_within
from sr_engine.imaging.exif import MALFORMED, Tags, exif_block, kept_tags
from sr_engine.imaging.orientation import TRANSPOSED, UPRIGHT, orientation_of, turned_size
from sr_engine.imaging.provenance import NAMESPACE, Provenance, our_description
from sr_engine.imaging.regions import Reshaping

Density = tuple[float, float]
"""Pixels per inch, across and down."""

XMP_KEYWORD = "XML:com.adobe.xmp"
_AUTHOR, _CREDIT_LINE = "dc:creator", "photoshop:Credit"
_RIGHTS = ("dc:rights", "xmpRights:UsageTerms", "cc:license", "xmpRights:WebStatement")
_LONGEST_CREDIT = 500  # characters
_Tag = ExifTags.Base
# ImageMagick and desktops note these of the file itself. Raw profiles are read as what they hold.
_STALE_TEXT = (XMP_KEYWORD, "Raw profile type", "Thumb::", "exif:", "tiff:", "png:", "jpeg:")
_INCH, _UNITS_AN_INCH = 2, {2: 1.0, 3: 2.54}  # by EXIF's ResolutionUnit
_MOST_DPI = 65_535  # that JPEG can state
_DPI_ROUNDING = 0.02  # PNG counts whole pixels per metre, in which 300 dpi comes out as 299.9994
_PHOTOSHOP_IPTC = 0x0404
JPEG_FORMATS = {"JPEG", "MPO"}
"""Pillow calls a JPEG that is followed by more pictures an MPO."""


@dataclass(frozen=True)
class Metadata:
    """The blocks are kept as bytes, which every writer can embed as they are."""

    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""
    """IIM datasets."""
    text: tuple[tuple[str, str], ...] = ()
    """PNG's keywords and their text. A JPEG's or GIF's comment is here as "Comment"."""
    density: Density | None = None
    """Of the upright picture."""
    orientation: int = UPRIGHT
    stored_size: Size | None = None
    """The size of the pixels before `orientation` was applied. XMP's regions refer to those."""

    @classmethod
    def of(cls, file: PIL.Image.Image, exif: PIL.Image.Exif, size: Size) -> Self:
        """Of a file that Pillow has opened, whose pixels have this size before they are turned."""
        info, orientation = file.info, orientation_of(exif)
        if file.format == "HEIF" and (applied := info.get("original_orientation")):
            orientation, size = applied, turned_size(size, applied)  # its decoder has turned it
        text = _text_of(file)
        xmp = info.get("xmp") or _raw_profile(text, "xmp") or _as_meant(text.get(XMP_KEYWORD, ""))
        # Pillow makes up 72 dpi for a JPEG whose JFIF segment gives none.
        is_made_up = file.format in JPEG_FORMATS and not info.get("jfif_unit")
        return cls(
            xmp=xmp if isinstance(xmp, bytes) else xmp.encode(),
            iptc=_iptc_of(file, text),
            text=tuple((k, _as_meant(v)) for k, v in text.items() if not k.startswith(_STALE_TEXT)),
            density=None if is_made_up else _density(info.get("dpi")),
        )._with_exif(exif, orientation, size)

    @classmethod
    def of_tiff(cls, exif: PIL.Image.Exif, blocks: Mapping[int, bytes], size: Size) -> Self:
        """`blocks` has the bytes of the tags that hold XMP, IPTC and Photoshop's resources."""
        iptc = iptc_within(blocks.get(_Tag.IPTCNAA) or blocks.get(_Tag.ImageResources, b""))
        found = cls(xmp=blocks.get(_Tag.XMLPacket, b""), iptc=iptc)
        return found._with_exif(exif, orientation_of(exif), size)

    def tags(self) -> Tags:
        """The tags of the EXIF block."""
        exif = PIL.Image.Exif()
        exif.load(self.exif)
        return kept_tags(exif)

    @property
    def byte_order(self) -> str:
        """Of the EXIF block, as `struct` writes it. It is kept, since comments in UTF-16 follow it."""
        return ">" if self.exif.removeprefix(b"Exif\0\0").startswith(b"MM") else "<"

    def with_density_in_exif(self) -> Self:
        """For the formats that have no other place for it."""
        if not self.density:
            return self
        tags = self.tags() | _density_tags(self.density)
        return replace(self, exif=exif_block(tags, self.byte_order))

    def marked(self, provenance: Provenance, size: Size | None = None) -> Self:
        """The metadata for an upright result of this size that is made from this image."""
        before = self.stored_size
        reshaping = Reshaping(self.orientation, before, size) if before and size else None
        xmp = packets.updated(self.xmp, reshaping, captions_of(self.iptc, self.text))
        return replace(
            self, xmp=provenance.written_into(xmp), orientation=UPRIGHT, stored_size=size
        )

    def stripped(self) -> Self:
        """Nothing but the density, and what scenesr says of a result if this is one."""
        bare = type(self)(density=self.density)
        if not self.is_result:
            return bare
        ours = our_description(self.xmp)
        return replace(bare, xmp=packets.packet(ours)) if ours else bare.marked(Provenance())

    @property
    def is_result(self) -> bool:
        """Whether scenesr made this image. Its detail must not be taken for a camera's."""
        return NAMESPACE.encode() in self.xmp

    def author_and_rights(self) -> tuple[str, str]:
        """From XMP, which editors keep up to date, or else EXIF, IPTC or PNG's text, in that order.

        A credit line stands in for an author. Each is empty when nothing says.
        """
        tags, in_exif = self.tags(), {_AUTHOR: _Tag.Artist, _RIGHTS[0]: _Tag.Copyright}
        places = (
            packets.values(self.xmp, _AUTHOR, _CREDIT_LINE, *_RIGHTS),
            {name: [_exif_text(tags.get(tag))] for name, tag in in_exif.items()},
            captions_of(self.iptc, self.text),
        )
        authors = (", ".join(p.get(name, [])) for name in (_AUTHOR, _CREDIT_LINE) for p in places)
        rights = ("; ".join(dict.fromkeys(p[n][0] for n in _RIGHTS if n in p)) for p in places)
        return _first_credit(authors), _first_credit(rights)

    def _with_exif(self, exif: PIL.Image.Exif, orientation: int, size: Size) -> Self:
        """A density in the format's own place outranks EXIF's, which is then made to agree."""
        tags = kept_tags(exif)
        stated = _density(
            (tags.get(_Tag.XResolution), tags.get(_Tag.YResolution)),
            _UNITS_AN_INCH.get(tags.get(_Tag.ResolutionUnit, _INCH), 0),
        )
        density = self.density or stated
        if density and orientation in TRANSPOSED:
            density = density[::-1]
        if density and stated and density != stated:
            tags |= _density_tags(density)
        block = exif_block(tags, exif.endian or "<")
        return replace(self, exif=block, density=density, orientation=orientation, stored_size=size)


def _text_of(file: PIL.Image.Image) -> dict[str, str]:
    """A PNG's text chunks, or a JPEG's or GIF's comment."""
    text = {str(k): v for k, v in file.info.items() if file.format == "PNG" and isinstance(v, str)}
    if isinstance(comment := file.info.get("comment"), bytes):
        text["Comment"] = as_text(comment).rstrip("\0")
    return text


def _iptc_of(file: PIL.Image.Image, text: Mapping[str, str]) -> bytes:
    if file.format in JPEG_FORMATS:
        return bytes(file.info.get("photoshop", {}).get(_PHOTOSHOP_IPTC, b""))
    return iptc_within(_raw_profile(text, "iptc") or _raw_profile(text, "8bim"))


def _first_credit(texts: Iterable[str]) -> str:
    """The first that is not empty, on one line and cut to length."""
    return " ".join(next(filter(None, texts), "").split())[:_LONGEST_CREDIT]


def _density(stated: Any, units_an_inch: float = 1) -> Density | None:
    """From a file's pair of numbers, if they make sense."""
    try:
        across, down = (float(number) * units_an_inch for number in stated)
    except MALFORMED:
        return None
    if not (1 < across <= _MOST_DPI and 1 < down <= _MOST_DPI):
        return None
    across, down = (round(n) if abs(n - round(n)) < _DPI_ROUNDING else n for n in (across, down))
    return across, down


def _density_tags(density: Density) -> Tags:
    return {_Tag.XResolution: density[0], _Tag.YResolution: density[1], _Tag.ResolutionUnit: _INCH}


def _raw_profile(text: Mapping[str, str], kind: str) -> bytes:
    """ImageMagick's and GIMP's way of putting a block into PNG: its name, its length, and hex."""
    with contextlib.suppress(ValueError):
        return bytes.fromhex("".join(text.get(f"Raw profile type {kind}", "").split()[2:]))
    return b""


def _exif_text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return _as_meant(text).replace("\0", " ").strip() if isinstance(text, str) else ""


def _as_meant(text: str) -> str:
    """Text that is meant to be ASCII or Latin-1 is usually UTF-8, which Pillow reads as Latin-1."""
    with contextlib.suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return str(text)
