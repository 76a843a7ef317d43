"""Servers for S3 and for Google Cloud Storage on loopback, for benchmarks and tests."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import boto3
import tenacity
from botocore.client import BaseClient
from google.cloud import storage

from beam_jobs.storage import buckets
from benchmarks.emulator import free_port

_WEED_PORTS = (
    *("master.port", "master.port.grpc", "volume.port", "volume.port.grpc"),
    *("filer.port", "filer.port.grpc", "s3.port.grpc"),
)
_WEED_FLAGS = (
    *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false"),
    *("-volume.max=200", "-master.volumeSizeLimitMB=50"),
)
_once_it_is_up = tenacity.retry(wait=tenacity.wait_fixed(0.2), stop=tenacity.stop_after_delay(90))


class Request(NamedTuple):
    operation: str
    """Such as GetObject."""
    location: str
    """The bucket, and the key or prefix."""


@contextmanager
def s3_server(*names: str) -> Iterator[None]:
    """SeaweedFS's `weed` with these buckets, and the environment pointing there."""
    port = free_port()
    environment = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    ports = [f"-{name}={free_port()}" for name in _WEED_PORTS]
    command = ["weed", "server", "-s3", "-dir=.", f"-s3.port={port}", *_WEED_FLAGS, *ports]
    with _running(command, environment):
        for name in names:
            _once_it_is_up(boto3.client("s3").create_bucket)(Bucket=name)
        yield


@contextmanager
def gcs_server(*names: str) -> Iterator[None]:
    """`fake-gcs-server` with these buckets, and the environment pointing there."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = ["-backend=memory", "-scheme=http", "-host=127.0.0.1", f"-port={port}"]
    environment = {"STORAGE_EMULATOR_HOST": url, "NO_GCE_CHECK": "true"}
    with _running(["fake-gcs-server", *flags, f"-external-url={url}"], environment):
        client = storage.Client.create_anonymous_client()
        for name in names:
            _once_it_is_up(client.create_bucket)(name, project="test", retry=None)
        yield


@contextmanager
def s3_requests() -> Iterator[list[Request]]:
    """A list that collects the S3 requests that this process makes meanwhile."""
    requests: list[Request] = []
    send = BaseClient._make_api_call

    def note(client: BaseClient, operation: str, arguments: dict[str, Any]) -> object:
        key = arguments.get("Key", arguments.get("Prefix", ""))
        requests.append(Request(operation, f"{arguments['Bucket']}/{key}"))
        return send(client, operation, arguments)

    with mock.patch.object(BaseClient, "_make_api_call", note):
        yield requests


@contextmanager
def _running(command: list[str], environment: dict[str, str]) -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, environment, XDG_CACHE_HOME=f"{home}/cache"),
        subprocess.Popen(
            command, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as server,
    ):
        buckets.connect.cache_clear()
        try:
            yield
        finally:
            server.kill()
            buckets.connect.cache_clear()
