"""The crawling job.

list -> by host: download -> by host: download -> by host: download -> count
"""

import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from beam_jobs.crawl.options import Rules
from beam_jobs.crawl.run import Crawl, Source
from beam_jobs.crawl.urls import host_of
from beam_jobs.jobs.launcher import Launcher
from beam_jobs.storage import files
from schemas.crawl_pb2 import CrawlSummary, Download
from sr_engine.compute import CORES, limit_library_threads

_HOSTS_IN_A_CHAIN = 3
_EARLIER = "earlier"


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
        crawl, launcher = self._crawl, self._launcher
        listed = sources | "List" >> beam.FlatMap(_list, crawl, launcher).with_outputs(
            _EARLIER, main="entries"
        )
        entries = listed.entries
        for hop in range(1, _HOSTS_IN_A_CHAIN + 1):
            is_last = hop == _HOSTS_IN_A_CHAIN
            entries = (
                entries
                | f"By host {hop}" >> beam.Map(_with_lane, self._lanes)
                | f"Gather {hop}" >> beam.GroupByKey()
                | f"Download {hop}" >> beam.FlatMap(_download, crawl, launcher, is_last)
            )
        # The last round leaves no entries over. Counting them makes the next step wait for it.
        return (
            entries
            | "Wait for all" >> beam.combiners.Count.Globally()
            | "Count"
            >> beam.FlatMap(_finish, beam.pvalue.AsList(listed[_EARLIER]), crawl, launcher)
        )


def _list(source: Source, crawl: Crawl, launcher: Launcher) -> Iterator[Any]:
    """Gives `Download`s, and under its own tag a `CrawlSummary` of what earlier runs settled."""
    settled = CrawlSummary()
    for entry in launcher.attempt(crawl.plan, source, settled):
        launcher.expect(1)
        yield entry
    yield beam.TaggedOutput(_EARLIER, settled)


def _with_lane(entry: Download, lanes: int) -> tuple[int, Download]:
    return zlib.crc32(host_of(entry).encode()) % lanes, entry


def _download(
    lane: tuple[int, Iterable[Download]], crawl: Crawl, launcher: Launcher, is_last: bool
) -> Iterator[Download]:
    limit_library_threads()
    _, entries = lane
    return launcher.attempt(lambda: crawl.download(entries, launcher.advance, is_last=is_last))


def _finish(
    _: int, settled: list[CrawlSummary], crawl: Crawl, launcher: Launcher
) -> Iterator[CrawlSummary]:
    return launcher.attempt(lambda: [crawl.finish(sum(each.earlier for each in settled))])
