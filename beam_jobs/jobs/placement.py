"""Refusing, before launch, what cannot work where the workers will run."""

import argparse
import ipaddress
import itertools
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.storage import files
from sr_engine.errors import UsageError

_WAYS_TO_SHIP_CODE = ("sdk_container_image", "extra_packages", "setup_file")


class ScenesrOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        help_text = "Workers see the launching machine's paths and addresses as it does."
        parser.add_argument("--shared_paths", "--shared-paths", action="store_true", help=help_text)


def runner_name(options: PipelineOptions | None) -> str:
    """Beam takes Flink, flinkrunner and a class's full path alike."""
    return (
        str(given(options).get("runner", "direct"))
        .lower()
        .rpartition(".")[2]
        .removesuffix("runner")
    )


def is_local(options: PipelineOptions | None) -> bool:
    return runner_name(options) in {"direct", "fnapi"}


def given(options: PipelineOptions | None) -> dict[str, object]:
    return options.get_all_options(drop_default=True) if options else {}


def check_placement(
    options: PipelineOptions | None, locations: Iterable[files.Location | None]
) -> None:
    """`locations` are all the paths, buckets and servers that the job's workers will use."""
    flags = given(options)
    runner, environment = runner_name(options), flags.get("environment_type")
    if is_local(options):
        return
    if runner not in {"flink", "dataflow", "portable", "prism"}:
        raise UsageError(
            f"{flags['runner']} cannot run these jobs; use FlinkRunner or DataflowRunner"
        )
    is_embedded = runner == "prism" or (
        runner == "flink" and flags.get("flink_master") in (None, "[local]")
    )
    # LOOPBACK workers are threads of this process, and embedded runners choose them.
    if runner != "dataflow" and (
        environment == "LOOPBACK" or (is_embedded and environment is None)
    ):
        return
    locations = itertools.chain([str(flags.get("s3_endpoint_url", ""))], locations)
    has_code = environment in {"EXTERNAL", "PROCESS"} or flags.get("environment_config")
    if not has_code and not any(flags.get(name) for name in _WAYS_TO_SHIP_CODE):
        raise UsageError(
            "remote workers would lack scenesr; build deploy/Dockerfile and pass the image as "
            "--sdk_container_image (Dataflow) or --environment_config (Flink)"
        )
    for location in () if flags.get("shared_paths") else filter(None, locations):
        if _is_on_this_machine(str(location)):
            raise UsageError(
                f"remote workers cannot reach {location}; use a bucket or a server that they can, "
                "or pass --shared_paths if they do see it under that name"
            )


def _is_on_this_machine(location: str) -> bool:
    if not files.is_remote(location):
        return True
    parts = urlsplit(location)
    with suppress(ValueError):
        address = ipaddress.ip_address(parts.hostname or "")
        return address.is_loopback or address.is_unspecified
    return parts.scheme.startswith("http") and parts.hostname == "localhost"
