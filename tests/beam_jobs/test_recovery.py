import numpy as np
import PIL.Image
import pytest
from PIL import ImageDraw, ImageOps

from beam_jobs import api
from sr_engine import metrics
from sr_engine.imaging.decode import decode
from tests.copies import (
    DAMAGE,
    EDITS,
    LANCZOS,
    blown_up,
    decibels,
    lettered,
    opened,
    restored,
    shaded,
    web_copy,
)
from tests.photos import encoded

COFFEE = opened("coffee.png")


@pytest.mark.parametrize("kind", [*EDITS, *DAMAGE])
def test_edits_stay_and_damage_goes(kind, tmp_path):
    truth = EDITS.get(kind, EDITS["plain"])(COFFEE)
    enlarged = restored(web_copy(truth, damage=DAMAGE.get(kind, EDITS["plain"])), COFFEE, tmp_path)
    assert enlarged.notes.match.kind == "original"
    assert decibels(enlarged.image.rgb(), truth) > 40


def test_a_gradient_stays(tmp_path):
    truth = shaded(COFFEE)
    assert decibels(restored(web_copy(truth), COFFEE, tmp_path).image.rgb(), truth) > 33


def test_a_straightened_copy(tmp_path):
    truth = COFFEE.rotate(-4, PIL.Image.Resampling.BICUBIC).crop((60, 40, 540, 360))
    enlarged = restored(web_copy(truth), COFFEE, tmp_path)
    assert enlarged.notes.match.turn == pytest.approx(4, abs=0.1)
    assert decibels(enlarged.image.rgb(), truth) > 36


@pytest.mark.parametrize("name", ["astronaut.png", "chelsea.png"])
@pytest.mark.parametrize("scale", [2, 3, 8])
def test_any_scale_and_shape(name, scale, tmp_path):
    original = opened(name)
    enlarged = restored(web_copy(original, scale), original, tmp_path, scale="best")
    assert decibels(enlarged.image.rgb(), original) > 42


def test_a_caption_stays(tmp_path):
    truth = lettered(COFFEE, "Summer fair")
    data, letters = web_copy(truth), (np.array(truth) != COFFEE).any(axis=2)
    result, alone = (
        restored(data, COFFEE, tmp_path).image.rgb(),
        api.enlarge(decode(data)).image.rgb(),
    )
    assert decibels(result, truth, letters) > decibels(alone, truth, letters) - 0.1
    assert decibels(result, truth, np.s_[:290]) > 42


@pytest.mark.parametrize("name", ["coffee.png", "astronaut.png", "motorcycle_left.png"])
def test_the_original_reaches_up_to_a_captions_dark_band(name, tmp_path):
    original = opened(name).crop((0, 0, 512, 400))
    pixels = np.array(original)
    pixels[320:] //= 3
    truth = lettered(PIL.Image.fromarray(pixels), "Summer fair, June 1998", (0.5, 0.9))
    result = restored(web_copy(truth), original, tmp_path).image.rgb()
    assert decibels(result, truth, np.s_[:304]) > 45


@pytest.mark.parametrize("kind", ["sepia", "monochrome"])
def test_another_view_brings_no_colours_into_a_toned_picture(kind, tmp_path):
    truth = EDITS[kind](opened("motorcycle_left.png").crop((0, 0, 740, 500)))
    small = decode(data := web_copy(truth))
    results = restored(data, opened("motorcycle_right.png"), tmp_path), api.enlarge(small)
    helped, alone = (metrics.score(r.image.rgb(), np.array(truth), small) for r in results)
    assert helped.gain > alone.gain + 1.5 and helped.colour > min(alone.colour, 55) - 0.5


def test_an_original_that_is_little_larger_still_counts_and_the_result_says_how_far(tmp_path):
    small = COFFEE.resize((525, 350), LANCZOS)
    best, double = (restored(web_copy(small, 1), COFFEE, tmp_path, scale=s) for s in ("best", 2))
    assert decibels(best.image.rgb(), COFFEE) > 42 and not best.notes.warnings
    assert double.image.size == (700, 1050) and "width of 600" in double.notes.warnings[0]
    assert 0 < double.notes.true_share < 0.3


