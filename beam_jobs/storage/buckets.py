"""Reaching buckets through Beam's file systems."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from sr_engine.errors import UsageError

_EXTRAS = {"gs": "gcp", "s3": "aws"}


@contextmanager
def bucket(uri: str) -> Iterator[Any]:
    """Beam's file system for a URI, with its clients' many errors turned into `OSError`."""
    from apache_beam.io.filesystems import FileSystems  # takes a second, and local work needs none

    try:
        if uri.startswith("s3://"):
            _prepare_s3()
        system = FileSystems.get_filesystem(uri)
    except ValueError:
        scheme = uri.partition(":")[0]
        if scheme in _EXTRAS:
            raise UsageError(f"{scheme}:// needs scenesr's `{_EXTRAS[scheme]}` extra") from None
        raise UsageError(f"{uri} is not a path, nor a gs:// or s3:// location") from None
    try:
        yield system
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"{uri}: {error}") from error


@cache
def _prepare_s3() -> None:
    """Beam's S3 refuses to work without options, and spends 50 ms on a new client for each call."""
    from apache_beam.io.aws.clients.s3 import boto3_client
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.options.value_provider import RuntimeValueProvider

    if boto3_client.boto3 is None:
        raise ValueError("no boto3")
    if not (FileSystems._pipeline_options or RuntimeValueProvider.runtime_options):
        FileSystems.set_options(PipelineOptions([]))
    make, kept = boto3_client.Client, threading.local()

    def client(options: object) -> object:
        if getattr(kept, "options", None) is not options:
            kept.options, kept.client = options, make(options=options)
        kept.client._download_request = None  # or it would go on reading a stream that has ended
        return kept.client

    boto3_client.Client = client
