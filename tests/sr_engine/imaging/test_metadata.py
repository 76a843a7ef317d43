"""Captions, credits and density are kept, and what a result would make false is mended or dropped."""

import io
import struct
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import IptcImagePlugin
from PIL.PngImagePlugin import PngInfo

from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode
from sr_engine.imaging.exif import exif_block
from sr_engine.methods.bicubic import bicubic
from tests.photos import encoded

FORMATS = ["png", "jpeg", "webp", "tiff"]
PIXELS = np.zeros((40, 60, 3), np.uint8)
PIXELS[4:12, 6:24] = 255  # a face, whose centre is at (0.25, 0.2)
CAPTION, AUTHOR, RIGHTS = "A cup & a <saucer>", "Åsa’s Studio", "CC BY 4.0"  # noqa: RUF001
NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
    "area": "http://ns.adobe.com/xmp/sType/Area#",
    "dim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "acd": "http://ns.acdsee.com/regions/",
    "acdArea": "http://ns.acdsee.com/sType/Area#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "iptc": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "Camera": "http://ns.google.com/photos/1.0/camera/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
}


def packet(body, attributes=""):
    declared = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
    description = f"<rdf:Description {attributes}>{body}</rdf:Description>"
    rdf = f"<rdf:RDF {declared}>{description}</rdf:RDF>"
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{rdf}</x:xmpmeta>'.encode()


def enlarged(data, kind="png", strip=False):
    image = decode(data)
    large = bicubic(image, (2 * image.size[0], 2 * image.size[1]))
    return encode(large.marked_as_result(strip=strip), kind)


def opened(data):
    return PIL.Image.open(io.BytesIO(data))


def said(data, name):
    """Each value of a property in a file's XMP."""
    prefix, local = name.split(":")
    root, key = ElementTree.fromstring(opened(data).info["xmp"]), f"{{{NAMESPACES[prefix]}}}{local}"
    texts = [e.get(key) for e in root.iter()] + [t for e in root.iter(key) for t in e.itertext()]
    return list(filter(None, texts))


def with_exif(tags, kind="JPEG", **options):
    exif = PIL.Image.Exif()
    exif.update(tags)
    return encoded(PIXELS, kind, exif=exif, **options)


def iim(encoding):
    sets = [(120, CAPTION), (25, "cup"), (25, "saucer"), (80, AUTHOR), (116, RIGHTS)]
    raw = [(number, text.encode(encoding)) for number, text in sets]
    return b"".join(struct.pack(">BBBH", 28, 2, number, len(text)) + text for number, text in raw)


def resources(block):
    return b"8BIM\4\4\0\0" + len(block).to_bytes(4) + block + bytes(len(block) % 2)


def jpeg_with(block, **options):
    body = b"Photoshop 3.0\0" + resources(block)
    return encoded(
        PIXELS, "JPEG", extra=b"\xff\xed" + (len(body) + 2).to_bytes(2) + body, **options
    )


def png_with(**texts):
    chunks = PngInfo()
    for keyword, text in texts.items():
        chunks.add_text(keyword, text, zip=True)
    return encoded(PIXELS, "PNG", pnginfo=chunks)


def tiff_with(*tag):
    tifffile.imwrite(file := io.BytesIO(), PIXELS, extratags=[(*tag, True)])
    return file.getvalue()


