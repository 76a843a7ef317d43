"""Answering one message from a publisher who is not trusted, exactly once however often it comes."""

import logging
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from beam_jobs.query.input_roots import read_inside_roots
from beam_jobs.query.messages import settings_from
from beam_jobs.query.outages import SERVICE_FAULTS
from beam_jobs.query.results import ResultWriter, read_record, result_uri, write_record
from beam_jobs.queues.messages import (
    MAX_INPUT_MEGABYTES,
    BadQueryError,
    parse_query,
    sender_of,
)
from beam_jobs.queues.queue import Delivery
from beam_jobs.storage import files
from beam_jobs.storage.photos import content_id
from schemas.query_pb2 import Announcement, Query, Result
from sr_engine.errors import ImageError, UsageError
from sr_engine.imaging.formats import EXTENSIONS, format_named

DEADLINE_SECONDS = 3600
MOST_CRASHES = 3
_LONGEST_REASON = 500  # it may quote the query, and has to fit in a message
GIVEN_UP = f"given up: the job died {MOST_CRASHES} times while working on it"
# A backslash may also begin the escape of a byte that is not UTF-8.
_SEPARATOR = re.compile(r"/|\\(?!x[89a-f][0-9a-f])")
_LONGEST_NAME = 48  # characters, so that a result's name fits in 255 bytes
_START_MARK, _POSTPONEMENT_MARK = b"|", b"."

logger = logging.getLogger(__name__)


class Attempts(NamedTuple):
    """What has become of the earlier deliveries of a message."""

    starts: int = 0
    """Those that began and never ended, because the process died."""
    postponements: int = 0
    """Those that went back to the queue, because they kept failing while other queries could work."""


@dataclass(frozen=True)
class Ticket:
    """A message, and the place of its outcome, which depends on the message alone."""

    id: str
    query: Query
    problem: str
    """Why the message is no valid query, if it is not."""
    out: str

    @classmethod
    def of(cls, delivery: Delivery, out: str) -> Ticket:
        # An emulator numbers its messages from 1 again when it restarts.
        identity = content_id(
            ascii((delivery.id, sorted(delivery.attributes.items()))).encode() + delivery.data
        )
        try:
            return cls(identity, parse_query(delivery.data, delivery.attributes), "", out)
        except BadQueryError as error:
            return cls(identity, sender_of(delivery.data, delivery.attributes), str(error), out)

    @property
    def name(self) -> str:
        """The input's name, made safe for paths and logs."""
        given = _SEPARATOR.split(self.query.name or self.query.uri)[-1]
        return re.sub(r"[^\w .()+,-]", "_", given).strip(" .")[-_LONGEST_NAME:] or "query"

    @property
    def output(self) -> str:
        extension = "png"
        with suppress(UsageError):
            extension = EXTENSIONS[format_named(self.query.settings.format)]
        return files.join(
            self.out, f"{posixpath.splitext(self.name)[0].lstrip(' .')}-{self.id}.{extension}"
        )

    def stored(self) -> Result | None:
        return read_record(self.output)

    def failure(self, reason: str) -> Result:
        return Result(input=self.name, status="failed", error=reason[:_LONGEST_REASON])

    def fail(self, reason: str) -> Result:
        """Store a failed outcome."""
        record = self.failure(reason)
        write_record(self.output, record)
        return record

    def announcement(self, record: Result) -> Announcement:
        return Announcement(
            id=self.id,
            client=self.query.client,
            request=self.query.request,
            status=record.status,
            output=result_uri(self.output, record) if record.status == "ok" else "",
            record=record,
        )

    def attempts(self) -> Attempts:
        """They are counted in a hidden file, since a queue's own count also rises with outages."""
        marks = files.read(self._attempts_uri) if files.stat(self._attempts_uri) else b""
        return Attempts(marks.count(_START_MARK), marks.count(_POSTPONEMENT_MARK))

    def save_attempts(self, attempts: Attempts) -> None:
        if marks := _START_MARK * attempts.starts + _POSTPONEMENT_MARK * attempts.postponements:
            files.write(self._attempts_uri, marks)
        else:
            files.delete(self._attempts_uri)

    @property
    def _attempts_uri(self) -> str:
        return files.join(self.out, f".{self.id}.starts")


def answer(ticket: Ticket, writer: ResultWriter, roots: Sequence[str]) -> Result:
    """Enlarge the query's image and store the outcome. A fault that may pass is raised instead."""
    try:
        if ticket.problem:
            raise BadQueryError(ticket.problem)
        settings = settings_from(ticket.query.settings)
        return writer.store(_input_of(ticket.query, roots), ticket.name, settings, ticket.output)[0]
    except (BadQueryError, ImageError, UsageError) as error:
        return ticket.fail(str(error))
    except SERVICE_FAULTS:
        raise
    except Exception as error:
        logger.exception("Query %s met a fault in scenesr", ticket.id)
        return ticket.fail(f"a fault in scenesr ({type(error).__name__}); see the job's log")


def _input_of(query: Query, roots: Sequence[str]) -> bytes:
    if query.image and query.uri:
        raise BadQueryError("the query has both an image and a uri")
    if not (query.image or query.uri):
        raise BadQueryError(f"the query is empty, unreadable or over {MAX_INPUT_MEGABYTES} MB")
    return query.image or read_inside_roots(query.uri, roots)
