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
from typing import Any, NamedTuple

import grpc
from google import pubsub_v1
from google.api_core import exceptions
from google.auth.exceptions import DefaultCredentialsError

from beam_jobs.queues.messages import parse_announcement
from beam_jobs.queues.queue import Delivery, QueueUnavailableError
from schemas.json import to_json
from schemas.query_pb2 import Announcement, Query
from sr_engine.errors import ImageError, UsageError

LEASE_SECONDS = 10
MAX_MESSAGE_BYTES = 9_990_000
# The job postpones a query 14 times at most, and gives it up itself after three crashes. This leaves
# room for restarts and roll-outs as well.
_DELIVERIES = 25
# Without a policy, a message that is given back returns at once and can use up its deliveries.
_RETRY_POLICY = {"minimum_backoff": {"seconds": 1}, "maximum_backoff": {"seconds": 60}}
_RENEWAL_SECONDS = LEASE_SECONDS / 4  # so that a lease outlives a lost renewal or two
_PULL_SECONDS, _CALL_SECONDS, _SLOW_CALL_SECONDS = 50, 10, 60
_QUICK_CALL = {"retry": None, "timeout": _CALL_SECONDS}
_SLOW_CALL = {"retry": None, "timeout": _SLOW_CALL_SECONDS}
_STOP_CHECK_SECONDS = 0.2
# The client's own channel to an emulator cannot receive messages over 4 MiB.
_EMULATOR_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 2000),
]
_DAY = 24 * 60 * 60
# A listener's subscription expires if it is left behind, but not before its messages have.
_LISTENER_RETENTION_SECONDS, _LISTENER_EXPIRY_SECONDS = _DAY, 2 * _DAY
_LISTENER_BATCH, _LISTENER_PULL_SECONDS, _LISTENER_OUTAGE_SECONDS = 100, 2, 0.5


@dataclass(frozen=True)
class Subscription:
    path: str
    results_topic: str

    def __post_init__(self) -> None:
        _check_path(self.path, "subscriptions")
        _check_path(self.results_topic, "topics")

    def check(self) -> None:
        # A role that may only pull and publish cannot look these up.
        with _errors(), suppress(exceptions.PermissionDenied):
            _clients().publisher.get_topic(topic=self.results_topic, **_QUICK_CALL)
            _clients().subscriber.get_subscription(subscription=self.path, **_QUICK_CALL)

    def take(self, stop: threading.Event) -> Delivery | None:
        for received in _pull(self.path, 1, stop, _PULL_SECONDS):
            message = received.message
            return Delivery(
                id=f"{message.message_id} {message.publish_time}",
                receipt=received.ack_id,
                data=message.data,
                attributes=dict(message.attributes),
                # Pub/Sub counts deliveries only under a dead-letter policy.
                has_dead_letters=received.delivery_attempt > 0,
            )
        return None

    @contextmanager
    def holding(self, delivery: Delivery) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(_RENEWAL_SECONDS):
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
        _acknowledge(self.path, delivery.receipt)

    def give_back(self, delivery: Delivery, delay: int = 0) -> None:
        self._extend(delivery, delay)

    def give_up(self, delivery: Delivery) -> None:
        if self._publish_dead_letter(delivery) or not delivery.has_dead_letters:
            self.acknowledge(delivery, failed=True)
        else:
            self.give_back(delivery)  # the service moves it once its deliveries run out

    def _publish_dead_letter(self, delivery: Delivery) -> bool:
        """Spares the message the wait through its remaining deliveries, if this account may."""
        publisher, subscriber = _clients()
        message = {"data": delivery.data, "attributes": dict(delivery.attributes)}
        refusals = exceptions.PermissionDenied, exceptions.NotFound, exceptions.InvalidArgument
        with _errors(), suppress(*refusals):
            found = subscriber.get_subscription(subscription=self.path, **_SLOW_CALL)
            if topic := found.dead_letter_policy.dead_letter_topic:
                publisher.publish(topic=topic, messages=[message], **_SLOW_CALL)
                return True
        return False

    def _extend(self, delivery: Delivery, seconds: int) -> None:
        request = {
            "subscription": self.path,
            "ack_ids": [delivery.receipt],
            "ack_deadline_seconds": seconds,
        }
        with _errors():
            _clients().subscriber.modify_ack_deadline(request, retry=None, timeout=_RENEWAL_SECONDS)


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
        dead = f"{self.path}-dead"
        _create_topic(dead)
        _create_topic(self.results_topic)
        _create_topic(self.path, {"dead_letter_topic": dead, "max_delivery_attempts": _DELIVERIES})
        return Subscription(_subscription_to(self.path), self.results_topic)

    def send(self, query: Query) -> None:
        if query.ByteSize() > MAX_MESSAGE_BYTES:
            raise ImageError("larger than the 10 MB that a message holds; send it with --by-uri")
        _publish(self.path, query.SerializeToString(), {})

    @contextmanager
    def listening(self, client: str) -> Iterator[Iterator[Announcement | None]]:
        """On a subscription of its own, so that it takes nobody else's results."""
        path, subscriber = f"{_subscription_to(self.results_topic)}-{client}", _clients().subscriber
        request = {
            "name": path,
            "topic": self.results_topic,
            "filter": f'attributes.client = "{client}"',
            "message_retention_duration": {"seconds": _LISTENER_RETENTION_SECONDS},
            "expiration_policy": {"ttl": {"seconds": _LISTENER_EXPIRY_SECONDS}},
            "retry_policy": _RETRY_POLICY,
        }
        with _errors():
            subscriber.create_subscription(request, **_SLOW_CALL)
        try:
            yield _announcements(path, client)
        finally:
            with suppress(exceptions.GoogleAPICallError):  # it expires by itself
                subscriber.delete_subscription(subscription=path, **_QUICK_CALL)


