"""Google Cloud Pub/Sub, or its emulator when `PUBSUB_EMULATOR_HOST` is set.

Beam's own source acknowledges before processing on any runner but Dataflow, so it is not used.
"""

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import grpc
from google import pubsub_v1
from google.api_core import exceptions
from google.auth.exceptions import DefaultCredentialsError
from google.protobuf import json_format

from beam_jobs.queues.queue import Delivery, QueueUnavailableError
from schemas.json import to_json
from schemas.query_pb2 import Announcement, Query
from sr_engine.errors import ImageError, UsageError

LEASE_SECONDS = 10
MAX_MESSAGE_BYTES = 9_990_000
# The job gives a query up itself after three crashes; this leaves room for restarts and roll-outs.
_DELIVERIES = 20
_PULL_SECONDS, _CALL_SECONDS = 50, 10
_DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Subscription:
    path: str
    results_topic: str

    def __post_init__(self) -> None:
        _check_path(self.path, "subscriptions")
        _check_path(self.results_topic, "topics")

    def check(self) -> None:
        # A role that may only pull and publish cannot look these up.
        with _calling(), suppress(exceptions.PermissionDenied):
            _clients()[0].get_topic(topic=self.results_topic, retry=None, timeout=_CALL_SECONDS)
            _clients()[1].get_subscription(
                subscription=self.path, retry=None, timeout=_CALL_SECONDS
            )

    def take(self, stop: threading.Event) -> Delivery | None:
        for received in _pull(self.path, 1, stop, _PULL_SECONDS):
            message, is_counted = received.message, received.delivery_attempt > 0
            identity = f"{message.message_id} {message.publish_time}"
            return Delivery(
                identity, received.ack_id, message.data, dict(message.attributes), is_counted
            )
        return None

    @contextmanager
    def holding(self, delivery: Delivery) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with suppress(QueueUnavailableError, UsageError):
                    self._extend(delivery, LEASE_SECONDS)

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def announce(self, announcement: Announcement) -> None:
        attributes = {"client": announcement.client, "status": announcement.status}
        _publish(self.results_topic, to_json(announcement).encode(), attributes)

    def acknowledge(self, delivery: Delivery, *, failed: bool) -> None:
        with _calling():
            _clients()[1].acknowledge(
                subscription=self.path,
                ack_ids=[delivery.receipt],
                retry=None,
                timeout=_CALL_SECONDS,
            )

    def give_back(self, delivery: Delivery) -> None:
        self._extend(delivery, 0)

    def give_up(self, delivery: Delivery) -> None:
        if delivery.has_dead_letters:
            self.give_back(delivery)  # the service moves it once its deliveries run out
        else:
            self.acknowledge(delivery, failed=True)

    def _extend(self, delivery: Delivery, seconds: int) -> None:
        request = {
            "subscription": self.path,
            "ack_ids": [delivery.receipt],
            "ack_deadline_seconds": seconds,
        }
        with _calling():
            _clients()[1].modify_ack_deadline(request, retry=None, timeout=LEASE_SECONDS / 4)


