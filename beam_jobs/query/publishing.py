"""Sending photos as queries, and waiting for what becomes of them."""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

from beam_jobs.query.messages import settings_message
from beam_jobs.query.settings import Settings
from beam_jobs.queues.queue import Channel
from beam_jobs.storage.photos import read_photo, uri_of
from schemas.index_pb2 import Photo
from schemas.query_pb2 import Announcement, Outcome, Query
from sr_engine.errors import ImageError


def publish_photos(
    photos: Iterable[Photo],
    channel: Channel,
    settings: Settings,
    *,
    by_uri: bool,
    wait: float | None,
) -> Iterator[Outcome]:
    """An outcome for each photo: "sent", or with `wait`, its result as soon as that is announced.

    The wait ends when that many seconds pass with no result.
    """
    client, pending = uuid.uuid4().hex, {}
    with nullcontext() if wait is None else channel.listening(client) as announcements:
        for request, photo in enumerate(photos):
            try:
                query = _query_for(photo, settings, by_uri=by_uri)
                query.client, query.request = client, str(request)
                channel.send(query)
            except ImageError as error:
                yield Outcome(input=uri_of(photo), status="failed", error=str(error))
                continue
            if announcements is None:
                yield Outcome(input=uri_of(photo), status="sent")
            else:
                pending[query.request] = uri_of(photo)
        if announcements is not None and wait is not None:
            yield from _await_results(announcements, pending, wait)


def _query_for(photo: Photo, settings: Settings, *, by_uri: bool) -> Query:
    if not photo.size:
        raise ImageError("the file is empty")
    query = Query(name=photo.path, settings=settings_message(settings))
    if by_uri:
        query.uri = uri_of(photo)
    else:
        query.image = read_photo(photo)
    return query


def _await_results(
    announcements: Iterator[Announcement | None], pending: dict[str, str], wait: float
) -> Iterator[Outcome]:
    """`pending` has each input's uri, by the `request` of its query."""
    last_result = time.monotonic()
    while pending and time.monotonic() - last_result < wait:
        if (news := next(announcements)) and (uri := pending.pop(news.request, None)):
            record = news.record
            yield Outcome(
                input=uri,
                output=news.output,
                status=news.status,
                error=record.error,
                warnings=record.warnings,
                match=record.match if record.HasField("match") else None,
            )
            last_result = time.monotonic()
    for uri in pending.values():
        yield Outcome(
            input=uri, status="failed", error=f"no result within {wait:g} s; it is still queued"
        )
