import contextlib
import io
import pickle
import struct
import weakref
import zlib
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import PIL.Image
import png
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo

from sr_engine.errors import ImageError
from sr_engine.imaging.artefacts import shows_jpeg_blocks
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode, losses
from sr_engine.imaging.image import Image
from sr_engine.methods.bicubic import bicubic
from tests.photos import BUNDLED, encoded, photo, shrink

SMALL = shrink(photo("coffee.png"), 10)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
DEEP = np.random.default_rng(0).integers(0, 65536, (6, 9, 4), np.uint16)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_orientation_is_applied_once(kind, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    data = encoded(SMALL, kind, exif=exif)
    expected = ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data)))
    result = decode(encode(decode(data)))
    np.testing.assert_array_equal(result.colour, expected)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_turn_as_shallow_ones_do(orientation):
    def through_tiff(samples):
        file = io.BytesIO()
        tifffile.imwrite(file, samples, extratags=[(274, "H", 1, orientation, True)])
        return decode(file.getvalue()).colour

    deep = SMALL.astype(np.uint16) * 257
    np.testing.assert_array_equal(through_tiff(deep), through_tiff(SMALL).astype(np.uint16) * 257)


@pytest.mark.parametrize("has_alpha", [False, True])
@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_png_and_tiff_keep_every_sample(kind, dtype, is_grey, has_alpha):
    samples = DEEP.astype(dtype)
    image = Image(
        samples[..., 0] if is_grey else samples[..., :3],
        samples[..., 3] if has_alpha else None,
        profile=None if is_grey else SRGB,
    )
    data = encode(image, kind)
    if kind == "tiff":
        expected = image.colour if image.alpha is None else np.dstack([image.colour, image.alpha])
        np.testing.assert_array_equal(tifffile.imread(io.BytesIO(data)), expected, strict=True)
    again = decode(data)
    np.testing.assert_array_equal(again.colour, image.colour, strict=True)
    np.testing.assert_array_equal(again.alpha, image.alpha)
    assert again.profile == image.profile


def test_deep_colour_is_read_in_rgb_order():
    data = cv2.imencode(".png", DEEP[..., 2::-1])[1].tobytes()
    np.testing.assert_array_equal(decode(data).colour, DEEP[..., :3])


def test_a_profile_changes_the_srgb_view_but_not_the_samples():
    data = (BUNDLED / "rocket.jpg").read_bytes()  # Adobe RGB
    file = PIL.Image.open(io.BytesIO(data))
    expected = ImageCms.profileToProfile(
        file, io.BytesIO(file.info["icc_profile"]), io.BytesIO(SRGB)
    )
    image = decode(data)
    np.testing.assert_array_equal(image.colour, file)
    np.testing.assert_allclose(image.rgb(), expected, atol=1)
    assert np.abs(image.rgb().astype(int) - image.colour).max() > 5


def test_hidden_colour_leaves_no_fringe():
    samples = np.full((20, 20, 4), (0, 255, 0, 0), np.uint8)
    samples[5:15, 5:15] = (200, 30, 30, 255)
    large = bicubic(decode(encoded(samples, "PNG")), (80, 80))
    assert large.alpha[0, 0] == 0 and large.alpha[40, 40] == 255
    assert (large.colour[large.alpha > 0] == (200, 30, 30)).all()


@pytest.mark.parametrize(
    ("kind", "options", "lossy"),
    [
        ("JPEG", {}, True),
        ("WEBP", {}, True),
        ("WEBP", {"lossless": True}, False),
        ("PNG", {}, False),
    ],
)
def test_lossy_files_are_known(kind, options, lossy):
    assert decode(encoded(SMALL, kind, **options)).lossy == lossy


def test_a_jpeg_that_lacks_only_its_end_marker_is_whole():
    data = encoded(SMALL, "JPEG")
    np.testing.assert_array_equal(decode(data[:-2]).colour, decode(data).colour)