@dataclass(frozen=True)
class Topic:
    """The topic for queries. What belongs with it is named after it."""

    path: str
    results_topic: str = ""

    def __post_init__(self) -> None:
        _check_path(self.path, "topics")
        object.__setattr__(self, "results_topic", self.results_topic or f"{self.path}-results")
        _check_path(self.results_topic, "topics")

    def create(self) -> Subscription:
        """Create whatever is missing, and return what the job should read."""
        publisher, subscriber = _clients()
        dead = f"{self.path}-dead"
        policy = {"dead_letter_topic": dead, "max_delivery_attempts": _DELIVERIES}
        for topic in (dead, self.results_topic, self.path):
            # A topic keeps nothing unless it has a subscription, and those expire unless told not to.
            request = {
                "name": _subscription_to(topic),
                "topic": topic,
                "ack_deadline_seconds": LEASE_SECONDS,
                "expiration_policy": {},
                "dead_letter_policy": policy if topic == self.path else None,
            }
            with _calling(), suppress(exceptions.AlreadyExists):
                publisher.create_topic(name=topic, retry=None, timeout=6 * _CALL_SECONDS)
            with _calling(), suppress(exceptions.AlreadyExists):
                subscriber.create_subscription(request, retry=None, timeout=6 * _CALL_SECONDS)
        return Subscription(_subscription_to(self.path), self.results_topic)

    def send(self, query: Query) -> None:
        if query.ByteSize() > MAX_MESSAGE_BYTES:
            raise ImageError("larger than the 10 MB that a message holds; send it with --by-uri")
        _publish(self.path, query.SerializeToString(), {})

    @contextmanager
    def listening(self, client: str) -> Iterator[Iterator[Announcement | None]]:
        """On a subscription of its own, so that it takes nobody else's results."""
        path, subscriber = f"{_subscription_to(self.results_topic)}-{client}", _clients()[1]
        request = {
            "name": path,
            "topic": self.results_topic,
            "filter": f'attributes.client = "{client}"',
            "message_retention_duration": {"seconds": _DAY},
            "expiration_policy": {"ttl": {"seconds": _DAY}},
        }

        def announcements() -> Iterator[Announcement | None]:
            while True:
                try:
                    for received in _pull(path, 100, threading.Event(), 2):
                        if received.message.attributes.get("client") == client:
                            yield json_format.Parse(received.message.data, Announcement(), True)
                        with _calling():
                            subscriber.acknowledge(
                                subscription=path, ack_ids=[received.ack_id], retry=None
                            )
                except QueueUnavailableError:  # an outage is a long lull
                    time.sleep(0.5)
                yield None

        with _calling():
            subscriber.create_subscription(request, retry=None, timeout=6 * _CALL_SECONDS)
        try:
            yield announcements()
        finally:
            with suppress(exceptions.GoogleAPICallError):  # it expires by itself
                subscriber.delete_subscription(subscription=path, retry=None, timeout=_CALL_SECONDS)


def _publish(topic: str, data: bytes, attributes: dict[str, str]) -> None:
    message = {
        "data": data,
        "attributes": {name: value for name, value in attributes.items() if value},
    }
    with _calling():
        _clients()[0].publish(
            topic=topic, messages=[message], retry=None, timeout=6 * _CALL_SECONDS
        )


def _pull(subscription: str, most: int, stop: threading.Event, seconds: float) -> list[Any]:
    """Through the bare call, since only that can be cancelled."""
    request = pubsub_v1.PullRequest(subscription=subscription, max_messages=most)
    routing = [("x-goog-request-params", f"subscription={subscription}")]
    with _calling():
        call = _clients()[1].transport.pull.future(request, timeout=seconds, metadata=routing)
        while not stop.is_set():
            with suppress(grpc.FutureTimeoutError):
                if (error := call.exception(0.2)) is None:
                    return list(call.result().received_messages)
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    break
                raise exceptions.from_grpc_error(error)
    call.cancel()
    return []


@contextmanager
def _calling() -> Iterator[None]:
    try:
        yield
    except exceptions.NotFound as error:
        raise UsageError(
            f"Pub/Sub: {error.message}; `scenesr topics` creates what is needed"
        ) from None
    except DefaultCredentialsError:
        raise UsageError(
            "no Google credentials; log in with gcloud, or set PUBSUB_EMULATOR_HOST"
        ) from None
    except exceptions.GoogleAPICallError as error:
        raise QueueUnavailableError(f"Pub/Sub: {error.message}") from error


def _clients() -> tuple[Any, Any]:
    return _connect(os.environ.get("PUBSUB_EMULATOR_HOST", ""))


@cache
def _connect(emulator: str) -> tuple[Any, Any]:
    kinds = pubsub_v1.PublisherClient, pubsub_v1.SubscriberClient
    # The client's own channel to an emulator cannot receive messages over 4 MiB.
    options = [("grpc.max_receive_message_length", -1), ("grpc.max_reconnect_backoff_ms", 2000)]
    publisher, subscriber = (
        kind(
            transport=kind.get_transport_class("grpc")(
                channel=grpc.insecure_channel(emulator, options)
            )
        )
        if emulator
        else kind()
        for kind in kinds
    )
    return publisher, subscriber


def _subscription_to(topic: str) -> str:
    return topic.replace("/topics/", "/subscriptions/", 1)


def _check_path(path: str, kind: str) -> None:
    if not re.fullmatch(rf"projects/[^/]+/{kind}/[A-Za-z][\w.~+%-]{{2,200}}", path):
        raise UsageError(f"{path} should look like projects/PROJECT/{kind}/NAME")
