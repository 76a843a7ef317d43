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
    inputs: Sequence[object],
    output_type: type[Message],
    launcher: Launcher,
    *,
    scratch: str,
    options: PipelineOptions | None = None,
) -> None:
    """Deliver each output: at once from local threads, else at the end, by way of `scratch`."""
    mailbox = files.join(scratch, f".outputs-{uuid.uuid4().hex}")
    pipeline = new_pipeline(options)
    outputs = pipeline | beam.Create(inputs, reshuffle=False) | transform
    _ = outputs | "Deliver" >> beam.Map(_deliver, launcher, mailbox)
    pipeline.run().wait_until_finish()
    for uri in (files.join(mailbox, name) for name in files.names(mailbox)):
        launcher.deliver(output_type.FromString(files.read(uri)))
        files.delete(uri)


def run_endless(transform: beam.PTransform, pipeline: beam.Pipeline) -> dict[str, int]:
    """Run until the transform stops, and return its counters."""
    _ = pipeline | transform | "Discard" >> beam.FlatMap(lambda _: ())
    result = pipeline.run()
    result.wait_until_finish()
    counters = result.metrics().query(beam.metrics.MetricsFilter().with_namespace("scenesr"))[
        "counters"
    ]
    return {counter.key.metric.name: counter.result for counter in counters}


def is_local(options: PipelineOptions | None) -> bool:
    return _given(options).get("runner", "DirectRunner") in {"DirectRunner", "FnApiRunner"}


def new_pipeline(
    options: PipelineOptions | None, *, workers: int = CORES, **defaults: object
) -> beam.Pipeline:
    given = defaults | _given(options)
    if is_local(options):
        local = {"direct_running_mode": "multi_threading", "direct_num_workers": workers}
        given = local | given | {"runner": _LOCAL_RUNNER}
    try:
        return beam.Pipeline(options=PipelineOptions([], **given))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _given(options: PipelineOptions | None) -> dict[str, object]:
    return options.get_all_options(drop_default=True) if options else {}


def _deliver(output: Message, launcher: Launcher, mailbox: str) -> None:
    if not launcher.deliver(output):
        files.write(files.join(mailbox, uuid.uuid4().hex), output.SerializeToString())
