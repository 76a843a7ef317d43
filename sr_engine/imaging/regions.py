"""Keeping XMP's regions, such as faces, on their subjects when the pixels are turned and enlarged.

The schemas are the Metadata Working Group's, ACDSee's, Microsoft's and IPTC's. All of them give
places in the pixels as they are stored, before the EXIF orientation is applied.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from xml.dom.minidom import Attr, Document, Element

from sr_engine.arrays import Size
from sr_engine.imaging.orientation import FLIPPED, MIRRORED, TRANSPOSED, UPRIGHT

_AREA, _DIMENSIONS = "/sType/Area#", "/sType/Dimensions#"  # how MWG's and ACDSee's namespaces end
_MICROSOFT = "ns.microsoft.com/photo/1.2/t/Region#"
_IPTC = "iptc.org/std/Iptc4xmpExt/2008-02-29/"
_PANORAMA = "ns.google.com/photos/1.0/panorama/"
_PANORAMA_LENGTHS = (
    ("CroppedAreaImageWidthPixels", "FullPanoWidthPixels", "CroppedAreaLeftPixels"),
    ("CroppedAreaImageHeightPixels", "FullPanoHeightPixels", "CroppedAreaTopPixels"),
)
_MALFORMED = (KeyError, ValueError, ArithmeticError)

Pair = tuple[float, float]


@dataclass(frozen=True)
class Reshaping:
    """How the stored pixels, of the size `before`, become an upright result of the size `after`."""

    orientation: int
    before: Size
    after: Size

    @property
    def swaps_axes(self) -> bool:
        return self.orientation in TRANSPOSED

    def extent(self, width: float, height: float) -> Pair:
        return (height, width) if self.swaps_axes else (width, height)

    def point(self, x: float, y: float) -> Pair:
        """In shares of the width and the height."""
        x, y = self.extent(x, y)
        return (
            1 - x if self.orientation in MIRRORED else x,
            1 - y if self.orientation in FLIPPED else y,
        )

    def box(self, left: float, top: float, width: float, height: float) -> tuple[float, ...]:
        (x, y), extent = self.point(left + width / 2, top + height / 2), self.extent(width, height)
        return x - extent[0] / 2, y - extent[1] / 2, *extent


class _Fields:
    """A structure's simple fields in one namespace, be they attributes or elements."""

    def __init__(self, element: Element, namespace: str) -> None:
        children = (child for child in element.childNodes if isinstance(child, Element))
        nodes: list[Attr | Element] = [*element.attributes.values(), *children]
        self._nodes = {n.localName: n for n in nodes if (n.namespaceURI or "").endswith(namespace)}

    def __contains__(self, name: str) -> bool:
        return name in self._nodes

    def text(self, name: str) -> str:
        node = self._nodes.get(name)
        holder = node.firstChild if isinstance(node, Element) else node
        return (holder.nodeValue or "").strip() if holder else ""

    def numbers(self, *names: str) -> list[float]:
        return [float(self.text(name)) for name in names]

    def write(self, **values: float | str) -> None:
        for name, value in values.items():
            text = value if isinstance(value, str) else f"{value:.6f}".rstrip("0").rstrip(".")
            if isinstance(node := self._nodes[name], Attr):
                node.value = text
            elif node.firstChild:
                node.firstChild.nodeValue = text


def move_regions(document: Document, reshaping: Reshaping) -> None:
    """Change every region of the packet in place. One that is malformed is left as it is."""
    for element in document.getElementsByTagName("*"):
        with suppress(*_MALFORMED):
            if element.localName == "Regions":
                _move_areas(element, reshaping)
            elif element.localName == "RegionBoundary":
                _move_boundary(element, reshaping)
            _move_rectangle(_Fields(element, _MICROSOFT), reshaping)
            _scale_panorama(_Fields(element, _PANORAMA), reshaping)


def _move_rectangle(fields: _Fields, reshaping: Reshaping) -> None:
    """Microsoft's rectangle is one text of four shares."""
    if "Rectangle" in fields:
        left, top, width, height = map(float, fields.text("Rectangle").split(","))
        box = reshaping.box(left, top, width, height)
        fields.write(Rectangle=", ".join(f"{number:.6f}" for number in box))


def _structures(root: Element, namespace: str, field: str) -> list[_Fields]:
    """The structures at or below `root` that have this field."""
    every = (_Fields(element, namespace) for element in (root, *root.getElementsByTagName("*")))
    return [fields for fields in every if field in fields]


def _move_areas(regions: Element, reshaping: Reshaping) -> None:
    """MWG's and ACDSee's areas are each a centre, with an extent or a diameter."""
    for dimensions in _structures(regions, _DIMENSIONS, "w"):
        with suppress(*_MALFORMED):
            width, height = dimensions.numbers("w", "h")
            is_transposed = (height - width) * (reshaping.before[0] - reshaping.before[1]) < 0
            if reshaping.swaps_axes and is_transposed:  # its writer measured the upright picture
                reshaping = replace(reshaping, orientation=UPRIGHT, before=reshaping.before[::-1])
        dimensions.write(w=reshaping.after[1], h=reshaping.after[0])
    for area in _structures(regions, _AREA, "x"):
        height, width = reshaping.before if area.text("unit") == "pixel" else (1, 1)
        x, y = area.numbers("x", "y")
        x, y = reshaping.point(x / width, y / height)
        area.write(x=x, y=y)
        if "w" in area:
            w, h = area.numbers("w", "h")
            w, h = reshaping.extent(w / width, h / height)
            area.write(w=w, h=h)
        if "d" in area:
            area.write(d=area.numbers("d")[0] / min(height, width))
        if "unit" in area:
            area.write(unit="normalized")


def _move_boundary(boundary: Element, reshaping: Reshaping) -> None:
    """IPTC's boundary is a rectangle, a circle or a polygon, in shares or in pixels."""
    in_pixels = any(f.text("rbUnit") == "pixel" for f in _structures(boundary, _IPTC, "rbUnit"))
    height, width = reshaping.before if in_pixels else (1, 1)

    def write(shape: _Fields, **shares: float) -> None:
        for name, share in shares.items():
            side = reshaping.after[0 if name in {"rbY", "rbH"} else 1]
            shape.write(**{name: round(share * side) if in_pixels else share})

    for shape in _structures(boundary, _IPTC, "rbX"):
        x, y = shape.numbers("rbX", "rbY")
        if "rbW" in shape:
            w, h = shape.numbers("rbW", "rbH")
            x, y, w, h = reshaping.box(x / width, y / height, w / width, h / height)
            write(shape, rbW=w, rbH=h)
        else:
            x, y = reshaping.point(x / width, y / height)
        write(shape, rbX=x, rbY=y)
        if "rbRx" in shape:  # a radius is measured against the width
            stretch = reshaping.before[1] / reshaping.before[0] if reshaping.swaps_axes else 1
            write(shape, rbRx=shape.numbers("rbRx")[0] / width * stretch)


def _scale_panorama(fields: _Fields, reshaping: Reshaping) -> None:
    """Viewers of photo spheres check these lengths against the picture's."""
    for names, side in zip(_PANORAMA_LENGTHS, reshaping.after[::-1], strict=True):
        if names[0] in fields:
            factor = side / fields.numbers(names[0])[0]
            for name in filter(fields.__contains__, names):
                fields.write(**{name: math.floor(fields.numbers(name)[0] * factor + 0.5)})
