"""Commands for the streaming job."""

import logging
import signal
import threading
from collections import Counter

from beam_jobs.cli.terminal import BeamOptions, emit, say, say_unread
from beam_jobs.cli.upscaling import SettingsFlags, print_outcome
from beam_jobs.query.settings import Settings


def serve(
    *,
    out: str,
    index: str | None = None,
    subscription: str | None = None,
    results_topic: str | None = None,
    inbox: str | None = None,
    input_root: tuple[str, ...] = (),
    model: str | None = None,
    deadline: float | None = None,
    lanes: int | None = None,
    options: BeamOptions = None,
) -> None:
    """Answer queries from Pub/Sub or from a folder, until stopped.

    Beam's own flags, such as --runner, are accepted.

    Parameters
    ----------
    out
        The folder or bucket prefix for the results and their records.
    index
        The library to take detail from.
    subscription
        Where queries come from: projects/PROJECT/subscriptions/NAME.
    results_topic
        Where results are announced: projects/PROJECT/topics/NAME.
    inbox
        A folder to take queries from, in place of Pub/Sub.
    input_root
        A folder or bucket prefix whose files queries may name; repeat it for more.
    model
        Your own upscaler, as an ONNX file, to take every query's plausible detail from.
    deadline
        The seconds after which a query that is still being worked on fails. The default is an hour.
    lanes
        How many queries to work on at once. The default is one for each core.
    """
    from beam_jobs import api

    stop = threading.Event()

    def wind_down(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, wind_down)
    logging.getLogger("beam_jobs").setLevel(logging.INFO)
    totals = api.serve(
        out,
        index=index,
        subscription=subscription,
        results_topic=results_topic,
        inbox=inbox,
        input_roots=input_root,
        model=model,
        deadline=deadline,
        lanes=lanes,
        stop=stop,
        options=options,
    )
    if totals:
        say(", ".join(["Stopped", *(f"{count} {name}" for name, count in totals.items())]))


def publish(
    *images: str,
    topic: str | None = None,
    inbox: str | None = None,
    settings: SettingsFlags = Settings(),
    wait: bool = False,
    timeout: float = 120,
    results_topic: str | None = None,
    exclude: tuple[str, ...] = (),
    by_uri: bool = False,
    json: bool = False,
) -> int:
    """Send photos to a running serve.

    Parameters
    ----------
    images
        Files, folders or globs.
    topic
        The topic for queries: projects/PROJECT/topics/NAME.
    inbox
        The folder that serve watches, in place of Pub/Sub.
    wait
        Print each result as it arrives.
    timeout
        Stop waiting after this many seconds with no result.
    results_topic
        Where results are announced, if not on the topic's name followed by -results.
    exclude
        A name, path or quoted glob of inputs to leave out; repeat it for more.
    by_uri
        Send each file's location, not its bytes. It must be under one of serve's input roots.
    json
        Print one JSON object a line.
    """
    from beam_jobs import api

    statuses, unread = [], Counter[str]()
    for outcome in api.publish(
        images,
        settings,
        topic=topic,
        results_topic=results_topic,
        inbox=inbox,
        exclude=exclude,
        by_uri=by_uri,
        wait=timeout if wait else None,
        on_unread=unread.update,
    ):
        print_outcome(outcome, json=json)
        statuses.append(outcome.status)
    if not wait:
        say(f"Sent {statuses.count('sent')} of {len(statuses)}.")
    say_unread(unread)
    return 1 if "failed" in statuses else 0


def topics(topic: str, /) -> None:
    """Create the Pub/Sub topics, subscriptions and dead-letter policy, and print the flags for serve.

    Parameters
    ----------
    topic
        The topic for queries: projects/PROJECT/topics/NAME.
    """
    from beam_jobs.queues.pubsub import Topic

    subscription = Topic(topic).create()
    emit(f"--subscription {subscription.path} --results-topic {subscription.results_topic}")
