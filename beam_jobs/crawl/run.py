"""One run of `crawl`: what to fetch, fetching and judging it, and counting."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from beam_jobs.crawl.fetching import Fetcher, Keep, RefusedError, web_url
from beam_jobs.crawl.flickr import search_flickr
from beam_jobs.crawl.frontier import frontier
from beam_jobs.crawl.lists import read_list
from beam_jobs.crawl.options import FlickrSearch, Rules
from beam_jobs.crawl.web import open_session
from beam_jobs.storage import files, manifest
from beam_jobs.storage.photos import PhotoFaultError, content_id, one_photo
from schemas.crawl_pb2 import CrawlSummary, Download
from sr_engine.compute import CORES
from sr_engine.errors import ImageError
from sr_engine.features import sharpness
from sr_engine.imaging.colour import luma
from sr_engine.imaging.decode import decode

LEAST_LONG_SIDE, LEAST_SHORT_SIDE = 256, 64
_WAITING = 1024  # URLs in hand at once, so that a slow host does not hold up the others
_PAGE_LINES, _PAGE_SECONDS = 5000, 3

Source = str | FlickrSearch


@dataclass(frozen=True)
class Crawl:
    """Its steps may run in different processes."""

    into: str
    rules: Rules
    time: int

    def plan(self, source: Source) -> Iterator[Download | int]:
        """Each URL that is still open, with a status if it needs no request; then how many are not."""
        entries = (
            read_list(source, self.rules.url_column)
            if isinstance(source, str)
            else search_flickr(source, self.rules)
        )
        wanted, earlier = itertools.islice(entries, self.rules.limit), 0
        with closing(manifest.Manifest(self.into)) as known:
            for entry in frontier(wanted, self.rules, may_break_off=not isinstance(source, str)):
                if self._is_open(entry, known.at(entry.url)):
                    yield entry
                else:
                    earlier += 1
        yield earlier

    def download(
        self, entries: Iterable[Download], advance: Callable[[], None], *, last: bool
    ) -> list[Download]:
        """Settle the entries of some hosts. Returns those that now lead to another, unless `last`."""
        with ThreadPoolExecutor(CORES + 2) as pool:
            return asyncio.run(self._download(iter(entries), advance, last, pool))

    def finish(self, earlier: int) -> CrawlSummary:
        """Only now can copies that different workers fetched be told apart."""
        with closing(manifest.Manifest(self.into)) as known:
            repeats = list(known.repeats())
        for repeat in repeats:
            repeat.status, repeat.reason = "duplicate", "another URL gave the same bytes"
        manifest.write_page(self.into, repeats, self.time)
        with closing(manifest.Manifest(self.into)) as known:
            return CrawlSummary(counts=known.counts(self.time), earlier=earlier)

    def _is_open(self, entry: Download, before: Download | None) -> bool:
        """Whether a URL needs a new line. If that takes no request, the entry gets its status here."""
        if before is None:
            return True
        if not before.path:
            may_differ_now = {
                "failed": True,
                "unlicensed": not entry.status,
                "private": self.rules.allow_private,
                "blurred": self.rules.keep_blurred,
                "too_large": self.rules.max_megabytes > Rules.max_megabytes,
            }
            return may_differ_now.get(before.status, False)
        if not files.stat(stored := files.join(self.into, before.path)):
            return True
        if (before.credit.license, before.credit.author) == (
            entry.credit.license,
            entry.credit.author,
        ):
            return False
        if entry.status == "unlicensed":  # the source has corrected itself
            files.delete(stored)
        else:
            entry.status, entry.path = before.status, before.path
            entry.credit.source = entry.credit.source or before.credit.source
        return True

    async def _download(
        self,
        entries: Iterator[Download],
        advance: Callable[[], None],
        last: bool,
        pool: ThreadPoolExecutor,
    ) -> list[Download]:
        onward: list[Download] = []
        page: list[Download] = []
        turned, loop = time.monotonic(), asyncio.get_running_loop()

        async def keep(entry: Download, body: bytes) -> None:
            await loop.run_in_executor(pool, self._keep, entry, body)

        async def work(fetcher: Fetcher) -> None:
            nonlocal page, turned
            for entry in entries:
                if not entry.status:
                    await _fetch(fetcher, entry, partial(keep, entry), last)
                if not entry.status:
                    onward.append(entry)
                    continue
                page.append(entry)
                advance()
                if len(page) >= _PAGE_LINES or time.monotonic() - turned > _PAGE_SECONDS:
                    full, page, turned = page, [], time.monotonic()
                    manifest.write_page(self.into, full, self.time)

        async with open_session(self.rules) as session:
            fetcher = Fetcher(session, self.rules)
            for host, until in manifest.pauses(self.into).items():
                fetcher.paces[host].rest(until - time.time())
            try:
                await asyncio.gather(*(work(fetcher) for _ in range(_WAITING)))
            finally:
                manifest.write_page(self.into, page, self.time)
                for resting, pace in fetcher.paces.items():
                    if resting and pace.not_before > time.time():
                        manifest.note_pause(self.into, resting, pace.not_before)
        return onward

    def _keep(self, entry: Download, body: bytes) -> None:
        """Store the original bytes if they are a photo worth having."""
        try:
            with one_photo():
                image = decode(body, long_side=sharpness.LONG_SIDE)
                is_soft = not self.rules.keep_blurred and sharpness.is_blurred(luma(image.rgb()))
        except ImageError as error:
            entry.status = "failed" if isinstance(error, PhotoFaultError) else "unreadable"
            entry.reason = str(error)
            return
        short, long = sorted(image.full_size)
        if long < LEAST_LONG_SIDE or short < LEAST_SHORT_SIDE:
            entry.status, entry.reason = "tiny", f"{long} x {short} pixels"
        elif is_soft:
            entry.status, entry.reason = "blurred", "no part of it is sharp"
        else:
            entry.path = manifest.photo_path(content_id(body), image.extension)
            files.write(files.join(self.into, entry.path), body)
            entry.status = "ok"


async def _fetch(fetcher: Fetcher, entry: Download, keep: Keep, last: bool) -> None:
    """The entry ends with a status, or else with a location on another host."""
    try:
        url = web_url(entry.location or entry.url)
        # A query string may be a signature, and credits get passed on.
        entry.credit.source = entry.credit.source or str(url.with_user(None).with_query(None))
        if onward := await fetcher.fetch(url, keep):
            if last:
                raise RefusedError("missing", "too many redirects between hosts")
            entry.location = str(onward)
    except RefusedError as refused:
        entry.status, entry.reason = refused.args
