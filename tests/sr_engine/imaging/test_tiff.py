"""TIFF as scanners and editors lay it out."""

import contextlib
import io
import logging

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from sr_engine.errors import ImageError
from sr_engine.imaging.decode import decode
from tests.photos import encoded, photo, shrink

RGB = shrink(photo("coffee.png"), 10)
GREY = RGB[..., 1]


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def packed_tiff(samples, bits, **options):
    """Below 16 bits, a row is a stream of bits with the highest first, in either byte order."""
    if bits == 16:
        return tiff(samples, **options)
    stream = (samples[..., None] >> np.arange(bits)[::-1] & 1).reshape(len(samples), -1)
    file = io.BytesIO(tiff(np.zeros_like(samples, np.uint16), **options))
    with tifffile.TiffFile(file) as opened:
        page, rows = opened.pages.first, np.packbits(stream, axis=1)
        page.tags["BitsPerSample"].overwrite((bits,) * page.samplesperpixel)
        page.tags["StripByteCounts"].overwrite(rows.size)
        file.seek(page.dataoffsets[0])
        file.write(rows.tobytes())
    return file.getvalue()


def in_bits(samples, bits):
    return np.rint(samples / 255 * (2**bits - 1)).astype(np.uint8 if bits <= 8 else np.uint16)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("planes", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {"rowsperstrip": 7},
        {"tile": (16, 32)},
        {"bigtiff": True, "compression": "packbits"},
        {"compression": "lzw", "predictor": True},
        {"compression": "zlib", "tile": (16, 16), "predictor": True},
        {"compression": "zstd"},
    ],
    ids=str,
)
def test_every_layout_gives_the_same_samples(layout, planes, bits, byteorder):
    samples = in_bits(RGB, bits)
    stored = np.moveaxis(samples, 2, 0) if planes else samples
    layout = layout | {"planarconfig": "separate" if planes else "contig", "byteorder": byteorder}
    image = decode(tiff(stored, photometric="rgb", **layout))
    np.testing.assert_array_equal(image.colour, samples, strict=True)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("bits", [2, 4, 8, 10, 12, 14, 16])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
def test_every_depth_fills_the_range(photometric, bits, byteorder):
    shown = RGB if photometric == "rgb" else GREY
    stored = in_bits(255 - shown if photometric == "miniswhite" else shown, bits)
    image = decode(packed_tiff(stored, bits, photometric=photometric, byteorder=byteorder))
    assert image.bit_depth == (8 if bits <= 8 else 16)
    levels = image.colour / (1 if bits <= 8 else 257)
    np.testing.assert_allclose(levels, shown, atol=128 / (2**bits - 1) + 0.01)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("1", "group4"), ("1", "group3"), ("1", "raw"), ("P", "tiff_lzw"), ("LA", "raw")),
        *(("CMYK", "raw"), ("CMYK", "jpeg"), ("LAB", "raw"), ("RGB", "jpeg"), ("L", "jpeg")),
        *(("YCbCr", "jpeg"), ("YCbCr", "tiff_lzw")),
    ],
)
def test_other_colour_models_look_as_libtiff_shows_them(mode, compression):
    data = encoded(PIL.Image.fromarray(RGB).convert(mode), "TIFF", compression=compression)
    expected = PIL.Image.open(io.BytesIO(data)).convert("RGB")
    np.testing.assert_allclose(decode(data).rgb(), expected, atol=2)


def test_a_white_is_zero_fax_and_deep_inks():
    np.testing.assert_array_equal(
        decode(tiff(GREY > 99, photometric="miniswhite")).colour, 255 * (GREY <= 99)
    )
    inks = in_bits(np.dstack([255 - RGB, 0 * GREY]), 16)
    np.testing.assert_array_equal(decode(tiff(inks, photometric="separated")).colour, RGB)


@pytest.mark.parametrize("extra", ["unassalpha", "assocalpha", "unspecified"])
def test_a_fourth_sample_is_alpha_only_if_it_says_so(extra):
    colour = in_bits(RGB / (2 if extra == "assocalpha" else 1), 16)
    stored = np.dstack([colour, np.full(GREY.shape, 32768, np.uint16)])
    image = decode(tiff(stored, photometric="rgb", extrasamples=[extra]))
    np.testing.assert_array_equal(image.rgb(), RGB)
    assert image.alpha is None if extra == "unspecified" else (image.alpha == 32768).all()


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8"])
def test_floats_from_0_to_1_are_read_as_16_bits(dtype):
    stored = np.dstack([RGB / 255, np.full(GREY.shape, 0.5)])
    stored[0, 0, :3] = 1.7, -0.05, np.nan
    options = {"compression": "zlib", "predictor": True, "extrasamples": ["unassalpha"]}
    image = decode(tiff(stored.astype(dtype), photometric="rgb", **options))
    np.testing.assert_array_equal(image.rgb()[1:], RGB[1:])
    assert image.colour[0, 0].tolist() == [65535, 0, 0] and (image.alpha == 32768).all()


