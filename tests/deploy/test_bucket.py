"""A bucket as photo source, index and output, on a real S3 server."""

import json
import shutil
import subprocess

import boto3
import pytest
import tenacity

from beam_jobs import api
from beam_jobs.storage import files
from benchmarks.emulator import free_port
from benchmarks.web import local_site
from tests.photos import BUNDLED, json_lines
from tests.programs import require


@pytest.fixture
def s3(tmp_path, monkeypatch):
    weed, port = require(shutil.which("weed"), "SeaweedFS's weed on PATH"), free_port()
    settings = {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    names = (
        "master.port",
        "master.port.grpc",
        "volume.port",
        "volume.port.grpc",
        "filer.port",
        "filer.port.grpc",
        "s3.port.grpc",
    )
    command = [
        weed,
        "server",
        "-s3",
        f"-dir={tmp_path}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-s3.port={port}",
    ]
    command += [
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-volume.max=50",
        "-master.volumeSizeLimitMB=50",
    ]
    with subprocess.Popen(
        [*command, *(f"-{name}={free_port()}" for name in names)],
        stderr=subprocess.DEVNULL,
        cwd=tmp_path,
    ) as server:
        try:
            client = boto3.client("s3")
            for attempt in tenacity.Retrying(
                wait=tenacity.wait_fixed(0.5), stop=tenacity.stop_after_delay(90)
            ):
                with attempt:
                    client.create_bucket(Bucket="test")
            yield client
        finally:
            server.kill()


def test_crawl_index_upscale_and_remove_in_a_bucket(s3, cli, small_file, tmp_path):
    with local_site() as site:
        site.pages["/a"] = (BUNDLED / "motorcycle_right.png").read_bytes()
        s3.put_object(Bucket="test", Key="list.csv", Body=f"url,author\n{site.url}/a,Bo".encode())
        assert (
            cli("crawl", "s3://test/list.csv", "--into", "s3://test/lib", "--allow-private")[0] == 0
        )
    for name in ("coffee.png", "rocket.jpg"):
        s3.upload_file(BUNDLED / name, "test", f"lib/é [1]/{name}")
    s3.upload_file(small_file, "test", "in/small.png")
    index = ("--index", "s3://test/index")
    assert json.loads(cli("index", "s3://test/lib", *index, "--json")[1])["indexed"] == 3
    s3.delete_object(Bucket="test", Key="lib/é [1]/rocket.jpg")
    assert cli("index", "s3://test/lib", *index)[1].endswith("2 unchanged, 1 gone\n")

    code, out, _ = cli("upscale", "s3://test/in/*.png", *index, "--out", "s3://test/out", "--json")
    [outcome] = json_lines(out)
    assert code == 0 and api.read_image(outcome["output"]).size == (332, 492)
    record = files.read(outcome["output"].replace(".png", ".json"))
    assert json.loads(record)["sources"][0]["credit"]["author"] == "Bo" and b"s3://" not in record

    assert cli("remove", "s3://test/lib/é [1]/coffee.png", *index)[0] == 0
    assert (
        len(api.neighbors(small_file, index[1]).found)
        == api.status(index[1]).counts["indexed"]
        == 1
    )
    assert cli("index", "s3://test/nothing", *index)[0] == 2
