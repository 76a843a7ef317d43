"""Running a transform to its end, and getting its outputs back from wherever they were made."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from google.protobuf.message import Message

from beam_jobs.storage import files
from sr_engine.compute import CORES
from sr_engine.errors import ScenesrError, UsageError

Output = TypeVar("Output", bound=Message)

# Beam's default runner would download Prism.
_LOCAL_RUNNER = "apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_receivers: dict[str, Callable[[Any], None]] = {}


def run(
    transform: beam.PTransform,
    inputs: Sequence[str],
    output_type: type[Output],
    receive: Callable[[Output], None],
    *,
    scratch: str,
    options: PipelineOptions | None = None,
) -> None:
    """Pass each output to `receive`: at once from local threads, else at the end, via `scratch`."""
    mailbox = files.join(scratch, f".outputs-{uuid.uuid4().hex}")
    try:
        pipeline = beam.Pipeline(options=_with_defaults(options))
    except ValueError as error:
        raise UsageError(str(error)) from None
    _receivers[mailbox] = receive
    try:
        _ = (
            pipeline
            | beam.Create(inputs, reshuffle=False)
            | transform
            | beam.Map(_deliver, mailbox)
        )
        pipeline.run().wait_until_finish()
    except Exception as error:
        raise _cause_for_users(error) or error from None
    finally:
        del _receivers[mailbox]
    for uri in (files.join(mailbox, name) for name in files.names(mailbox)):
        receive(output_type.FromString(files.read(uri)))
        files.delete(uri)


def _with_defaults(options: PipelineOptions | None) -> PipelineOptions:
    given = options.get_all_options(drop_default=True) if options else {}
    if given.get("runner", "DirectRunner") in {"DirectRunner", "FnApiRunner"}:
        local = {"direct_running_mode": "multi_threading", "direct_num_workers": CORES}
        given = local | given | {"runner": _LOCAL_RUNNER}
    return PipelineOptions([], **given)


def _deliver(output: Message, mailbox: str) -> None:
    if receive := _receivers.get(mailbox):
        receive(output)
    else:
        files.write(files.join(mailbox, uuid.uuid4().hex), output.SerializeToString())


def _cause_for_users(error: Exception) -> ScenesrError | None:
    """Workers send faults back as the text of a traceback. Recover those that users can mend."""
    last_line = str(error).strip().rpartition("\n")[2]
    kind, _, message = last_line.partition(" [while running")[0].partition(": ")
    is_ours = kind.startswith(("beam_jobs.", "sr_engine."))
    return ScenesrError(message) if is_ours or message.startswith("[Errno") else None
