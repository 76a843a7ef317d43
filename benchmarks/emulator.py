"""Google's Pub/Sub emulator on a free loopback port, for benchmarks and tests."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import tenacity


def find_jar() -> Path | None:
    gcloud = shutil.which("gcloud")
    if not gcloud or not shutil.which("java"):
        return None
    return next(Path(gcloud).resolve().parents[1].glob("platform/pubsub-emulator/lib/*.jar"), None)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@tenacity.retry(wait=tenacity.wait_fixed(0.1), stop=tenacity.stop_after_delay(120), reraise=True)
def wait_for_port(port: int, address: str = "127.0.0.1") -> None:
    socket.create_connection((address, port)).close()


@contextmanager
def pubsub_emulator() -> Iterator[subprocess.Popen[bytes]]:
    """Run the emulator, with the environment pointing at it."""
    port = free_port()
    command = [
        "java",
        "-XX:TieredStopAtLevel=1",
        "-jar",
        str(find_jar()),
        "--host=127.0.0.1",
        f"--port={port}",
    ]
    environment = {"PUBSUB_EMULATOR_HOST": f"127.0.0.1:{port}", "NO_GCE_CHECK": "true"}
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        mock.patch.dict(os.environ, environment),
    ):
        try:
            wait_for_port(port)
            yield process
        finally:
            process.kill()
