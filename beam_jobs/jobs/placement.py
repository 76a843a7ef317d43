"""Refusing, before launch, what cannot work where the workers will run."""

import argparse
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.storage import files
from sr_engine.errors import UsageError

_WAYS_TO_SHIP_CODE = ("sdk_container_image", "extra_packages", "setup_file", "requirements_file")


class ScenesrOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        help_text = "Workers see the launching machine's paths and addresses as it does."
        parser.add_argument("--shared_paths", "--shared-paths", action="store_true", help=help_text)


def is_local(options: PipelineOptions | None) -> bool:
    return given(options).get("runner", "DirectRunner") in {"DirectRunner", "FnApiRunner"}


def given(options: PipelineOptions | None) -> dict[str, object]:
    return options.get_all_options(drop_default=True) if options else {}


def check_placement(
    options: PipelineOptions | None, locations: Iterable[files.Location | None]
) -> None:
    """`locations` are all the paths, buckets and servers that the job's workers will use."""
    flags = given(options)
    runner, environment = str(flags.get("runner")).lower(), flags.get("environment_type")
    if is_local(options) or environment == "LOOPBACK":  # its workers are threads of this process
        return
    if not any(name in runner for name in ("flink", "dataflow", "portable", "prism", "spark")):
        raise UsageError(f"{flags['runner']} cannot run these jobs; use Flink or Dataflow")
    is_embedded = "flink" in runner and flags.get("flink_master", "[auto]") in {"[auto]", "[local]"}
    if environment is None and (
        is_embedded or "prism" in runner
    ):  # Beam chooses LOOPBACK for these
        return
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
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    return parts.scheme.startswith("http") and parts.hostname == "localhost"
