"""Running a transform to its end, and getting its outputs back from wherever they were made."""

import uuid
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from google.protobuf.message import Message

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.storage import files
from sr_engine.compute import CORES
from sr_engine.errors import UsageError

# Beam's default runner would download Prism.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"


def run(
    transform: beam.PTransform,
    inputs: Sequence[str],
    output_type: type[Message],
    launcher: Launcher,
    *,
    scratch: str,
    options: PipelineOptions | None = None,
) -> None:
    """Deliver each output: at once from local threads, else at the end, by way of `scratch`."""
    mailbox = files.join(scratch, f".outputs-{uuid.uuid4().hex}")
    try:
        pipeline = beam.Pipeline(options=_with_defaults(options))
    except ValueError as error:
        raise UsageError(str(error)) from None
    outputs = pipeline | beam.Create(inputs, reshuffle=False) | transform
    _ = outputs | "Deliver" >> beam.Map(_deliver, launcher, mailbox)
    pipeline.run().wait_until_finish()
    for uri in (files.join(mailbox, name) for name in files.names(mailbox)):
        launcher.deliver(output_type.FromString(files.read(uri)))
        files.delete(uri)


def _with_defaults(options: PipelineOptions | None) -> PipelineOptions:
    given = options.get_all_options(drop_default=True) if options else {}
    if given.get("runner", "DirectRunner") in {"DirectRunner", "FnApiRunner"}:
        local = {"direct_running_mode": "multi_threading", "direct_num_workers": CORES}
        given = local | given | {"runner": _LOCAL_RUNNER}
    return PipelineOptions([], **given)


def _deliver(output: Message, launcher: Launcher, mailbox: str) -> None:
    if not launcher.deliver(output):
        files.write(files.join(mailbox, uuid.uuid4().hex), output.SerializeToString())
