"""Listing photos on many workers."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.storage.listing import Step, finish_step, follow_to_fork
from beam_jobs.storage.manifest import crawl_of
from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import Photo

_SPREAD_FORKS = 2  # after this many, a worker lists a folder's whole tree
_STEPS, _FINDS = "steps", "finds"

Find = tuple[str, str]
"""A source that gave a photo, and the folder of the crawl that it came from, or nothing."""


def list_photos(
    steps: beam.PCollection, launcher: Launcher
) -> tuple[beam.PCollection, beam.PCollection]:
    """From a listing's first `Step`s to two collections: `Photo`s without ids, and `Find`s.

    A photo comes once for each source that names it.
    """
    photos, finds = [], []
    for fork in range(_SPREAD_FORKS + 1):
        is_last = fork == _SPREAD_FORKS
        listed = steps | f"List {fork}" >> beam.FlatMap(_take, is_last, launcher).with_outputs(
            _STEPS, _FINDS, main="photos"
        )
        photos.append(listed.photos)
        finds.append(listed[_FINDS])
        if not is_last:
            steps = listed[_STEPS] | f"Spread folders {fork}" >> beam.Reshuffle()
    return (
        photos | "Photos" >> beam.Flatten(),
        finds | "Finds" >> beam.Flatten() | beam.Distinct(),
    )


def _take(step: Step, is_last: bool, launcher: Launcher) -> Iterator[Any]:
    crawls = set()
    for found in launcher.attempt(finish_step if is_last else follow_to_fork, step):
        if isinstance(found, Photo):
            crawls.add(crawl_of(uri_of(found)) or "")
            yield found
        else:
            yield beam.TaggedOutput(_STEPS, found)
    yield from (beam.TaggedOutput(_FINDS, (step.source.uri, crawl)) for crawl in crawls)