def png_claiming(width, height):
    data = encoded(SMALL, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (encoded(SMALL, "JPEG")[:900], "truncated"),
        (png_claiming(13_000, 13_000), "megapixels"),
        (png_claiming(90_000, 90_000), "megapixels"),
    ],
    ids=["empty", "text", "cut", "large", "bomb"],
)
def test_bad_files_name_their_fault(data, reason):
    with pytest.raises(ImageError, match=reason):
        decode(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP"])
@given(changes=st.dictionaries(st.integers(0, 200), st.integers(0, 255), min_size=1, max_size=4))
def test_damage_gives_pixels_or_an_image_error(kind, changes):
    data = bytearray(encoded(SMALL, kind))
    for place, value in changes.items():
        data[place] = value
    with contextlib.suppress(ImageError):
        image = decode(bytes(data))
        assert image.rgb().shape == (*image.size, 3)


@pytest.mark.parametrize("name", ["coffee.png", "astronaut.png", "grass.png"])
def test_a_jpeg_saved_again_as_png_is_noticed(name):
    small = shrink(photo(name), 4)
    assert not shows_jpeg_blocks(luma(small))
    assert shows_jpeg_blocks(luma(decode(encoded(small, "JPEG", quality=80)).colour))


XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6" tiff:Make="Acme"/>'
    b"</rdf:RDF></x:xmpmeta>"
)


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "tiff"])
@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("strip", [False, True])
def test_metadata_is_kept_or_stripped(kind, depth, strip):
    exif = PIL.Image.Exif()
    exif.update(
        {
            274: 6,
            315: "Åsa".encode(),
            0x8769: {42032: "José".encode(), 36867: "2001:02:03 04:05:06"},
            0x8825: {1: "N"},
        }
    )
    image = decode(encoded(SMALL, "JPEG", exif=exif, xmp=XMP, icc_profile=SRGB))
    if depth == 16:
        image = replace(image, colour=image.colour.astype(np.uint16) * 257)
    data = encode(image.marked_as_result(strip=strip), kind)
    file, again = PIL.Image.open(io.BytesIO(data)), decode(data)
    assert file.size == ImageOps.exif_transpose(file).size == (40, 60)
    assert file.info["icc_profile"] == SRGB and again.metadata.is_result
    assert np.abs(again.levels() - image.levels()).mean() < 4
    tags = PIL.Image.open(io.BytesIO(data)).getexif()
    kept = [b"Acme" in again.metadata.xmp, again.metadata.author_and_rights()[0] == "Åsa"]
    kept += [
        tags.get_ifd(0x8769).get(36867) == "2001:02:03 04:05:06",
        tags.get_ifd(0x8825) == {1: "N"},
    ]
    assert strip or "José".encode() in data
    assert kept == [not strip] * 4
    ElementTree.fromstring(again.metadata.xmp)


def test_what_a_format_cannot_hold_is_said():
    image = Image(DEEP[..., :3], np.zeros((6, 9), np.uint16))
    assert [len(losses(image, kind)) for kind in ("png", "tiff", "webp", "jpeg")] == [0, 0, 1, 2]
    assert losses(image, "jpg") == losses(image, "jpeg")
    assert decode(encode(image, "jpeg")).colour.min() > 250


