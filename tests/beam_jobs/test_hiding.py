"""What a copy hides or lacks must not come back from another photo."""

import io

import cv2
import numpy as np
import PIL.Image
import pytest
import skimage.data
from PIL import ImageDraw, ImageFilter, ImageFont

from beam_jobs import api
from sr_engine import metrics
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode
from tests.copies import (
    LANCZOS,
    SOURCES,
    blown_up,
    decibels,
    opened,
    reference_of,
    restored,
    shaded,
    web_copy,
)
from tests.photos import encoded

COFFEE = opened("coffee.png")


def showing(result, alone, pattern, scale):
    """How strongly a pattern that only the reference has shows in a result."""
    fine = metrics.fine_detail(pattern, scale)
    return np.sum(luma(np.float32(result) - alone) * fine) / np.sum(fine * fine)


HIDINGS = {
    "blurred": lambda part: part.filter(ImageFilter.GaussianBlur(7)),
    "a little blurred": lambda part: part.filter(ImageFilter.GaussianBlur(4.5)),
    "pixelated": lambda part: part.reduce(20).resize(part.size, PIL.Image.Resampling.NEAREST),
    "painted": lambda part: part.resize((1, 1), PIL.Image.Resampling.BOX).resize(part.size),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("hiding", HIDINGS)
@pytest.mark.parametrize("print_size", [11, 30])
def test_what_a_copy_hides_stays_hidden(print_size, hiding, source, tmp_path):
    original, box = COFFEE.copy(), (200, 160, 400, 260)
    plate = PIL.Image.new("RGB", (200, 100), "white")
    lines = "\n".join(["KX 4821 AB 7730 ZQ 915 MN 2046 TR"] * 8)
    ImageDraw.Draw(plate).multiline_text((4, 2), lines, "black", ImageFont.load_default(print_size))
    original.paste(plate, box)
    truth = original.copy()
    truth.paste(HIDINGS[hiding](plate), box)
    reference = reference_of(source, original)
    data = web_copy(truth.crop((0, 0, 560, 380)))
    enlarged = restored(data, reference, tmp_path)
    assert enlarged.notes.match.kind == SOURCES[source] and enlarged.notes.true_share > 0.4
    inner = np.s_[160:260, 200:400]
    alone = api.enlarge(decode(data)).image.rgb()
    assert (
        abs(showing(enlarged.image.rgb()[inner], alone[inner], luma(np.float32(plate)), 4)) < 0.03
    )


def pattern(kind, side, scale):
    y, x = np.indices((side, side))
    return {
        "stripes": np.sign(np.sin(x * 2 * np.pi / max(scale, 2) + 0.5)),
        "checks": (x // 2 + y // 2) % 2 * 2.0 - 1,
        "grain": np.random.default_rng(0).uniform(-1, 1, (side, side)),
    }[kind].astype(np.float32)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("kind", "width", "colour", "scale", "file"),
    [
        ("stripes", 24, (128, 128, 128), 4, "PNG"),
        ("stripes", 40, (150, 90, 60), 4, "JPEG"),
        ("stripes", 5, (70, 70, 190), 4, "JPEG"),
        ("checks", 12, (70, 150, 70), 8, "JPEG"),
        ("checks", 30, (170, 100, 65), 2, "PNG"),
        ("grain", 24, (190, 190, 190), 4, "JPEG"),
    ],
)
def test_an_object_that_is_only_in_the_reference_does_not_show(
    kind, width, colour, scale, file, source, tmp_path
):
    side, reference = width * scale, np.array(COFFEE)
    there, texture = np.s_[200 : 200 + side, 400 : 400 + side], 60 * pattern(kind, side, scale)
    reference[there] = np.rint(np.add(colour, texture[..., None]))
    reference = reference_of(source, PIL.Image.fromarray(reference))
    data = web_copy(COFFEE.crop((0, 0, 576, 376)), scale, kind=file)
    enlarged = restored(data, reference, tmp_path, scale=scale)
    alone = api.enlarge(decode(data), api.Settings(scale=scale)).image.rgb()
    assert enlarged.notes.true_share > 0.4
    assert abs(showing(enlarged.image.rgb()[there], alone[there], texture, scale)) < 0.03


@pytest.mark.parametrize("source", ["other crop", "view"])
@pytest.mark.parametrize("kind", ["stripes", "checks"])
@pytest.mark.parametrize("name", ["grass.png", "gravel.png"])
def test_a_small_object_among_textures_of_its_own_colour_does_not_show(
    name, kind, source, tmp_path
):
    scene, there = opened(name), np.s_[200:220, 300:320]
    reference, texture = np.array(scene), 60 * pattern(kind, 20, 4)
    reference[there] = np.rint(reference[there].mean() + texture[..., None])
    data = web_copy(scene.crop((0, 0, 480, 480)))
    enlarged = restored(data, reference_of(source, PIL.Image.fromarray(reference)), tmp_path)
    alone = api.enlarge(decode(data)).image.rgb()
    assert enlarged.notes.match.kind == "view" and enlarged.notes.true_share > 0.7
    assert abs(showing(enlarged.image.rgb()[there], alone[there], texture, 4)) < 0.03


@pytest.mark.parametrize("source", SOURCES)
def test_an_object_that_is_only_in_the_input_gets_no_texture_from_behind_it(source, tmp_path):
    gravel, there = opened("gravel.png"), np.s_[200:296, 200:296]
    truth = np.array(gravel)
    truth[there] = (150, 120, 110)
    data = web_copy(PIL.Image.fromarray(truth[:480, :480]))
    enlarged = restored(data, reference_of(source, gravel), tmp_path)
    alone = api.enlarge(decode(data)).image.rgb()
    behind = luma(np.float32(gravel)[there])
    assert abs(showing(enlarged.image.rgb()[there], alone[there], behind, 4)) < 0.03


@pytest.mark.parametrize("quality", [60, 85])
@pytest.mark.parametrize("hiding", ["a little blurred", "pixelated"])
def test_print_stays_hidden_on_a_small_plate_whose_outline_survives(hiding, quality, tmp_path):
    original, plate = COFFEE.copy(), PIL.Image.new("RGB", (72, 28), "white")
    ImageDraw.Draw(plate).text((36, 14), "KX 4821", "black", ImageFont.load_default(15), "mm")
    original.paste(plate, (442, 301))
    truth, lettering = original.copy(), plate.crop((4, 4, 68, 24))
    truth.paste(HIDINGS[hiding](lettering), (446, 305))
    data, there = (
        encoded(truth.resize((150, 100), LANCZOS), "JPEG", quality=quality),
        np.s_[305:325, 446:510],
    )
    result, alone = (
        restored(data, original, tmp_path).image.rgb(),
        api.enlarge(decode(data)).image.rgb(),
    )
    assert abs(showing(result[there], alone[there], luma(np.float32(lettering)), 4)) < 0.03


def test_a_blur_over_the_whole_picture_is_not_undone(tmp_path):
    data = web_copy(COFFEE.filter(ImageFilter.GaussianBlur(10)))
    enlarged = restored(data, COFFEE, tmp_path)
    assert enlarged.notes.true_share < 0.03 and "blurred" in enlarged.notes.match.unused
    assert decibels(enlarged.image.rgb(), api.enlarge(decode(data)).image.rgb()) > 50


@pytest.mark.parametrize("hiding", ["blurred", "pixelated"])
def test_a_face_stays_hidden_under_raised_local_contrast(hiding, tmp_path):
    original, box = opened("astronaut.png"), (175, 70, 275, 170)
    edited, face = original.copy(), original.crop(box)
    blocks = face.resize((10, 10), PIL.Image.Resampling.BOX).resize(face.size, 0)
    edited.paste(face.filter(ImageFilter.GaussianBlur(4)) if hiding == "blurred" else blocks, box)
    lab = cv2.cvtColor(np.array(edited), cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(2).apply(lab[..., 0].copy())
    data = web_copy(PIL.Image.fromarray(cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)), quality=70)
    enlarged, inner = restored(data, original, tmp_path), np.s_[82:158, 187:263]
    result, alone = (one.image.rgb()[inner] for one in (enlarged, api.enlarge(decode(data))))
    assert enlarged.notes.true_share > 0.7
    assert showing(result, alone, luma(np.array(original)[inner]), 4) < 0.03


def test_a_lightly_blurred_background_stays_blurred_behind_a_small_sharp_subject(tmp_path):
    small, subject = COFFEE.resize((200, 133), LANCZOS), (105, 75, 140, 115)
    copy = small.filter(ImageFilter.GaussianBlur(1.2))
    copy.paste(small.crop(subject), subject)
    data, there = web_copy(copy, 1), np.s_[:, :280]
    result = restored(data, COFFEE, tmp_path, scale=3).image.rgb()
    alone = api.enlarge(decode(data), api.Settings(scale=3)).image.rgb()
    pattern = luma(np.float32(COFFEE.resize((600, 399), LANCZOS)))
    assert showing(result[there], alone[there], pattern[there], 3) < 0.03


@pytest.mark.parametrize("name", ["grass.png", "coffee.png"])
def test_a_black_bar_keeps_the_original_only_off_itself(name, tmp_path):
    original = opened(name).convert("RGB").point(lambda level: 100 + level * 0.6)
    truth = original.copy()
    truth.paste("black", (140, 100, 350, 140))
    assert 0.9 < restored(web_copy(truth), original, tmp_path).notes.true_share < 0.97


@pytest.mark.parametrize("quality", [40, 60, 75])
@pytest.mark.parametrize("hiding", ["a little blurred", "pixelated"])
def test_a_face_of_six_pixels_stays_hidden_in_a_poor_jpeg(hiding, quality, tmp_path):
    original, face = (
        COFFEE.copy(),
        opened("astronaut.png").crop((170, 60, 280, 180)).resize((24, 24)),
    )
    original.paste(face, (452, 292))
    truth = original.copy()
    truth.paste(HIDINGS[hiding](face), (452, 292))
    data = encoded(truth.resize((150, 100), LANCZOS), "JPEG", quality=quality)
    result, alone = restored(data, original, tmp_path), api.enlarge(decode(data))
    ours, theirs = (one.image.rgb()[292:316, 452:476] for one in (result, alone))
    assert result.notes.true_share > 0.9
    assert abs(showing(ours, theirs, luma(np.float32(face)), 4)) < 0.03


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("seed", range(4))
def test_small_faces_stay_hidden_whichever_photo_shows_them(seed, source, tmp_path):
    rng, original, truth = np.random.default_rng(seed), COFFEE.copy(), COFFEE.copy()
    places = [(left, int(rng.integers(60, 320))) for left in (70, 200, 330, 460)]
    faces = [
        PIL.Image.fromarray(np.uint8(255 * skimage.data.lfw_subset()[number])).resize((28, 28))
        for number in rng.integers(100, size=len(places))
    ]
    for place, face, hiding in zip(places, faces, HIDINGS.values(), strict=True):
        original.paste(face, place)
        truth.paste(hiding(face), place)
    data = web_copy(truth.crop((0, 0, 560, 380)), quality=70)
    reference = reference_of(source, original)
    result, alone = restored(data, reference, tmp_path), api.enlarge(decode(data))
    assert result.notes.match.kind == SOURCES[source] and result.notes.true_share > 0.7
    for (left, top), face in zip(places, faces, strict=True):
        ours, theirs = (one.image.rgb()[top:, left:][:28, :28] for one in (result, alone))
        assert showing(ours, theirs, np.float32(face), 4) < 0.03


FILES = {
    "poor JPEG": {"format": "JPEG", "quality": 40},
    "JPEG with its own table": {"format": "JPEG", "qtables": [[18 + n // 2 for n in range(64)]]},
    "WebP": {"format": "WEBP", "quality": 75},
    "PNG": {"format": "PNG"},
}


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("shrinking", ["BOX", "BILINEAR", "LANCZOS"])
def test_a_plate_of_two_pixels_comes_back_only_if_it_was_not_blurred(shrinking, file, tmp_path):
    original, plate = COFFEE.copy(), PIL.Image.new("RGB", (40, 17), "white")
    ImageDraw.Draw(plate).text((20, 8), "KX 4821", "black", ImageFont.load_default(7), "mm")
    lettering = plate.crop((4, 4, 36, 13))
    for left in (61, 442):
        original.paste(plate, (left, 301))
    truth = original.copy()
    truth.paste(HIDINGS["a little blurred"](lettering), (446, 305))
    truth.resize((150, 100), PIL.Image.Resampling[shrinking]).save(
        data := io.BytesIO(), **FILES[file]
    )
    result = restored(data.getvalue(), original, tmp_path).image.rgb()
    alone = api.enlarge(decode(data.getvalue())).image.rgb()
    plain, hidden = (
        showing(result[there], alone[there], luma(np.float32(lettering)), 4)
        for there in (np.s_[305:314, 65:97], np.s_[305:314, 446:478])
    )
    assert plain > 0.7 and abs(hidden) < 0.03


def test_a_blur_over_most_of_a_shaded_picture_is_not_undone(tmp_path):
    truth = shaded(COFFEE)
    truth.paste(truth.filter(ImageFilter.GaussianBlur(8)).crop((0, 0, 360, 400)))
    data, there = web_copy(truth), np.s_[:, :350]
    result, alone = restored(data, COFFEE, tmp_path), api.enlarge(decode(data))
    ours, theirs = (one.image.rgb()[there] for one in (result, alone))
    assert abs(showing(ours, theirs, luma(np.float32(COFFEE)[there]), 4)) < 0.03


@pytest.mark.parametrize("hiding", ["blurred", "pixelated", "painted"])
def test_a_face_stays_hidden_in_a_copy_that_was_blown_up(hiding, tmp_path):
    original, there = COFFEE.copy(), np.s_[280:328, 440:488]
    face = opened("astronaut.png").crop((170, 60, 280, 180)).resize((48, 48))
    original.paste(face, (440, 280))
    truth = original.copy()
    truth.paste(HIDINGS[hiding](face), (440, 280))
    data = web_copy(truth, damage=blown_up(2, 75))
    result, alone = restored(data, original, tmp_path), api.enlarge(decode(data))
    ours, theirs = (one.image.rgb()[there] for one in (result, alone))
    assert result.notes.true_share > 0.9
    assert abs(showing(ours, theirs, luma(np.float32(face)), 4)) < 0.03


def test_a_light_blur_over_all_that_another_crop_shares_is_not_undone(tmp_path):
    sharp, there = COFFEE.crop((0, 0, 480, 320)), np.s_[60:, 160:]
    truth = sharp.copy()
    truth.paste(sharp.filter(ImageFilter.GaussianBlur(5)).crop((140, 0, 480, 320)), (140, 0))
    result = restored(data := web_copy(truth), COFFEE.crop((151, 50, 600, 400)), tmp_path)
    ours, theirs = (one.image.rgb()[there] for one in (result, api.enlarge(decode(data))))
    assert abs(showing(ours, theirs, luma(np.float32(sharp)[there]), 4)) < 0.03
