"""Frames, cut files and --exclude, through the commands."""

import io
import json
import ntpath
import os
import time
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from PIL import ImageSequence

from beam_jobs import api
from beam_jobs.cli.matching import _print_matches
from beam_jobs.query import enlarge
from beam_jobs.queues import inbox
from schemas.query_pb2 import Match
from tests.photos import encoded, photo, save, shrink
from tests.serving import serving_in_thread

COFFEE, ASTRONAUT = photo("coffee.png")[:384, :384], photo("astronaut.png")[:384, :384]
QUICK = "--method=bicubic"


def save_frames(frames, path, **options):
    first, *later = map(PIL.Image.fromarray, frames)
    path.parent.mkdir(exist_ok=True)
    first.save(path, save_all=True, append_images=later, **options)
    return path


def frames_of(path):
    with PIL.Image.open(path) as file:
        return [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(file)]


@pytest.mark.parametrize(("asked", "suffix"), [("png", "png"), ("webp", "webp"), ("jpeg", "png")])
def test_an_animation_stays_one(cli, tmp_path, asked, suffix):
    smalls = [shrink(pixels, 8) for pixels in (COFFEE, ASTRONAUT)]
    path = save_frames(smalls, tmp_path / "a.gif", duration=[50, 120], loop=0)
    code, out, err = cli("upscale", path, "--out", tmp_path / "out", QUICK, "--format", asked)
    assert code == 0 and out.strip().endswith(suffix) and bool(err) == (asked == "jpeg")
    for large, small in zip(frames_of(out.strip()), smalls, strict=True):
        assert np.abs(shrink(large, 4) - small.astype(float)).mean() < 8
    with PIL.Image.open(out.strip()) as file:
        file.seek(1)
        file.load()
        assert (file.info["duration"], file.info["loop"]) == (120, 0)


def test_pages_of_different_sizes_become_a_tiff_and_are_not_made_twice(cli, tmp_path):
    path = save_frames([COFFEE[:20, :30], ASTRONAUT[:25, :10]], tmp_path / "a.tif")
    arguments = ("upscale", path, "--out", tmp_path / "out", QUICK, "--json")
    first, second = (json.loads(cli(*arguments)[1]) for _ in range(2))
    assert [page.shape[:2] for page in frames_of(first["output"])] == [(80, 120), (100, 40)]
    assert (second["status"], second["output"]) == ("skipped", first["output"])
    assert first["warnings"] == ["png cannot hold 2 pages, so the result is a tiff"]
    assert cli("report", tmp_path / "out")[0] == 0


def test_every_frames_source_is_credited_and_best_gives_one_size(index, tmp_path):
    path = save_frames([shrink(COFFEE, 4), shrink(ASTRONAUT, 4)], tmp_path / "a.png", duration=40)
    [outcome] = api.upscale(path, tmp_path / "out", api.Settings(scale="best"), index=index)
    record = json.loads(Path(outcome.output).with_suffix(".json").read_text())
    shares = {source["path"]: source["share"] for source in record["sources"]}
    assert shares == pytest.approx({"coffee.png": 0.5, "astronaut.png": 0.5}, abs=0.1)
    assert record["true_share"] > 0.8
    for large, truth in zip(frames_of(outcome.output), (COFFEE, ASTRONAUT), strict=True):
        assert np.abs(large - truth.astype(float)).mean() < 3


@pytest.mark.parametrize("strip", [False, True])
def test_an_animations_xmp_speaks_for_all_of_its_frames(index, tmp_path, strip):
    frames = [shrink(COFFEE, 4), shrink(photo("gravel.png")[:384, :384], 4)]
    image = api.read_image(save_frames(frames, tmp_path / "a.png", duration=40))
    with api.Library(index) as library:
        enlarged = api.enlarge(image, api.Settings(strip=strip), library)
    xmp = PIL.Image.open(io.BytesIO(api.encode(enlarged.image))).info["xmp"].decode()
    assert enlarged.notes.plausible_share == pytest.approx(0.5, abs=0.1)
    assert f'PlausibleShare="{enlarged.notes.plausible_share}"' in xmp
    assert xmp.count("DigitalSourceType") == 1 and "compositeWithTrainedAlgorithmicMedia" in xmp