def test_a_tiff_of_many_strips():
    pixels = photo("motorcycle_left.png")
    np.testing.assert_array_equal(
        tifffile.imread(io.BytesIO(encode(Image(pixels), "tiff"))), pixels
    )


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_transparent_grey_level(bits):
    file = io.BytesIO()
    png.Writer(2, 1, greyscale=True, bitdepth=bits, transparent=2).write(file, [[1, 2]])
    assert decode(file.getvalue()).alpha.tolist() == [[255, 0]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_malformed_exif_does_not_spoil_a_photo(kind):
    assert decode(encoded(SMALL, kind, exif=b"Exif\0\0garbagegarbage")).size == (40, 60)


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_reduced_photo_knows_its_exact_size(orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    image = decode(encoded(photo("coffee.png")[:333, :599], "JPEG", exif=exif), long_side=100)
    assert max(image.size) < 200
    assert image.full_size == ((333, 599) if orientation == 1 else (599, 333))


@pytest.mark.parametrize(
    ("aperture", "shown"),
    [((30, 20, -5, 4), np.s_[14:34, 10:40]), ((30, 20, 50, 0), np.s_[:]), ((0, 0, 0, 0), np.s_[:])],
    ids=["inside", "outside", "empty"],
)
def test_an_avif_is_cropped_to_its_clean_aperture(aperture, shown):
    room = bytes(range(28))  # Pillow writes no crop, so a profile keeps a place of its length
    whole = encoded(SMALL, "AVIF", icc_profile=room)
    crop = b"".join(struct.pack(">iI", number, 1) for number in aperture)
    data = bytearray(whole.replace(b"colrprof" + room, b"clap" + crop))
    count = data.index(b"ipma") + 14
    for place in range(count + 1, count + 1 + data[count]):
        data[place] |= 0x80  # a crop must be marked as essential
    image = decode(bytes(data))
    np.testing.assert_array_equal(image.colour, np.array(PIL.Image.open(io.BytesIO(whole)))[shown])
    assert image.full_size == image.size


def test_a_16_bit_png_is_read_without_its_last_chunk():
    data = cv2.imencode(".png", DEEP[..., 2::-1])[1].tobytes()
    np.testing.assert_array_equal(decode(data[:-12]).colour, DEEP[..., :3])


def test_conversions_are_shared_until_the_pixels_change():
    image = Image(DEEP[..., :3])
    levels, rgb = image.levels(), image.rgb()
    flagged = replace(image, lossy=True)
    assert flagged.levels() is levels and flagged.rgb() is rgb
    np.testing.assert_allclose(
        replace(image, colour=~image.colour).levels(), 255 - levels, atol=1e-3
    )
    assert (image.with_opacity(np.eye(6, 9) * 255).levels() != levels).any()
    adobe_rgb = decode((BUNDLED / "rocket.jpg").read_bytes()).profile
    assert (replace(image, profile=adobe_rgb).rgb() != rgb).any()


@pytest.mark.parametrize(
    ("dtype", "expected"), [(np.uint8, [0, 51, 255]), (np.uint16, [0, 13107, 65535])]
)
def test_a_new_opacity_is_clipped_and_takes_the_images_depth(dtype, expected):
    image = Image(np.zeros((1, 3), dtype)).with_opacity(np.float32([[-9, 51, 270]]))
    np.testing.assert_array_equal(image.alpha, np.array([expected], dtype), strict=True)


def test_an_image_does_not_keep_its_levels_alive_and_can_be_pickled():
    image = Image(SMALL)
    levels = weakref.ref(image.levels())
    assert levels() is None
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image)).levels(), SMALL)


@pytest.mark.parametrize("long_side", [None, 12])
@pytest.mark.parametrize(
    ("kind", "options"),
    [("JPEG", {}), ("PNG", {}), ("AVIF", {}), ("TIFF", {}), ("TIFF", {"compression": "group4"})],
    ids=str,
)
def test_a_turned_photo_that_is_square_once_reduced_knows_its_size(kind, options, long_side):
    exif = PIL.Image.Exif()
    exif[274] = 6
    picture = PIL.Image.new("1" if options else "RGB", (98, 97))
    image = decode(encoded(picture, kind, exif=exif, **options), long_side=long_side)
    assert image.full_size == (98, 97)
    assert (image.size[0] == image.size[1]) == bool(long_side)


@pytest.mark.parametrize("mode", ["RGB", "L", "P"])
@pytest.mark.parametrize(
    ("keyword", "length"),
    [("history", 2_000_000), ("xmp", 5), ("icc_profile", 5), ("transparency", 5), ("gamma", 5)],
)
def test_a_pngs_text_does_not_spoil_it(keyword, length, mode):
    text, picture = PngInfo(), PIL.Image.fromarray(SMALL).convert(mode)
    text.add_text(keyword, "x" * length, zip=True)
    image = decode(encoded(picture, "PNG", pnginfo=text))
    np.testing.assert_array_equal(image.rgb(), picture.convert("RGB"))
    assert image.alpha is None
