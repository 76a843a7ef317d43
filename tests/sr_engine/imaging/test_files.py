import contextlib
import io
import struct
import zlib

import cv2
import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageCms, ImageOps

from sr_engine.errors import ImageError
from sr_engine.imaging.artefacts import shows_jpeg_blocks
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from sr_engine.imaging.encode import encode_png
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
    result = decode(encode_png(decode(data)))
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
def test_png_keeps_every_sample(dtype, is_grey, has_alpha):
    samples = DEEP.astype(dtype)
    image = Image(
        samples[..., 0] if is_grey else samples[..., :3],
        samples[..., 3] if has_alpha else None,
        profile=None if is_grey else SRGB,
    )
    again = decode(encode_png(image))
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