def _create_topic(topic: str, dead_letter_policy: dict[str, object] | None = None) -> None:
    """With a subscription that never expires, since a topic keeps nothing unless it has one."""
    publisher, subscriber = _clients()
    subscription = {
        "name": _subscription_to(topic),
        "topic": topic,
        "ack_deadline_seconds": LEASE_SECONDS,
        "expiration_policy": {},
        "retry_policy": _RETRY_POLICY,
        "dead_letter_policy": dead_letter_policy,
    }
    with _errors():
        with suppress(exceptions.AlreadyExists):
            publisher.create_topic(name=topic, **_SLOW_CALL)
        try:
            subscriber.create_subscription(subscription, **_SLOW_CALL)
        except exceptions.AlreadyExists:
            found = subscriber.get_subscription(subscription=subscription["name"], **_SLOW_CALL)
            if "retry_policy" not in found:  # one that the user has chosen is kept
                change = {"subscription": subscription, "update_mask": {"paths": ["retry_policy"]}}
                subscriber.update_subscription(change, **_SLOW_CALL)


def _announcements(subscription: str, client: str) -> Iterator[Announcement | None]:
    never = threading.Event()
    while True:
        try:
            for received in _pull(subscription, _LISTENER_BATCH, never, _LISTENER_PULL_SECONDS):
                if received.message.attributes.get("client") == client:
                    yield parse_announcement(received.message.data)
                _acknowledge(subscription, received.ack_id)
        except QueueUnavailableError:  # the caller's time-out covers an outage too
            time.sleep(_LISTENER_OUTAGE_SECONDS)
        yield None


def _acknowledge(subscription: str, ack_id: str) -> None:
    with _errors():
        _clients().subscriber.acknowledge(
            subscription=subscription, ack_ids=[ack_id], **_QUICK_CALL
        )


def _publish(topic: str, data: bytes, attributes: dict[str, str]) -> None:
    message = {
        "data": data,
        "attributes": {name: value for name, value in attributes.items() if value},
    }
    with _errors():
        _clients().publisher.publish(topic=topic, messages=[message], **_SLOW_CALL)


def _pull(subscription: str, most: int, stop: threading.Event, seconds: float) -> list[Any]:
    """Wait for messages. It uses the gRPC stub, since the client's own `pull` cannot be cancelled."""
    request = pubsub_v1.PullRequest(subscription=subscription, max_messages=most)
    routing = [("x-goog-request-params", f"subscription={subscription}")]
    with _errors():
        call = _clients().subscriber.transport.pull.future(
            request, timeout=seconds, metadata=routing
        )
        while not stop.is_set():
            with suppress(grpc.FutureTimeoutError):
                if (error := call.exception(_STOP_CHECK_SECONDS)) is None:
                    return list(call.result().received_messages)
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    break
                raise exceptions.from_grpc_error(error)
    call.cancel()
    return []


@contextmanager
def _errors() -> Iterator[None]:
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


class _Clients(NamedTuple):
    publisher: Any
    subscriber: Any


def _clients() -> _Clients:
    return _connect(os.environ.get("PUBSUB_EMULATOR_HOST", ""))


@cache
def _connect(emulator: str) -> _Clients:
    def client_of(kind: Any) -> Any:
        if not emulator:
            return kind()
        channel = grpc.insecure_channel(emulator, _EMULATOR_OPTIONS)
        return kind(transport=kind.get_transport_class("grpc")(channel=channel))

    return _Clients(client_of(pubsub_v1.PublisherClient), client_of(pubsub_v1.SubscriberClient))


def _subscription_to(topic: str) -> str:
    return topic.replace("/topics/", "/subscriptions/", 1)


def _check_path(path: str, kind: str) -> None:
    if not re.fullmatch(rf"projects/[^/]+/{kind}/[A-Za-z][\w.~+%-]{{2,200}}", path):
        raise UsageError(f"{path} should look like projects/PROJECT/{kind}/NAME")