UTF8 = iim("utf-8")
CAPTIONED = {
    "JPEG": jpeg_with(UTF8),
    "JPEG in Windows' Latin": jpeg_with(iim("cp1252")),
    "TIFF": tiff_with(33723, "I", len(UTF8) // 4 + 1, UTF8 + bytes(4 - len(UTF8) % 4)),
    "Photoshop's TIFF": tiff_with(34377, "B", None, resources(UTF8)),
    "PNG": png_with(Description=CAPTION, Keywords="cup, saucer", Author=AUTHOR, Copyright=RIGHTS),
    "ImageMagick's PNG": png_with(
        **{"Raw profile type iptc": f"\niptc\n {len(UTF8)}\n{UTF8.hex()}"}
    ),
}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("source", CAPTIONED)
def test_captions_credit_a_photo_and_reach_every_format(source, kind):
    assert decode(CAPTIONED[source]).metadata.author_and_rights() == (AUTHOR, RIGHTS)
    result = enlarged(CAPTIONED[source], kind)
    found = [said(result, f"dc:{name}") for name in ("description", "subject", "creator", "rights")]
    assert found == [[CAPTION], ["cup", "saucer"], [AUTHOR], [RIGHTS]]
    stripped = enlarged(CAPTIONED[source], kind, strip=True)
    assert b"saucer" not in stripped and decode(stripped).metadata.author_and_rights() == ("", "")


def test_captions_also_stay_where_they_were_if_the_format_has_that_place():
    for kind in ("jpeg", "tiff"):
        iptc = IptcImagePlugin.getiptcinfo(opened(enlarged(CAPTIONED["JPEG"], kind)))
        assert iptc[2, 25] == [b"cup", b"saucer"]
    text = opened(enlarged(png_with(Author=AUTHOR, Recipe="mine", **{"Thumb::Size": "9"}))).text
    assert (text["Author"], text["Recipe"], "Thumb::Size" in text) == (AUTHOR, "mine", False)
    commented = encoded(PIXELS, "JPEG", comment="Hello")
    assert opened(enlarged(commented, "jpeg")).info["comment"] == b"Hello"


def test_xmp_outranks_iptc():
    data = jpeg_with(
        UTF8, xmp=packet("<dc:creator><rdf:Seq><rdf:li>Bo</rdf:li></rdf:Seq></dc:creator>")
    )
    assert decode(data).metadata.author_and_rights() == ("Bo", RIGHTS)
    assert said(enlarged(data), "dc:creator") == ["Bo"]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "data",
    [
        *(encoded(PIXELS, kind, dpi=(300, 150)) for kind in ("JPEG", "PNG", "TIFF", "BMP")),
        with_exif({282: 300 / 2.54, 283: 150 / 2.54, 296: 3}, "WEBP"),
        with_exif({282: 150, 283: 300, 296: 2, 274: 6}),
    ],
    ids=["JFIF", "pHYs", "TIFF", "BMP", "EXIF in centimetres", "turned"],
)
def test_density_is_kept_in_the_formats_own_place(data, kind):
    file = opened(enlarged(data, kind, strip=True))
    density = (file.getexif()[282], file.getexif()[283]) if kind == "webp" else file.info["dpi"]
    assert list(map(float, density)) == pytest.approx([300, 150], abs=0.02)


def test_no_density_is_made_up():
    assert "dpi" not in opened(enlarged(with_exif({271: "Acme"}))).info


def centre_and_extent(data, prefix):
    x, y, w, h = (float(*said(data, f"{prefix}:{name}")) for name in "xywh")
    return x - w / 2, y - h / 2, w, h


def iptc_box(data, scale=(1, 1)):
    return np.array([float(*said(data, f"iptc:rb{n}")) for n in "XYWH"]) / np.tile(scale, 2)


def iptc_polygon(data):
    x, y = (np.array(said(data, f"iptc:rb{name}"), float) for name in "XY")
    return x.min(), y.min(), np.ptp(x), np.ptp(y)


REGIONS = {
    "MWG": (
        '<mwg:Regions rdf:parseType="Resource"><mwg:AppliedToDimensions dim:w="60" dim:h="40"/>'
        '<mwg:Area area:x="0.25" area:y="0.2" area:w="0.3" area:h="0.2"/></mwg:Regions>',
        lambda data: centre_and_extent(data, "area"),
    ),
    "MWG in elements and pixels": (
        '<mwg:Regions rdf:parseType="Resource"><mwg:Area rdf:parseType="Resource"><area:x>15</area:x>'
        "<area:y>8</area:y><area:w>18</area:w><area:h>8</area:h><area:unit>pixel</area:unit>"
        "</mwg:Area></mwg:Regions>",
        lambda data: centre_and_extent(data, "area"),
    ),
    "ACDSee": (
        '<acd:Regions><acd:DLYArea acdArea:x=".25" acdArea:y=".2" acdArea:w=".3" acdArea:h=".2"/>'
        "</acd:Regions>",
        lambda data: centre_and_extent(data, "acdArea"),
    ),
    "Microsoft": (
        '<rdf:li MPReg:Rectangle="0.1, 0.1, 0.3, 0.2"/>',
        lambda data: list(map(float, said(data, "MPReg:Rectangle")[0].split(","))),
    ),
    "IPTC": (
        '<iptc:RegionBoundary iptc:rbUnit="relative" iptc:rbX=".1" iptc:rbY=".1" iptc:rbW=".3" '
        'iptc:rbH=".2"/>',
        iptc_box,
    ),
    "IPTC in pixels": (
        '<iptc:RegionBoundary><rdf:Description iptc:rbUnit="pixel" iptc:rbX="6" iptc:rbY="4" '
        'iptc:rbW="18" iptc:rbH="8"/></iptc:RegionBoundary>',
        lambda data: iptc_box(data, opened(data).size),
    ),
    "IPTC polygon": (
        '<iptc:RegionBoundary iptc:rbUnit="relative"><iptc:rbVertices><rdf:Seq>'
        '<rdf:li iptc:rbX=".1" iptc:rbY=".1"/><rdf:li iptc:rbX=".4" iptc:rbY=".3"/>'
        "</rdf:Seq></iptc:rbVertices></iptc:RegionBoundary>",
        iptc_polygon,
    ),
}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("schema", REGIONS)
def test_a_region_stays_on_its_subject(schema, orientation):
    body, read_box = REGIONS[schema]
    result = enlarged(with_exif({274: orientation}, xmp=packet(body), quality=100))
    file = opened(result)
    left, top, right, bottom = file.convert("L").point(lambda v: 255 * (v > 128)).getbbox()
    face = np.array([left, top, right - left, bottom - top]) / np.tile(file.size, 2)
    np.testing.assert_allclose(read_box(result), face, atol=0.001)
    if schema == "MWG":
        assert (int(*said(result, "dim:w")), int(*said(result, "dim:h"))) == file.size


