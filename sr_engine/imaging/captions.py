"""Captions and credits in the forms that came before XMP: IPTC's IIM, and PNG's text.

Each is given its XMP name, as in IPTC's Photo Metadata Standard, since only XMP fits every format.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator

Captions = dict[str, list[str]]
"""The values of XMP properties, by names such as "dc:creator"."""

_DATASETS = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    25: "dc:subject",
    40: "photoshop:Instructions",
    55: "photoshop:DateCreated",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
_KEYWORDS = {
    "title": "dc:title",
    "author": "dc:creator",
    "artist": "dc:creator",
    "description": "dc:description",
    "caption": "dc:description",
    "keywords": "dc:subject",
    "copyright": "dc:rights",
    "license": "xmpRights:UsageTerms",
    "comment": "exif:UserComment",
}
_TAG_MARKER, _APPLICATION_RECORD, _EXTENDED_LENGTH = 0x1C, 2, 0x8000
_IPTC_RESOURCE = b"8BIM\x04\x04"
_PHOTOSHOP = b"Photoshop 3.0\0"


def captions_of(iptc: bytes, text: Iterable[tuple[str, str]]) -> Captions:
    """From IIM datasets and PNG's pairs of keyword and text. Where both have a property, IIM's wins."""
    from_iptc, from_text = defaultdict[str, list[str]](list), Captions()
    for number, value in _datasets(iptc):
        if number in _DATASETS and (words := as_text(value).strip("\0 \r\n")):
            if _DATASETS[number] == "photoshop:DateCreated":
                words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", words)
            from_iptc[_DATASETS[number]].append(words)
    for keyword, words in text:
        if name := _KEYWORDS.get(keyword.lower()):
            parts = re.split("[,;]", words) if name == "dc:subject" else [words]
            if values := [part.strip() for part in parts if part.strip()]:
                from_text.setdefault(name, values)
    return from_text | from_iptc


def as_text(raw: bytes) -> str:
    """Whatever a file declares, its text is UTF-8 if it can be, and otherwise Windows' Latin."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")


def iptc_within(block: bytes) -> bytes:
    """The IIM data in a block, which may be bare or wrapped in Photoshop's image resources."""
    if block[:1] == bytes([_TAG_MARKER]):
        return block
    resource = block.partition(_IPTC_RESOURCE)[2]
    start = (resource[0] + 2) // 2 * 2 + 4 if resource else 0  # a padded name, and a length
    return resource[start : start + int.from_bytes(resource[start - 4 : start])]


def jpeg_segment(iptc: bytes) -> bytes:
    """The APP13 segment that holds this IIM data."""
    body = _PHOTOSHOP + _IPTC_RESOURCE + struct.pack(">HI", 0, len(iptc)) + iptc
    body += bytes(len(iptc) % 2)
    return b"\xff\xed" + struct.pack(">H", len(body) + 2) + body


def _datasets(iptc: bytes) -> Iterator[tuple[int, bytes]]:
    """The number and value of each application dataset, up to the first damage.

    Pillow has a reader for these, but it takes only files that it has opened itself.
    """
    at = 0
    while at + 5 <= len(iptc) and iptc[at] == _TAG_MARKER:
        record, number, length = struct.unpack_from(">BBH", iptc, at + 1)
        at += 5
        if length >= _EXTENDED_LENGTH:
            start, at = at, at + length - _EXTENDED_LENGTH
            length = int.from_bytes(iptc[start:at])
        if record == _APPLICATION_RECORD:
            yield number, iptc[at : at + length]
        at += length
