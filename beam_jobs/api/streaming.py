"""The streaming job and its publishers."""

from __future__ import annotations  # so that signatures can be read without importing Beam

import errno
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from beam_jobs.api.arguments import Sources, check_reach, exclusions_of, sources_of
from beam_jobs.jobs.launcher import launching
from beam_jobs.query.outages import REFUSED_PATH_ERRORS, probe_storage
from beam_jobs.query.publishing import publish_photos
from beam_jobs.query.serving import DEADLINE_SECONDS
from beam_jobs.query.settings import Settings
from beam_jobs.queues.choice import open_channel, open_queue
from beam_jobs.storage import files
from beam_jobs.storage.files import Location, Locations
from beam_jobs.storage.photos import OnUnread, find_photos
from schemas.query_pb2 import Outcome
from sr_engine.compute import CORES
from sr_engine.errors import UsageError

if TYPE_CHECKING:
    from apache_beam.options.pipeline_options import PipelineOptions

_NO_RIGHTS = {*REFUSED_PATH_ERRORS, errno.EROFS, errno.ENOENT}  # the last means no such bucket


def serve(
    out: Location,
    *,
    index: Location | None = None,
    subscription: str | None = None,
    results_topic: str | None = None,
    inbox: Location | None = None,
    input_roots: Locations = (),
    model: Location | None = None,
    deadline: float | None = None,
    lanes: int | None = None,
    stop: threading.Event | None = None,
    options: PipelineOptions | None = None,
) -> dict[str, int]:
    """Answer queries until `stop` is set. Returns how many were ok, failed and so on."""
    from beam_jobs.jobs import placement, runner
    from beam_jobs.jobs.serve import ServeQueries

    input_roots = files.each_of(input_roots)
    check_reach(options, [out, inbox, model, *input_roots], index)
    queue = open_queue(subscription, results_topic, inbox, [out, index, model])
    if (lanes := CORES if lanes is None else lanes) < 1:
        raise UsageError("there must be at least one lane")
    is_remote = not placement.is_local(options)
    with launching(None, stop=stop) as launcher:
        job = ServeQueries(
            queue,
            out,
            index=index,
            input_roots=input_roots,
            model=model,
            deadline=DEADLINE_SECONDS if deadline is None else deadline,
            lanes=lanes,
            checkpoints=is_remote,
            launcher=launcher,
        )
        if not is_remote:  # a cluster's workers have rights of their own
            _require_rights(files.absolute(out))
        return runner.run_endless(
            job,
            runner.new_pipeline(options, workers=lanes, streaming=is_remote),
            launcher.stopping(),
        )


def _require_rights(out: str) -> None:
    """Refuse an `out` in which no query could be answered. Lanes wait out any other fault."""
    try:
        probe_storage(out)
    except OSError as error:
        if error.errno in _NO_RIGHTS:
            raise UsageError(
                f"serve has to list, read, write and delete files in {out}: {error.strerror}"
            ) from None


def publish(
    images: Sources,
    settings: Settings = Settings(),
    *,
    topic: str | None = None,
    results_topic: str | None = None,
    inbox: Location | None = None,
    exclude: Sequence[Location] = (),
    by_uri: bool = False,
    wait: float | None = None,
    on_unread: OnUnread = lambda _: None,
) -> Iterator[Outcome]:
    """Send files, folders or globs to `serve`, as the outcomes are iterated over.

    Without `wait`, an outcome says only whether its photo was sent. With it, each outcome is the
    photo's result, and once that many seconds pass with no result, the remaining photos fail.
    """
    sources = sources_of(images)
    photos = find_photos(sources, exclusions_of(exclude, sources), on_unread)
    return publish_photos(
        photos, open_channel(topic, results_topic, inbox), settings, by_uri=by_uri, wait=wait
    )
