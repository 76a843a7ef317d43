"""Running a transform to its end, and getting its outputs back from wherever they were made."""

import io
import logging
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, fn_runner, worker_handlers
from apache_beam.runners.runner import PipelineState
from google.protobuf import proto
from google.protobuf.message import Message

from beam_jobs.jobs.faults import labelled_fault
from beam_jobs.jobs.launcher import Launcher
from beam_jobs.jobs.placement import given, is_local
from beam_jobs.storage import files
from beam_jobs.storage.keys import KEYS
from beam_jobs.storage.photos import content_id
from sr_engine.compute import CORES
from sr_engine.errors import ScenesrError, UsageError

# Beam's default runner would download Prism.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_BATCH_BYTES = 8_000_000
_STATE_CHECK_SECONDS = 2


def run(
    transform: beam.PTransform,
    inputs: Sequence[object],
    output_type: type[Message],
    launcher: Launcher,
    *,
    scratch: str,
    options: PipelineOptions | None = None,
) -> None:
    """Run a job, and give each of its outputs to the launcher.

    Local threads hand theirs over at once. Other workers write them to a hidden folder in `scratch`,
    which is read and deleted when the job ends.
    """
    spool = files.join(scratch, f".outputs-{uuid.uuid4().hex}")
    pipeline = new_pipeline(options)
    outputs = pipeline | beam.Create(inputs, reshuffle=False) | transform
    _ = outputs | "Deliver" >> beam.ParDo(_Deliver(launcher, spool))
    try:
        with _raising_faults(pipeline):
            pipeline.run().wait_until_finish()
    finally:
        if not _is_threaded(options):
            _collect(spool, output_type, launcher)


def run_endless(
    transform: beam.PTransform, pipeline: beam.Pipeline, stop: threading.Event
) -> dict[str, int]:
    """Run until `stop` is set, and return the counters. A job on a cluster is left running."""
    _ = pipeline | transform | "Discard" >> beam.FlatMap(lambda _: ())
    with _raising_faults(pipeline):
        result = pipeline.run()
    while not PipelineState.is_terminal(result.state):
        if stop.wait(_STATE_CHECK_SECONDS):
            # Through Flink's job server, cancelling reports success and stops nothing.
            logging.getLogger(__name__).warning(
                "The job goes on; cancel it with the cluster's own tools."
            )
            return {}
    with _raising_faults(pipeline):
        result.wait_until_finish()
    metrics = result.metrics().query(beam.metrics.MetricsFilter().with_namespace("scenesr"))
    return {counter.key.metric.name: counter.result for counter in metrics["counters"]}


def new_pipeline(
    options: PipelineOptions | None, *, workers: int = CORES, **defaults: object
) -> beam.Pipeline:
    """A pipeline on local threads, unless `options` name a cluster. They override `defaults`."""
    secrets = {key.option: secret for key in KEYS if (secret := key.secret())}
    flags = defaults | secrets | given(options)
    if int(str(flags.get("direct_num_workers", 0))) < 0:
        raise UsageError("--direct_num_workers cannot be negative")
    if is_local(options):
        # In `multi_threading` mode, which a user may ask for, a timer flushes the workers' buffers each
        # second. It can do so in the middle of an element, which is then lost. No option turns it off
        # for every buffer.
        worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0
        logging.getLogger(fn_runner.__name__).addFilter(_is_not_about_parallelism)
        # `in_memory` also gives each worker a thread, but passes no element through gRPC's buffers.
        local = {"direct_running_mode": "in_memory", "direct_num_workers": workers}
        flags = local | flags | {"runner": _LOCAL_RUNNER}
    try:
        return beam.Pipeline(options=PipelineOptions([], **flags))
    except ValueError as error:
        raise UsageError(str(error)) from None


def _is_not_about_parallelism(record: logging.LogRecord) -> bool:
    """Beam warns that `in_memory` workers take turns. A test checks that they do not."""
    return "desired worker parallelism" not in str(record.msg)


@contextmanager
def _raising_faults(pipeline: beam.Pipeline) -> Iterator[None]:
    """Raise a worker's fault as it was raised there, whichever runner reports it."""
    try:
        yield
    except Exception as error:
        if fault := labelled_fault(error):
            raise fault from error
        if isinstance(pipeline.runner, FnApiRunner):  # a cluster's run unsets the runner's option
            raise  # a bug, whose traceback is wanted
        last_line = str(error).strip().rpartition("\n")[2] or "the job server did not answer"
        raise ScenesrError(
            f"the job failed on the cluster ({type(error).__name__}): {last_line}"
        ) from error


def _is_threaded(options: PipelineOptions | None) -> bool:
    return is_local(options) and given(options).get("direct_running_mode") != "multi_processing"


class _Deliver(beam.DoFn):
    """Workers in other processes write their outputs to the spool folder, many to a file."""

    def __init__(self, launcher: Launcher, spool: str) -> None:
        self._launcher, self._spool = launcher, spool

    def start_bundle(self) -> None:
        self._batch = io.BytesIO()

    def process(self, output: Message) -> None:
        if not self._launcher.deliver(output):
            proto.serialize_length_prefixed(output, self._batch)
            if self._batch.tell() > _BATCH_BYTES:
                self.finish_bundle()

    def finish_bundle(self) -> None:
        if data := self._batch.getvalue():
            files.write(files.join(self._spool, content_id(data)), data)  # so a retry leaves one
        self.start_bundle()


def _collect(spool: str, output_type: type[Message], launcher: Launcher) -> None:
    for uri in (files.join(spool, name) for name in files.names(spool)):
        batch = io.BytesIO(files.read(uri))
        while (output := proto.parse_length_prefixed(output_type, batch)) is not None:
            launcher.deliver(output)
        files.delete(uri)
    with suppress(OSError):
        files.local_path(spool).rmdir()