def test_a_preview_is_neither_the_photo_nor_a_page():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for samples, kind in ((RGB[::4, ::4], 1), (RGB, 0), (RGB[::2, ::2], 1)):
            writer.write(samples, subfiletype=kind)
        writer.write(RGB[::8, ::8])
    # The last loses its width, like the directory of an EXIF thumbnail.
    before, _, after = file.getvalue().rpartition(b"\0\1\4\0\1\0\0\0")
    image = decode(before + b"\1\2\4\0\1\0\0\0" + after)
    assert (image.size, image.frames) == (GREY.shape, 1)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (tiff(RGB, extratags=[(50706, "B", 4, (1, 4, 0, 0), True)]), "camera raw"),
        (tiff(GREY.astype(np.float32)), "between 0 and 1"),
        (tiff(GREY.astype(np.int16)), "no fixed range"),
        (tiff(RGB, rowsperstrip=4)[:3000], "damaged"),
        (tiff(RGB, compression="lzw")[:-900], "damaged"),
        (tiff(RGB, compression="lzw", tile=(64, 64))[:-900], "damaged"),
        (tiff(RGB, compression="packbits")[:-900], "damaged"),
    ],
    ids=["raw", "floats up to 255", "signed", "strips missing", "strip cut", "tile cut", "run cut"],
)
def test_what_cannot_be_shown_rightly_is_refused(data, reason):
    with pytest.raises(ImageError, match=reason):
        decode(data)


@pytest.fixture
def without_logging():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


CODECS = pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "jpeg"])
LAYOUTS = pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 16}, {"tile": (32, 32)}])


@CODECS
@LAYOUTS
def test_a_cut_in_the_last_piece_is_refused(compression, layout, without_logging):
    with pytest.raises(ImageError, match="damaged"):
        decode(tiff(RGB, compression=compression, **layout)[:-40])


def with_tag(data, name, change):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        tag = opened.pages.first.tags[name]
        tag.overwrite(change(tag.value))
    return file.getvalue()


@CODECS
def test_a_strip_that_lies_nowhere_is_refused(compression):
    data = tiff(RGB, compression=compression, rowsperstrip=16)
    with pytest.raises(ImageError, match="damaged"):
        decode(with_tag(data, "StripOffsets", lambda starts: (0, *starts[1:])))


def test_an_empty_strip_past_the_end_is_refused(without_logging):
    data = tiff(RGB, compression="lzw", rowsperstrip=16)
    data = with_tag(data, "StripByteCounts", lambda lengths: (0, *lengths[1:]))
    with pytest.raises(ImageError, match="damaged"):
        decode(with_tag(data, "StripOffsets", lambda starts: (10**6, *starts[1:])))


def test_a_strip_that_holds_too_few_pixels_is_refused():
    data = with_tag(tiff(RGB, compression="lzw"), "StripByteCounts", lambda n: n[0] - 900)
    with pytest.raises(ImageError, match="pixels are missing"):
        decode(data)


def test_plain_pixels_are_read_whatever_length_is_stated():
    data = with_tag(tiff(RGB), "StripByteCounts", lambda n: 2 * n[0])
    np.testing.assert_array_equal(decode(data).rgb(), RGB)


def test_a_palette_picture_without_its_palette_is_refused():
    data = with_tag(tiff(GREY), "PhotometricInterpretation", lambda _: 3)
    with pytest.raises(ImageError, match="damaged"):
        decode(data)


def test_pages_that_are_cut_off_give_a_warning():
    first, *others = [PIL.Image.fromarray(RGB)] * 3
    first.save(file := io.BytesIO(), "TIFF", append_images=others, compression="tiff_lzw")
    assert not decode(whole := file.getvalue()).warnings
    assert "pages may be missing" in decode(whole[: len(whole) // 2]).warnings[0]


@pytest.mark.filterwarnings("ignore")
@given(changes=st.dictionaries(st.integers(4, 300), st.integers(0, 255), min_size=1, max_size=4))
def test_damage_to_tiles_gives_pixels_or_an_image_error(changes):
    data = bytearray(tiff(in_bits(RGB, 16), tile=(32, 32), compression="lzw"))
    for place, value in changes.items():
        data[place] = value
    with contextlib.suppress(ImageError):
        image = decode(bytes(data), max_pixels=10**6)
        assert image.rgb().shape == (*image.size, 3)