def test_a_region_that_was_measured_upright_is_not_turned():
    body = REGIONS["MWG"][0].replace('w="60" dim:h="40"', 'w="40" dim:h="60"')
    assert said(enlarged(with_exif({274: 6}, xmp=packet(body))), "area:x") == ["0.25"]


def test_a_photo_spheres_lengths_grow_with_it():
    lengths = 'GPano:CroppedAreaImageWidthPixels="60" GPano:FullPanoWidthPixels="100"'
    result = enlarged(encoded(PIXELS, "JPEG", xmp=packet("", lengths)))
    assert said(result, "GPano:FullPanoWidthPixels") == ["200"]


@pytest.mark.parametrize("kind", FORMATS)
def test_what_stayed_behind_is_no_longer_declared(kind):
    xmp = packet(
        "<Container:Directory><rdf:Seq><rdf:li>GainMap</rdf:li></rdf:Seq></Container:Directory>"
        "<HDRGainMap:HDRGainMapVersion>65536</HDRGainMap:HDRGainMapVersion>",
        'Camera:MotionPhoto="1" Camera:MicroVideoOffset="9" Camera:BurstID="7" hdrgm:Version="1.0" '
        'xmpNote:HasExtendedXMP="AB"',
    )
    camera = {0x927C: b"\1\0 offsets", 0x9214: (15, 8), 0x8827: 200}
    result = enlarged(with_exif({0x8769: camera}, xmp=xmp), kind)
    for word in (b"MotionPhoto", b"MicroVideo", b"GainMap", b"hdrgm", b"Container", b"Extended"):
        assert word not in result
    assert said(result, "Camera:BurstID") == ["7"]
    assert opened(result).getexif().get_ifd(0x8769) == {0x8827: 200}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(("order", "codec"), [("<", "utf-16-le"), (">", "utf-16-be")])
def test_a_comment_in_utf_16_keeps_its_type_and_its_byte_order(kind, order, codec):
    exif, comment = PIL.Image.Exif(), b"UNICODE\0" + AUTHOR.encode(codec)
    exif.endian, exif[0x8769] = order, {0x9286: comment}
    result = enlarged(encoded(PIXELS, "JPEG", exif=exif.tobytes(), dpi=(300, 300)), kind)
    read = opened(result).getexif()
    assert (read.endian, read.get_ifd(0x8769)[0x9286]) == (order, comment)
    assert struct.pack(f"{order}HHI", 0x9286, 7, len(comment)) in result  # 7 is UNDEFINED


def test_a_big_endian_tiff_keeps_every_16_bit_sample():
    samples, file = np.random.default_rng(0).integers(0, 65536, (9, 7, 3), np.uint16), io.BytesIO()
    tifffile.imwrite(file, samples, byteorder=">", software="An editor")
    result = encode(decode(file.getvalue()), "tiff")
    assert result.startswith(b"MM")
    np.testing.assert_array_equal(tifffile.imread(io.BytesIO(result)), samples)


def test_a_malformed_tag_is_left_out_alone():
    camera = {0x8827: 200, 0x829A: "not a fraction"}
    exif = PIL.Image.Exif()
    exif.load(exif_block({271: "Acme", 282: "not a fraction", 0x8769: camera}, "<"))
    assert exif[271] == "Acme" and 282 not in exif and exif.get_ifd(0x8769)[0x8827] == 200
