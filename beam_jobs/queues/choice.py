"""Which queue the flags name. Pub/Sub's client is slow to import, so an inbox does without it."""

import logging
from collections.abc import Iterable

from beam_jobs.queues.inbox import Inbox
from beam_jobs.queues.queue import Channel, Queue
from beam_jobs.storage import files
from sr_engine.errors import UsageError


def open_queue(
    subscription: str | None,
    results_topic: str | None,
    inbox: files.Location | None,
    kept_out: Iterable[files.Location | None],
) -> Queue:
    """`kept_out` are the job's own files and folders, which an inbox must not take for queries."""
    if inbox is not None and subscription is None and results_topic is None:
        queue = Inbox.at(inbox)
        for location in map(files.absolute, filter(None, kept_out)):
            if not files.is_remote(location) and queue.watches(files.local_path(location)):
                raise UsageError(f"{location} is inside the inbox, and would be taken for queries")
        return queue
    if inbox is None and subscription and results_topic:
        from beam_jobs.queues.pubsub import Subscription

        return Subscription(subscription, results_topic)
    raise UsageError("give either --subscription with --results-topic, or --inbox")


def open_channel(
    topic: str | None, results_topic: str | None, inbox: files.Location | None
) -> Channel:
    if inbox is not None and topic is None and results_topic is None:
        if not (channel := Inbox.at(inbox)).has_been_served():
            logging.getLogger(__name__).warning(
                "No serve has used %s yet; queries will wait there.", inbox
            )
        return channel
    if inbox is None and topic:
        from beam_jobs.queues.pubsub import Topic

        return Topic(topic, results_topic or "")
    raise UsageError("give either --topic or --inbox")
