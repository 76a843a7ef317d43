"""One run of `crawl`: deciding what to fetch, having it fetched, and counting."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

from beam_jobs.crawl.downloading import Round
from beam_jobs.crawl.flickr import search_flickr
from beam_jobs.crawl.frontier import frontier
from beam_jobs.crawl.lists import read_list
from beam_jobs.crawl.options import FlickrSearch, Rules
from beam_jobs.crawl.refusals import TOO_MANY_REDIRECTS, TooLargeError
from beam_jobs.crawl.urls import has_fragile_spelling, host_of
from beam_jobs.storage import files, manifest
from schemas.crawl_pb2 import CrawlSummary, Download

Source = str | FlickrSearch


@dataclass(frozen=True)
class Crawl:
    """The steps of a run, which may take place in different processes."""

    into: str
    rules: Rules
    time: int
    """When the run began, in nanoseconds. Its pages of the manifest are named after it."""

    def plan(self, source: Source, settled: CrawlSummary) -> Iterator[Download]:
        """Each URL that is still open, with a status if it needs no request.

        The others are counted in `settled.earlier`.
        """
        entries = (
            read_list(source, self.rules.url_column)
            if isinstance(source, str)
            else search_flickr(source, self.rules)
        )
        wanted = itertools.islice(entries, self.rules.limit)
        with closing(manifest.Manifest(self.into)) as known:
            for entry in frontier(wanted, self.rules, may_break_off=not isinstance(source, str)):
                if self._is_open(entry, known):
                    yield entry
                else:
                    settled.earlier += 1

    def download(
        self, entries: Iterable[Download], advance: Callable[[], None], *, is_last: bool
    ) -> list[Download]:
        """Settle the entries of some hosts. Returns those that now lead to another, unless `is_last`."""
        return Round(self.into, self.rules, self.time, advance, is_last=is_last).download(entries)

    def finish(self, earlier: int) -> CrawlSummary:
        """Mark duplicates, which different workers may have fetched, and count this run's lines."""
        with closing(manifest.Manifest(self.into)) as known:
            repeats = list(known.repeats())
        for repeat in repeats:
            repeat.status, repeat.reason = "duplicate", "another URL gave the same bytes"
        manifest.write_page(self.into, repeats, self.time)
        with closing(manifest.Manifest(self.into)) as known:
            return CrawlSummary(counts=known.counts(self.time), earlier=earlier)

    def _is_open(self, entry: Download, known: manifest.Manifest) -> bool:
        """Whether a URL needs a new line. If that takes no request, the entry gets its status here."""
        if (before := known.at(entry.url)) is None:
            return True
        if not before.path:
            return self._is_let_in_now(entry, before) or (
                known.is_of_format_1(entry.url) and _may_have_been_asked_wrongly(entry, before)
            )
        if not files.stat(stored := files.join(self.into, before.path)):
            return True
        entry.credit.source = entry.credit.source or before.credit.source
        if entry.credit == before.credit:
            return False
        if entry.status == "unlicensed":  # the source has corrected itself
            files.delete(stored)
        else:
            entry.status, entry.path, entry.location = before.status, before.path, before.location
        return True

    def _is_let_in_now(self, entry: Download, before: Download) -> bool:
        """Whether this run may get a photo that an earlier one did not."""
        by_status = {
            "failed": True,
            "unlicensed": not entry.status,
            "private": self.rules.allow_private,
            "blurred": self.rules.keep_blurred,
            "too_large": self.rules.max_megabytes > TooLargeError.limit_in(before.reason),
        }
        return by_status.get(before.status, False)


def _may_have_been_asked_wrongly(entry: Download, before: Download) -> bool:
    """Whether a line of format 1 may record a fault of that release's crawler, and not of the URL.

    It normalised URLs, returned no cookies, knew one size of each photo, and took a bad certificate
    for a bad URL.
    """
    if before.status == "invalid":
        return bool(host_of(entry))
    return before.status in {"forbidden", "missing"} and (
        has_fragile_spelling(entry.url)
        or "?" in before.location  # a redirect's signature, stored as it was respelled
        or before.reason.startswith(TOO_MANY_REDIRECTS)
        or bool(entry.visit.smaller_sizes)
    )
