import json
import threading
from pathlib import Path

import numpy as np
import pytest

from beam_jobs import api
from tests.networks import repeating
from tests.photos import BUNDLED, json_lines

RIGHT = BUNDLED / "motorcycle_right.png"


@pytest.fixture
def upscale(cli, small_file, tmp_path):
    def call(*flags):
        code, out, _ = cli("upscale", small_file, *flags, "--out", tmp_path / "out", "--json")
        assert code == 0
        output = Path(json_lines(out)[0]["output"])
        return api.read_image(output), json.loads(output.with_suffix(".json").read_text())

    return call


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "blocks.onnx").write_bytes(repeating())
    return path


def test_the_record_and_the_xmp_say_what_is_true_and_what_is_plausible(upscale):
    image, record = upscale("--reference", RIGHT, "--strip")
    assert record["settings"]["detail"] == 0.5
    assert 0.3 < record["true_share"] == pytest.approx(record["sources"][0]["share"], abs=0.001)
    assert 0 < record["plausible_share"] == pytest.approx(1 - record["true_share"])
    assert f'PlausibleShare="{record["plausible_share"]}"'.encode() in image.metadata.xmp
    assert b"/compositeWithTrainedAlgorithmicMedia" in image.metadata.xmp

    image, record = upscale("--detail", 0)
    assert record["true_share"] == record["plausible_share"] == 0
    assert b"/algorithmicallyEnhanced" in image.metadata.xmp


def test_a_model_changes_the_result_and_its_name(upscale, model):
    (usual, first), (blocky, second) = upscale(), upscale("--model", model)
    steps = [np.abs(np.diff(image.levels(), axis=1))[:, 3::4].mean() for image in (usual, blocky)]
    assert steps[1] > 2 * steps[0]
    model.write_bytes(repeating(2))
    assert len({first["output"], second["output"], upscale("--model", model)[1]["output"]}) == 3
    assert (first["model"], second["model"]) == ("", "blocks.onnx")


def test_a_model_that_cannot_serve_is_a_wrong_call(cli, small_file, model, tmp_path):
    for flags, reason in (
        (["--model", small_file], "not an ONNX model"),
        (["--model", tmp_path / "missing.onnx"], "no such file"),
        (["--model", tmp_path], "cannot be used"),
        (["--model", model, "--detail", 0], "above 0"),
        (["--model", model, "--method", "self"], "restore or texture"),
    ):
        code, _, err = cli("upscale", small_file, "--out", tmp_path / "out", *flags)
        assert code == 2 and reason in " ".join(err.split())


def test_the_job_names_the_model_and_a_query_cannot(cli, small_file, model, tmp_path):
    inbox, stop = tmp_path / "inbox", threading.Event()
    assert cli("publish", small_file, "--inbox", inbox, "--model", model)[0] == 2
    keywords = {"inbox": inbox, "model": model, "lanes": 1, "stop": stop}
    (job := threading.Thread(target=api.serve, args=[tmp_path / "out"], kwargs=keywords)).start()
    try:
        [outcome] = api.publish(small_file, inbox=inbox, wait=60)
    finally:
        stop.set()
        job.join()
    assert json.loads(Path(outcome.output).with_suffix(".json").read_text())["model"] == model.name
