"""Listing photos on many workers."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.storage.listing import Step, follow_to_fork, walk
from beam_jobs.storage.manifest import crawl_of
from beam_jobs.storage.passing_over import EXCLUDED
from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import Photo

_SPREAD_FORKS = 2  # after this many, a worker lists a folder's whole tree
_STEPS, _FINDS, _UNREAD = "steps", "finds", "unread"

Find = tuple[str, str]
"""A source in which a photo was found, even an excluded one, and the folder of the crawl that the
photo came from. That is empty for a photo that was not crawled."""


def list_photos(
    steps: beam.PCollection, launcher: Launcher
) -> tuple[beam.PCollection, beam.PCollection, beam.PCollection]:
    """From a listing's first `Step`s to three collections: `Photo`s without ids, `Find`s, and
    `PassedOver`s, as plain tuples, for files of types that are not read.

    A file that several sources reach is listed once for each of them.
    """
    photos, finds, unread = [], [], []
    for fork in range(_SPREAD_FORKS + 1):
        is_last = fork == _SPREAD_FORKS
        listed = steps | f"List {fork}" >> beam.FlatMap(_list, is_last, launcher).with_outputs(
            _STEPS, _FINDS, _UNREAD, main="photos"
        )
        photos.append(listed.photos)
        finds.append(listed[_FINDS])
        unread.append(listed[_UNREAD])
        if not is_last:
            steps = listed[_STEPS] | f"Spread folders {fork}" >> beam.Reshuffle()
    return (
        photos | "Photos" >> beam.Flatten(),
        finds | "Finds" >> beam.Flatten() | beam.Distinct(),
        unread | "Unread" >> beam.Flatten(),
    )


def _list(step: Step, is_last: bool, launcher: Launcher) -> Iterator[Any]:
    crawls = set()
    for found in launcher.attempt(walk if is_last else follow_to_fork, step):
        if isinstance(found, Photo):
            crawls.add(crawl_of(uri_of(found)) or "")
            yield found
        elif isinstance(found, Step):
            yield beam.TaggedOutput(_STEPS, found)
        elif found.kind == EXCLUDED:
            crawls.add("")
        else:
            yield beam.TaggedOutput(_UNREAD, tuple(found))
    yield from (beam.TaggedOutput(_FINDS, (step.source.uri, crawl)) for crawl in crawls)