def test_too_large_a_result_is_refused_before_any_frame_is_enlarged(cli, tmp_path, monkeypatch):
    frames = [np.full((500, 500), level, np.uint8) for level in range(17)]
    monkeypatch.setattr(enlarge, "Request", None)
    path = save_frames(frames, tmp_path / "a.gif")
    code, _, err = cli("upscale", path, "--out", tmp_path / "out", "--scale=8")
    assert code == 1 and "limit of 256 megapixels" in err


def test_a_cut_jpeg_is_enlarged_with_a_warning_but_an_inbox_waits_for_the_rest(cli, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(encoded(shrink(COFFEE, 4), "JPEG")[:-40])
    code, out, _ = cli("upscale", path, "--out", tmp_path / "out", QUICK, "--json")
    assert code == 0 and "cut short" in json.loads(out)["warnings"][0]
    assert not inbox._reads_whole(path, time.time())


@pytest.fixture
def inputs(tmp_path):
    for name in ("a.png", "b.png", "private/c.png", "@eaDir/a.png/d.png"):
        save(shrink(COFFEE, 16), tmp_path / "in" / name)
    for name in ("e.cr2", "private/f.cr2"):
        (tmp_path / "in" / name).write_bytes(b"raw")
    return tmp_path / "in"


@pytest.mark.parametrize("kept", [["a.png"], ["a.png", "b.png"]])
@pytest.mark.parametrize("command", ["upscale", "match"])
def test_exclude_and_the_closing_count(cli, inputs, shared_index, tmp_path, command, kept):
    more = ("--out", tmp_path / "out", QUICK) if command == "upscale" else ("--index", shared_index)
    more += () if "b.png" in kept else ("--exclude", "b.*")
    code, out, err = cli(command, inputs, "--exclude", "private", "--json", *more)
    assert sorted(Path(json.loads(line)["input"]).name for line in out.splitlines()) == kept
    assert code == 0 and err.endswith("Passed over 1 file of a type that is not read (1 .cr2).\n")


def test_excluding_everything_is_a_wrong_call(cli, inputs, tmp_path):
    code, _, err = cli("upscale", inputs, "--out", tmp_path / "out", "--exclude", "*.png")
    assert code == 2 and "every photo is excluded" in err


def test_serve_announces_the_file_that_holds_the_pages(cli, inputs, tmp_path):
    save_frames([COFFEE[:20, :30], ASTRONAUT[:25, :10]], inputs / "scan.tif")
    (folder := tmp_path / os.fsdecode(b"bo\xeete")).mkdir()
    (folder / ".leased").mkdir()
    with serving_in_thread(tmp_path / "out", inbox=folder, lanes=1):
        code, out, err = cli(
            "publish", inputs, "--inbox", folder, "--exclude=*.png", "--wait", "--timeout=40", QUICK
        )
    assert code == 0 and len(frames_of(out.strip())) == 2
    assert "Passed over 2 files" in err


@pytest.mark.parametrize("folder", ["", "/photos", "C:", "gs://bucket"])
def test_the_table_of_matches_names_inputs_below_their_common_folder(folder, capsys, monkeypatch):
    monkeypatch.setattr(os.path, "splitdrive", ntpath.splitdrive)
    _print_matches([Match(input=f"{folder}/{name}", kind="none") for name in ("a1.png", "a2.png")])
    assert capsys.readouterr().out.split()[-4:] == ["a1.png", "none", "a2.png", "none"]


def test_the_table_of_scores_names_photos_from_the_working_folder(cli, tmp_path, monkeypatch):
    for name in ("here/a.png", "there/b.png"):
        save(photo("coffee.png")[:128, :128], tmp_path / name)
    monkeypatch.chdir(tmp_path / "here")
    words = cli("evaluate", tmp_path, "--method", "bicubic", "--each")[1].split()
    assert {"a.png", (tmp_path / "there/b.png").as_posix()} <= set(words)
