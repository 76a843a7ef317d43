"""What the streaming job and its publishers ask of a queue."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from schemas.query_pb2 import Announcement, Query
from sr_engine.errors import ScenesrError

LONGEST_DELAY_SECONDS = 600
"""For a message that is given back. It is the longest deadline that Pub/Sub takes."""


class QueueUnavailableError(ScenesrError):
    """The queue did not answer. It may later."""


@dataclass(frozen=True)
class Delivery:
    """A message, on loan to one worker."""

    id: str
    """The same each time the message is delivered."""
    receipt: str
    """What the queue needs to settle this delivery: an ack id, or the leased file's path."""
    data: bytes
    attributes: Mapping[str, str] = field(default_factory=dict)
    has_dead_letters: bool = True
    """Whether the queue has somewhere to put it if it is given up."""


class Queue(Protocol):
    """The job's side. It can be pickled, and connects when first used."""

    def check(self) -> None:
        """Raise `UsageError` if it is not set up."""

    def take(self, stop: threading.Event) -> Delivery | None:
        """Wait a while for a message."""

    def holding(self, delivery: Delivery) -> AbstractContextManager[None]:
        """Keep a message from other workers. If it is not settled meanwhile, it comes back."""

    def announce(self, announcement: Announcement) -> None: ...

    def acknowledge(self, delivery: Delivery, *, failed: bool) -> None: ...

    def give_back(self, delivery: Delivery, delay: int = 0) -> None:
        """It is delivered again, after `delay` seconds. Other messages go ahead meanwhile."""

    def give_up(self, delivery: Delivery) -> None:
        """Move it towards the dead letters. It may be delivered again on the way."""


class Channel(Protocol):
    """A publisher's side."""

    def send(self, query: Query) -> None: ...

    def listening(self, client: str) -> AbstractContextManager[Iterator[Announcement | None]]:
        """The announcements for one client from now on, with `None` after each idle poll."""
