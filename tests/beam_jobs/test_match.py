import csv
import io
import json
import threading
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageDraw, ImageOps

from beam_jobs import api
from beam_jobs.queues.messages import parse_query
from sr_engine.imaging.decode import decode
from tests.copies import DAMAGE, EDITS, LANCZOS, decibels, lettered, opened, web_copy
from tests.photos import encoded, json_lines, save

COFFEE = opened("coffee.png")


@pytest.fixture(scope="module")
def library(shared_index):
    with api.Library(shared_index) as library:
        yield library


def matched(truth, photos, folder):
    """Against a library of the given photos, by name."""
    for name, image in photos.items():
        save(np.array(image), folder / "photos" / name, quality=95)
    api.index(folder / "photos", folder / "index", keep_blurred=True)
    with api.Library(folder / "index") as library:
        return api.match_image(decode(web_copy(truth)), library)


@pytest.mark.parametrize("kind", [*EDITS, *DAMAGE, "captioned"])
def test_every_kind_of_copy_is_recognised(kind, library):
    truth = (
        lettered(COFFEE, "Summer fair")
        if kind == "captioned"
        else EDITS.get(kind, EDITS["plain"])(COFFEE)
    )
    match = api.match_image(
        decode(web_copy(truth, damage=DAMAGE.get(kind, EDITS["plain"]))), library
    )
    assert (match.kind, match.path, match.width, match.height) == (
        "original",
        "coffee.png",
        600,
        400,
    )


@given(st.integers(0, 150), st.integers(0, 100), st.sampled_from([0, 90, 180, 270]), st.booleans())
def test_the_box_turn_and_mirroring_remake_the_input(library, left, top, turn, mirrored):
    box = left, top, left + 400, top + 280
    truth = COFFEE.crop(box).rotate(-turn, expand=True)
    match = api.match_image(
        decode(web_copy(ImageOps.mirror(truth) if mirrored else truth)), library
    )
    assert (match.box.left, match.box.top, match.box.right, match.box.bottom) == box
    assert (match.kind, match.turn, match.mirrored, match.best_width) == (
        "original",
        turn,
        mirrored,
        truth.width,
    )


def test_a_collage_has_an_original_for_each_part(library):
    cat, collage = (
        opened("chelsea.png").crop((0, 0, 448, 300)),
        PIL.Image.new("RGB", (1088, 440), "white"),
    )
    collage.paste(COFFEE, (12, 20))
    collage.paste(cat, (628, 60))
    enlarged = api.enlarge(decode(web_copy(collage)), library=library)
    match = enlarged.notes.match
    assert [(m.kind, m.path) for m in (match, *match.further)] == [
        ("original", "coffee.png"),
        ("original", "chelsea.png"),
    ]
    assert decibels(enlarged.image.rgb(), collage) > 38


def test_the_best_of_several_copies_is_the_original(tmp_path):
    photos = {
        "half.jpg": COFFEE.reduce(2),
        "blown-up.png": COFFEE.reduce(2).resize((1200, 800), PIL.Image.Resampling.BICUBIC),
        "lettered.png": lettered(COFFEE, "Example Archive", (0.5, 0.5)),
        "clean.png": COFFEE,
    }
    match = matched(COFFEE, photos, tmp_path)
    assert (match.path, match.best_width) == ("clean.png", 600)
    assert sorted(m.path for m in match.further if m.unused) == [
        "blown-up.png",
        "half.jpg",
        "lettered.png",
    ]


def with_ball(left):
    image = COFFEE.copy()
    image.paste(opened("chelsea.png").crop((140, 80, 220, 160)), (left, 280))
    return image


def swayed(image):
    """With one part half a pixel of the copy further right."""
    image = image.copy()
    image.paste(image.crop((300, 200, 420, 330)), (302, 200))
    return image


@pytest.mark.parametrize(
    ("frame", "neighbour"),
    [
        (COFFEE.crop((10, 10, 570, 370)), COFFEE.crop((14, 12, 574, 372))),
        (
            COFFEE.rotate(0.4, PIL.Image.Resampling.BICUBIC).crop((20, 20, 580, 380)),
            COFFEE.crop((20, 20, 580, 380)),
        ),
        (with_ball(20), with_ball(480)),
        (COFFEE, swayed(COFFEE)),
        (
            COFFEE.crop((10, 10, 570, 370)),
            COFFEE.resize((560, 360), LANCZOS, (10.6, 10, 570.6, 370)),
        ),
    ],
    ids=["shifted", "tilted", "moved", "swayed", "nudged"],
)
def test_the_next_frame_of_a_burst_is_a_view(frame, neighbour, tmp_path):
    assert matched(frame, {"next.png": neighbour}, tmp_path).kind == "view"
    match = matched(frame, {"own.png": frame}, tmp_path)
    assert [(m.kind, m.path) for m in (match, *match.further)] == [
        ("original", "own.png"),
        ("view", "next.png"),
    ]


def test_the_original_is_told_from_still_frames_by_its_noise(tmp_path):
    noises = np.random.default_rng(0).normal(0.5, 3, (7, 400, 600, 1))
    frames = {
        f"{n}.jpg": PIL.Image.fromarray(np.uint8(np.clip(COFFEE + noise, 0, 255)))
        for n, noise in enumerate(noises)
    }
    matched(COFFEE, frames, tmp_path)
    with api.Library(tmp_path / "index") as library:
        for name, frame in frames.items():
            match = api.match_image(decode(web_copy(frame)), library)
            assert (match.kind, match.path) == ("original", name)
            assert [other.kind for other in match.further] == ["view"] * 6


