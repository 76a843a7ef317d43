"""The crawling job."""

import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from beam_jobs.crawl.frontier import host_of
from beam_jobs.crawl.options import Rules
from beam_jobs.crawl.run import Crawl, Source
from beam_jobs.jobs.launcher import Launcher
from beam_jobs.storage import files
from schemas.crawl_pb2 import CrawlSummary, Download
from sr_engine.compute import CORES, limit_library_threads

_HOSTS_IN_A_CHAIN = 3

Item = Download | int


class CrawlPhotos(beam.PTransform):
    """From lists of URLs (by absolute location) and `FlickrSearch`es to one `CrawlSummary`.

    All of a host's URLs go to one of `lanes` workers, so its limit holds however many there are.
    A redirect to another host is shuffled to that host's lane for the next round.
    """

    def __init__(
        self,
        into: files.Location,
        rules: Rules = Rules(),
        *,
        lanes: int = CORES,
        launcher: Launcher = Launcher(),
    ) -> None:
        super().__init__()
        self._crawl = Crawl(files.require_folder(into), rules, time.time_ns())
        self._lanes, self._launcher = lanes, launcher

    def expand(self, sources: beam.PCollection) -> beam.PCollection:
        items = sources | "List" >> beam.FlatMap(_list, self._crawl, self._launcher)
        for hop in range(1, _HOSTS_IN_A_CHAIN + 1):
            items = (
                items
                | f"By host {hop}" >> beam.Map(_with_lane, self._lanes)
                | f"Gather {hop}" >> beam.GroupByKey()
                | f"Download {hop}"
                >> beam.FlatMap(_download, self._crawl, self._launcher, hop == _HOSTS_IN_A_CHAIN)
            )
        return (
            items
            | "Wait for all" >> beam.CombineGlobally(sum)
            | "Count" >> beam.FlatMap(_finish, self._crawl, self._launcher)
        )


def _list(source: Source, crawl: Crawl, launcher: Launcher) -> Iterator[Item]:
    for item in launcher.attempt(crawl.plan, source):
        launcher.expect(isinstance(item, Download))
        yield item


def _with_lane(item: Item, lanes: int) -> tuple[int, Item]:
    """The count of settled URLs travels in a lane of its own."""
    if isinstance(item, int):
        return -1, item
    return zlib.crc32(host_of(item).encode()) % lanes, item


def _download(
    group: tuple[int, Iterable[Any]], crawl: Crawl, launcher: Launcher, last: bool
) -> Iterable[Item]:
    lane, items = group
    if lane < 0:
        return items
    limit_library_threads()
    return launcher.attempt(lambda: crawl.download(items, launcher.advance, last=last))


def _finish(earlier: int, crawl: Crawl, launcher: Launcher) -> Iterator[CrawlSummary]:
    return launcher.attempt(lambda: [crawl.finish(earlier)])