def test_a_gif_that_is_not_dithered_loses_its_bands(tmp_path):
    data = web_copy(COFFEE, damage=lambda small: small.quantize(128))
    assert decibels(restored(data, COFFEE, tmp_path).image.rgb(), COFFEE) > 40


def test_a_tilted_copy_keeps_its_filled_corners(tmp_path):
    truth = COFFEE.rotate(6, PIL.Image.Resampling.BICUBIC, fillcolor="white")
    enlarged = restored(web_copy(truth), COFFEE, tmp_path)
    assert enlarged.notes.match.kind == "original" and decibels(enlarged.image.rgb(), truth) > 33


def test_a_cut_out_is_the_original_of_its_copy_on_white(tmp_path):
    cut_out, mask = COFFEE.copy(), PIL.Image.new("L", COFFEE.size)
    ImageDraw.Draw(mask).ellipse((70, 10, 490, 395), 255)
    cut_out.putalpha(mask)
    truth = PIL.Image.composite(COFFEE, PIL.Image.new("RGB", COFFEE.size, "white"), mask)
    enlarged = restored(web_copy(truth), cut_out, tmp_path)
    assert enlarged.notes.match.kind == "original" and decibels(enlarged.image.rgb(), truth) > 40


def test_an_original_of_the_same_size_takes_the_compression_away(tmp_path):
    enlarged = restored(encoded(COFFEE, "JPEG", quality=20), COFFEE, tmp_path, scale="best")
    assert decibels(enlarged.image.rgb(), COFFEE) > 40


def test_a_cut_outs_outline_comes_from_its_original_but_not_where_the_copy_was_erased(tmp_path):
    cut_out, mask = COFFEE.copy(), PIL.Image.new("L", COFFEE.size)
    ImageDraw.Draw(mask).ellipse((70, 10, 490, 395), 255)
    cut_out.putalpha(mask)
    erased = cut_out.copy()
    ImageDraw.Draw(erased).rectangle((380, 160, 520, 240), (0, 0, 0, 0))
    alpha = restored(web_copy(erased, kind="PNG"), cut_out, tmp_path).image.alpha
    assert decibels(alpha, np.array(mask), np.s_[:, :300]) > 45
    assert alpha[175:225, 395:505].max() == 0


@pytest.mark.parametrize("colour", ["black", "white"])
def test_a_border_of_one_pixel_stays(colour, tmp_path):
    truth = ImageOps.expand(COFFEE, 4, colour)
    result = restored(web_copy(truth), COFFEE, tmp_path).image.rgb()
    rim = np.pad(np.zeros((404, 604), bool), 2, constant_values=True)
    assert decibels(result, np.array(truth), rim) > 40
    assert decibels(result, np.array(truth), np.s_[16:-16, 16:-16]) > 40


@pytest.mark.parametrize("first", [0, 2])
def test_a_copy_that_was_shrunk_without_a_filter(first, tmp_path):
    data = web_copy(PIL.Image.fromarray(np.array(COFFEE)[first::4, first::4]), 1)
    enlarged = restored(data, COFFEE, tmp_path)
    assert enlarged.notes.match.kind == "original" and decibels(enlarged.image.rgb(), COFFEE) > 40


def test_a_crop_at_half_a_pixel_is_not_moved_onto_a_whole_one(tmp_path):
    truth = COFFEE.resize((400, 400), LANCZOS, (100.5, 0, 500.5, 400))
    assert decibels(restored(web_copy(truth), COFFEE, tmp_path).image.rgb(), truth) > 42


@pytest.mark.parametrize("cells", [(2, 1), (1, 2)])
def test_a_photo_that_was_cropped_to_fit_a_collage_is_an_original(cells, tmp_path):
    cell = (360, 400) if cells[0] > 1 else (600, 280)
    truth = ImageOps.fit(opened("astronaut.png"), np.multiply(cell, cells).tolist())
    truth.paste(ImageOps.fit(COFFEE, cell))
    enlarged = restored(web_copy(truth), COFFEE, tmp_path)
    match, there = enlarged.notes.match, np.s_[: cell[1] - 16, : cell[0] - 16]
    box = match.box.right - match.box.left, match.box.bottom - match.box.top
    assert match.kind == "original" and box == pytest.approx(cell, abs=6)
    assert decibels(enlarged.image.rgb(), truth, there) > 40
    assert decibels(enlarged.image.rgb(), truth) > 28