def test_a_photo_outranks_the_poor_resaving_that_the_copy_was_made_from(tmp_path):
    poor = encoded(COFFEE, "JPEG", quality=40)
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "poor.jpg").write_bytes(poor)
    match = matched(PIL.Image.open(io.BytesIO(poor)), {"good.jpg": COFFEE}, tmp_path)
    assert [(m.kind, m.path) for m in (match, *match.further)] == [
        ("original", "good.jpg"),
        ("original", "poor.jpg"),
    ]


def test_rounded_corners_are_no_movement(tmp_path):
    truth, mask = opened("motorcycle_left.png"), PIL.Image.new("L", (741, 500))
    ImageDraw.Draw(mask).rounded_rectangle((0, 0, 740, 499), 90, 255)
    rounded = PIL.Image.composite(truth, PIL.Image.new("RGB", truth.size, "white"), mask)
    assert matched(rounded, {"own.png": truth}, tmp_path).kind == "original"


def test_small_duplicates_do_not_crowd_out_the_one_sharp_view(tmp_path):
    left = opened("motorcycle_left.png")
    photos = {
        f"{n}.jpg": left.resize((150 + n // 2, 100 + n % 2 + n // 3), LANCZOS) for n in range(60)
    }
    match = matched(left, photos | {"view.jpg": opened("motorcycle_right.png")}, tmp_path)
    assert match.best_width > 700 and match.further[0].path == "view.jpg"


def test_the_command(cli, small_file, tmp_path):
    exif = PIL.Image.Exif()
    exif[315] = '=HYPERLINK("http://example.org","Åsa")'.encode()
    save(np.array(COFFEE), tmp_path / "photos" / "coffee.jpg", exif=exif, quality=95)
    save(np.array(opened("motorcycle_right.png")), tmp_path / "photos" / "right.png")
    api.index(tmp_path / "photos", index := tmp_path / "index")
    inputs, sheet = small_file.parent, tmp_path / "sheets" / "matches.csv"
    (inputs / "bad.jpg").write_text("no")
    (inputs / "cat.jpg").write_bytes(web_copy(opened("chelsea.png")))
    (inputs / "cup.jpg").write_bytes(web_copy(ImageOps.mirror(COFFEE)))

    code, out, err = cli("match", inputs, "--index", index, "--csv", sheet)
    assert (
        code == 1
        and "4 inputs: 1 with an original, 1 with another view, 1 with no match, 1 failed." in err
    )
    assert (
        " ".join(out.splitlines()[3].split())
        == "cup.jpg original coffee.jpg mirrored 600 x 400 600"
    )
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    assert [row["kind"] for row in rows] == ["", "none", "original", "view"]
    assert rows[2]["author"] == "'" + exif[315].decode()

    [found] = json_lines(cli("match", inputs / "cup.jpg", "--index", index, "--json")[1])
    assert (found["status"], found["uri"]) == ("ok", str(tmp_path / "photos" / "coffee.jpg"))
    assert found["box"] == {"left": 0, "top": 0, "right": 600, "bottom": 400}
    assert cli("match", inputs, "--index", index, "--csv", small_file)[0] == 2


def test_upscale_says_the_same_and_gives_the_best_size(cli, shared_index, tmp_path):
    (inputs := tmp_path / "in").mkdir()
    (inputs / "cup.jpg").write_bytes(web_copy(COFFEE, 10))
    (inputs / "same.png").write_bytes(web_copy(COFFEE, 1, kind="PNG"))
    (inputs / "text.jpg").write_bytes(web_copy(opened("page.png")))
    command = (
        "upscale",
        inputs,
        "--index",
        shared_index,
        "--out",
        tmp_path / "out",
        "--scale",
        "best",
    )
    outcomes = sorted(json_lines(cli(*command, "--json")[1]), key=lambda outcome: outcome["input"])
    records = [Path(outcome["output"]).with_suffix(".json").read_text() for outcome in outcomes]
    assert [json.loads(record)["width"] for record in records] == [600, 2400, 384]
    assert [json.loads(record)["match"]["kind"] for record in records] == [
        "original",
        "original",
        "none",
    ]
    assert outcomes[0]["match"]["uri"] not in records[0]
    assert decibels(api.read_image(outcomes[0]["output"]).rgb(), COFFEE) > 42
    err = cli(*command)[2]
    assert "cup.jpg: original coffee.png (600 x 400)\n" in err and "text.jpg: no match" in err
    assert "not used: it is no sharper than the input" in err
    assert cli(*command, "--method", "self")[0] == 2


def test_a_query_can_ask_for_the_best_size(shared_index, tmp_path):
    assert parse_query(b"x", {"scale": "best"}).settings.best
    assert parse_query(b'{"uri": "a", "settings": {"scale": "best"}}', {}).settings.best
    (path := tmp_path / "cup.jpg").write_bytes(web_copy(COFFEE, 5))
    inbox, stop = tmp_path / "inbox", threading.Event()
    keywords = {"inbox": inbox, "index": shared_index, "lanes": 1, "stop": stop}
    (job := threading.Thread(target=api.serve, args=[tmp_path / "out"], kwargs=keywords)).start()
    try:
        [outcome] = api.publish(path, api.Settings(scale="best"), inbox=inbox, wait=60)
    finally:
        stop.set()
        job.join()
    assert api.read_image(outcome.output).size == (400, 600) and outcome.match.kind == "original"
