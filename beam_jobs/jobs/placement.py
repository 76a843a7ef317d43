"""Refusing, before launch, what cannot work where the workers will run."""

import argparse
import itertools
from collections.abc import Iterable

from apache_beam.options.pipeline_options import PipelineOptions

from beam_jobs.storage import files
from beam_jobs.storage.addresses import is_loopback_url
from beam_jobs.storage.keys import KEYS
from sr_engine.errors import UsageError

_WAYS_TO_SHIP_CODE = ("sdk_container_image", "extra_packages", "setup_file", "environment_config")


class ScenesrOptions(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser: argparse.ArgumentParser) -> None:
        help_text = "Workers see the launching machine's paths and addresses as it does."
        parser.add_argument("--shared_paths", "--shared-paths", action="store_true", help=help_text)
        for key in KEYS:
            parser.add_argument(f"--{key.option}", help=f"The secret that holds {key.variable}.")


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
    """The options that the user set."""
    if options is None:
        return {}
    return options.get_all_options(drop_default=True, add_extra_args_fn=unset_worker_count)


def unset_worker_count(parser: argparse.ArgumentParser) -> None:
    """Beam's default is one worker and ours is one a core, so a request for one must stand out."""
    parser.set_defaults(direct_num_workers=None)


def check_placement(
    options: PipelineOptions | None, locations: Iterable[files.Location | None]
) -> None:
    """`locations` are all the paths, buckets and servers that the job's workers will use."""
    if is_local(options):
        return
    flags, runner = given(options), runner_name(options)
    if runner not in {"flink", "dataflow", "portable", "prism"}:
        raise UsageError(
            f"{flags['runner']} cannot run these jobs; use FlinkRunner or DataflowRunner"
        )
    if _has_loopback_workers(runner, flags):
        return
    if not _ships_code(flags):
        raise UsageError(
            "remote workers would lack scenesr; build deploy/Dockerfile and pass the image as "
            "--sdk_container_image (Dataflow) or --environment_config (Flink)"
        )
    if flags.get("shared_paths"):
        return
    for location in filter(None, itertools.chain([flags.get("s3_endpoint_url")], locations)):
        if not files.is_remote(str(location)) or is_loopback_url(str(location)):
            raise UsageError(
                f"remote workers cannot reach {location}; use a bucket or a server that they can, "
                "or pass --shared_paths if they do see it under that name"
            )


def _has_loopback_workers(runner: str, flags: dict[str, object]) -> bool:
    """LOOPBACK workers are threads of this process, and embedded runners choose them."""
    environment = flags.get("environment_type")
    is_embedded = runner == "prism" or (
        runner == "flink" and flags.get("flink_master") in (None, "[local]")
    )
    return runner != "dataflow" and (
        environment == "LOOPBACK" or (is_embedded and environment is None)
    )


def _ships_code(flags: dict[str, object]) -> bool:
    has_own_workers = flags.get("environment_type") in {"EXTERNAL", "PROCESS"}
    return has_own_workers or any(flags.get(name) for name in _WAYS_TO_SHIP_CODE)