@pytest.mark.parametrize(
    ("name", "zoom", "quality"),
    [("coffee.png", 2, 75), ("astronaut.png", 1.7, 60), ("motorcycle_left.png", 2.3, 70)],
)
def test_a_copy_that_was_blown_up_from_a_jpeg_keeps_no_soft_spots(name, zoom, quality, tmp_path):
    truth = opened(name).crop((0, 0, 512, 400))
    enlarged = restored(web_copy(truth, damage=blown_up(zoom, quality)), truth, tmp_path)
    assert decibels(enlarged.image.rgb(), truth) > 45


def test_another_crop_of_the_same_photo_is_a_view_that_gives_its_part_back_whole(tmp_path):
    data = web_copy(truth := COFFEE.crop((0, 0, 480, 320)), quality=70)
    enlarged = restored(data, COFFEE.crop((151, 50, 600, 400)), tmp_path)
    result, alone = enlarged.image.rgb(), api.enlarge(decode(data)).image.rgb()
    assert enlarged.notes.match.kind == "view"
    assert decibels(result, truth, np.s_[70:, 170:]) > 45
    assert decibels(result, alone, np.s_[:, :148]) > 60


@pytest.mark.parametrize("name", ["coffee.png", "chelsea.png", "astronaut.png"])
def test_what_a_poor_webp_smooths_does_not_pass_for_hidden(name, tmp_path):
    truth = opened(name).crop((0, 0, 448, 300))
    enlarged = restored(web_copy(truth, kind="WEBP", quality=40), truth, tmp_path)
    assert decibels(enlarged.image.rgb(), truth) > 42


@pytest.mark.parametrize("box", [(0, 0, 600, 400), (151, 50, 600, 400)])
@pytest.mark.parametrize("kind", ["sepia", "monochrome"])
def test_a_toned_photo_is_a_view_of_a_picture_in_colour_and_leaves_it_its_colours(
    kind, box, tmp_path
):
    data = web_copy(truth := COFFEE.crop((0, 0, 480, 320)))
    enlarged = restored(data, EDITS[kind](COFFEE.crop(box)), tmp_path)
    assert enlarged.notes.match.kind == "view"
    assert decibels(enlarged.image.rgb(), truth) > decibels(
        api.enlarge(decode(data)).image.rgb(), truth
    )


@pytest.mark.parametrize("scale", [4, "best"])
def test_a_small_crop_does_not_shut_out_a_sharp_one(scale, tmp_path):
    truth, paths = COFFEE.crop((0, 0, 480, 320)), (tmp_path / "small.png", tmp_path / "sharp.png")
    COFFEE.crop((24, 24, 600, 400)).resize((302, 197), LANCZOS).save(paths[0])
    COFFEE.crop((151, 50, 600, 400)).save(paths[1])
    references = list(map(api.NamedPhoto.read, paths))
    enlarged = api.enlarge(
        decode(web_copy(truth)), api.Settings(scale=scale), references=references
    )
    result = enlarged.image.rgb()
    assert result.shape[1] == pytest.approx(480, abs=3) and len(enlarged.notes.sources) == 2
    assert decibels(result, truth.resize(result.shape[1::-1], LANCZOS), np.s_[70:, 170:]) > 40


def test_a_colourful_part_of_a_grey_photo_is_still_its_copy(tmp_path):
    photo = EDITS["monochrome"](COFFEE)
    photo.paste(truth := opened("astronaut.png").resize((96, 96), LANCZOS), (203, 101))
    assert restored(web_copy(truth, 2), photo, tmp_path).notes.match.kind == "original"


def test_dither_in_colours_does_not_make_a_sepia_copy_a_view(tmp_path):
    photo = EDITS["sepia"](COFFEE)
    data = web_copy(photo, damage=lambda small: small.convert("P"))
    assert restored(data, photo, tmp_path).notes.match.kind == "original"
