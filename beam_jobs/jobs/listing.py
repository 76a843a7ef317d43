"""Listing photos on many workers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import apache_beam as beam

from beam_jobs.jobs.launcher import Launcher
from beam_jobs.storage.listing import Step, finish_step, take_step
from beam_jobs.storage.manifest import crawl_of
from beam_jobs.storage.photos import uri_of
from schemas.index_pb2 import Photo

_SPREAD_LEVELS = 3  # below these, a worker lists a folder's whole tree
_STEPS, _FINDS = "steps", "finds"


class Find(NamedTuple):
    """A source that gave a photo, and the folder of the crawl that it came from, or nothing."""

    source: str
    crawl: str


class ListPhotos(beam.PTransform):
    """From a listing's first `Step`s to two collections: `Photo`s without ids, and `Find`s.

    A photo comes once for each source that names it.
    """

    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher = launcher

    def expand(self, steps: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        photos, finds = [], []
        for level in range(_SPREAD_LEVELS + 1):
            listed = steps | f"Level {level}" >> beam.FlatMap(
                _take, level == _SPREAD_LEVELS, self._launcher
            ).with_outputs(_STEPS, _FINDS, main="photos")
            photos.append(listed.photos)
            finds.append(listed[_FINDS])
            if level < _SPREAD_LEVELS:
                steps = listed[_STEPS] | f"Spread {level}" >> beam.Reshuffle()
        return (
            photos | "Photos" >> beam.Flatten(),
            finds | "Finds" >> beam.Flatten() | beam.Distinct(),
        )


def _take(step: Step, is_last: bool, launcher: Launcher) -> Iterator[Any]:
    crawls = set()
    for found in launcher.attempt(finish_step if is_last else take_step, step):
        if isinstance(found, Photo):
            crawls.add(crawl_of(uri_of(found)) or "")
            yield found
        else:
            yield beam.TaggedOutput(_STEPS, found)
    yield from (beam.TaggedOutput(_FINDS, Find(step.source.uri, crawl)) for crawl in crawls)
