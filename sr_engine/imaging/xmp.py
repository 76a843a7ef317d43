"""Reading an XMP packet, and updating it for a result."""

import re
from xml.dom import XMLNS_NAMESPACE, minidom
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

from sr_engine.imaging.captions import Captions
from sr_engine.imaging.orientation import UPRIGHT
from sr_engine.imaging.regions import Reshaping, move_regions

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "cc": "http://creativecommons.org/ns#",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
}
_LISTS = {
    "dc:creator": "Seq",
    **dict.fromkeys(("dc:subject", "photoshop:SupplementalCategories"), "Bag"),
    **dict.fromkeys(("dc:title", "dc:description", "dc:rights"), "Alt"),
    **dict.fromkeys(("xmpRights:UsageTerms", "exif:UserComment"), "Alt"),
}
# Matched against a property's namespace followed by its name.
_STALE = re.compile(
    "|".join(
        (
            # How the input's pixels were stored, and places among them.
            r"adobe.com/tiff/1.0/(Orientation|Image(Width|Length|Height)|BitsPerSample|Compression"
            r"|PhotometricInterpretation|SamplesPerPixel|PlanarConfiguration|YCbCr|NativeDigest)",
            r"adobe.com/exif/1.0/(Pixel.Dimension|Subject(Area|Location)|FocalPlane|MakerNote"
            r"|NativeDigest)",
            r"adobe.com/photoshop/1.0/(ColorMode|ICCProfile)",
            r"purl.org/dc/elements/1.1/format",
            r"adobe.com/xap/1.0/Thumbnails",
            # What followed the picture in its file: a clip, a gain map, a depth map, more XMP.
            r"/(MotionPhoto|MicroVideo)\w*$",
            r"google.com/photos/(dd/|1.0/(container|depthmap|image|audio|focus)/)",
            r"google.com/photos/1.0/camera/(hdrp_makernote|HdrPlusMakernote)",
            r"adobe.com/(hdr-gain-map|hdr-metadata)/",
            r"apple.com/(HDRGainMap|HDRToneMap|pixeldatainfo|depthData|portraitEffectsMatte)/",
            r"oplus.com/photos/1.0/camera/(OLivePhoto|VideoLength)",
            r"adobe.com/xmp/note/HasExtendedXMP",
        )
    )
)
_STALE_ONCE_TURNED = re.compile(
    r"schemas/regions/Rotation|apple.com/faceinfo/1.0/AngleInfo|camera-raw-settings/1.0/(Has)?Crop"
)
_MAY_BE_STALE = re.compile(rb"Orientation|Region|Container:|hdrgm:|GCamera:")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_UNREADABLE = (ExpatError, ElementTree.ParseError, ValueError, LookupError, RecursionError)


def packet(descriptions: bytes = b"") -> bytes:
    start = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}">'
    return start.encode() + descriptions + b"</rdf:RDF></x:xmpmeta>"


def values(xmp: bytes, *names: str) -> Captions:
    """Those of the named properties that the packet has.

    A property may be an attribute, an element's text, a link, or a list of items.
    """
    try:
        root = ElementTree.fromstring(_trimmed(xmp))
    except _UNREADABLE:
        return {}
    found = {}
    for name in names:
        texts = [element.get(_expanded(name), "") for element in root.iter()]
        for element in root.iter(_expanded(name)):
            texts += [element.get(_expanded("rdf:resource"), ""), *element.itertext()]
        found[name] = [" ".join(text.split()) for text in texts if text.strip()]
    return {name: texts for name, texts in found.items() if texts}


def updated(xmp: bytes, reshaping: Reshaping | None, captions: Captions) -> bytes:
    """The packet without what would be false of a result, and with the captions that it lacked.

    One that is not well-formed is kept for lenient readers, unless it may say something false.
    """
    try:
        xmp = _without_stale(_trimmed(xmp), reshaping)
    except _UNREADABLE:
        xmp = b"" if _MAY_BE_STALE.search(xmp) else xmp
    xmp = xmp.rstrip(b"\0") if b"</rdf:RDF>" in xmp else packet()
    present = values(xmp, *captions) if captions else {}
    if lacking := {name: texts for name, texts in captions.items() if name not in present}:
        return xmp.replace(b"</rdf:RDF>", _description(lacking) + b"</rdf:RDF>", 1)
    return xmp


def _without_stale(xmp: bytes, reshaping: Reshaping | None) -> bytes:
    """A packet that needs no change keeps its very bytes."""
    document = minidom.parseString(xmp)
    before = document.toxml()
    _drop(document, _STALE)
    if reshaping:
        move_regions(document, reshaping)
        if reshaping.orientation != UPRIGHT:
            _drop(document, _STALE_ONCE_TURNED)
    if document.toxml() == before:
        return xmp
    _drop_unused_namespaces(document)  # some readers go by these alone
    return "".join(node.toxml() for node in document.childNodes).encode()


def _drop(document: minidom.Document, stale: re.Pattern[str]) -> None:
    for element in document.getElementsByTagName("*"):
        for (namespace, name), _ in element.attributes.itemsNS():
            if namespace != XMLNS_NAMESPACE and stale.search(f"{namespace}{name}"):
                element.removeAttributeNS(namespace, name)
        if element.parentNode and stale.search(f"{element.namespaceURI}{element.localName}"):
            element.parentNode.removeChild(element)


def _drop_unused_namespaces(document: minidom.Document) -> None:
    elements = document.getElementsByTagName("*")
    used = {element.namespaceURI for element in elements}
    used |= {namespace for element in elements for namespace, _ in element.attributes.keysNS()}
    for element in elements:
        for (namespace, name), declared in element.attributes.itemsNS():
            if namespace == XMLNS_NAMESPACE and declared not in used:
                element.removeAttributeNS(namespace, name)


def _description(captions: Captions) -> bytes:
    prefixes = sorted({name.partition(":")[0] for name in captions})
    declared = {f"xmlns:{prefix}": _NAMESPACES[prefix] for prefix in prefixes}
    description = ElementTree.Element("rdf:Description", {"rdf:about": "", **declared})
    for name, texts in captions.items():
        element = ElementTree.SubElement(description, name)
        texts = [_NOT_XML.sub("", text) for text in texts]
        if not (kind := _LISTS.get(name)):
            element.text = "; ".join(texts)
            continue
        items = ElementTree.SubElement(element, f"rdf:{kind}")
        language = {"xml:lang": "x-default"} if kind == "Alt" else {}
        for text in ["; ".join(texts)] if language else texts:
            ElementTree.SubElement(items, "rdf:li", language).text = text
    return ElementTree.tostring(description, "unicode").encode()


def _expanded(name: str) -> str:
    """From "dc:title" to ElementTree's "{namespace}title"."""
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _trimmed(xmp: bytes) -> bytes:
    return xmp[max(xmp.find(b"<"), 0) : xmp.rfind(b">") + 1]
