"""Searching Flickr, past its cap of 4,000 results a query."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import aiohttp
import tenacity

from beam_jobs.crawl.licences import FLICKR_LICENCES, licence_kind
from beam_jobs.crawl.options import FlickrSearch, Rules
from beam_jobs.crawl.politeness import retry_after
from beam_jobs.crawl.web import PrivateAddressError, open_session
from schemas.crawl_pb2 import Download
from schemas.index_pb2 import Credit
from sr_engine.errors import ScenesrError, UsageError

_CAP, _PAGE = 4000, 500
_CALL_SECONDS = 1.0  # a key gets 3,600 calls an hour
_SIZES = ("url_o", "url_k", "url_h", "url_l", "url_c", "url_z")  # owners may withhold the larger
_BAD_KEY, _PASSING = 100, {0, 10, 105}

logger = logging.getLogger(__name__)

Page = dict[str, Any]


class _BusyError(ScenesrError):
    """Flickr may answer later."""


def check_search(search: FlickrSearch) -> None:
    if not (search.text or search.tags or search.bbox or search.since or search.until):
        raise UsageError(
            "say what to search Flickr for: --text, --tags, --bbox, --since or --until"
        )
    if not os.environ.get("FLICKR_API_KEY"):
        raise UsageError("set FLICKR_API_KEY to a key from flickr.com/services")


def search_flickr(search: FlickrSearch, rules: Rules) -> Iterator[Download]:
    check_search(search)
    with asyncio.Runner() as runner:
        client = runner.run(_Client.open(search, rules))
        try:
            seen = set()
            for photo in _photos(
                lambda *window: runner.run(client.page(*window)), 1, int(time.time())
            ):
                if photo["id"] not in seen:
                    seen.add(photo["id"])
                    yield _download(photo)
        finally:
            runner.run(client.session.close())


def _photos(page: Callable[[int, int, int], Page], first: int, last: int) -> Iterator[Page]:
    """Halve a window of upload times, both ends included, until it holds no more than the cap."""
    opening = page(first, last, 1)
    total = int(opening["total"])
    if total > _CAP and first < last:
        middle = (first + last) // 2
        yield from _photos(page, first, middle)
        yield from _photos(page, middle + 1, last)
        return
    if total > _CAP:
        logger.warning("%d photos were uploaded in one second; Flickr gives only %d.", total, _CAP)
    yield from opening["photo"]
    # Searches by place come in smaller pages than were asked for.
    for number in range(2, min(int(opening["pages"]), _CAP // int(opening["perpage"])) + 1):
        yield from page(first, last, number)["photo"]


def _download(photo: Page) -> Download:
    page = f"https://www.flickr.com/photos/{photo['owner']}/{photo['id']}"
    licence = FLICKR_LICENCES.get(
        str(photo.get("license")), f"Flickr licence {photo.get('license')}"
    )
    credit = Credit(author=photo.get("ownername") or photo["owner"], license=licence, source=page)
    if url := next(filter(None, map(photo.get, _SIZES)), None):
        return Download(url=url, credit=credit)
    return Download(url=page, credit=credit, status="tiny", reason="Flickr offers no large size")


class _Client:
    """Its errors never quote a URL, since that holds the key."""

    def __init__(self, session: aiohttp.ClientSession, search: FlickrSearch, rules: Rules) -> None:
        self.session, self._endpoint, self._next_call = session, search.endpoint, 0.0
        self._interval = (
            0 if rules.host_rate == float("inf") else max(_CALL_SECONDS, 1 / rules.host_rate)
        )
        wanted = (
            number
            for number, name in FLICKR_LICENCES.items()
            if licence_kind(name) in rules.kinds()
        )
        parameters = {
            "method": "flickr.photos.search",
            "format": "json",
            "nojsoncallback": "1",
            "media": "photos",
            "sort": "date-posted-asc",
            "per_page": str(_PAGE),
            "extras": ",".join(("license", "owner_name", *_SIZES)),
            "license": ",".join(wanted),
            "text": search.text,
            "tags": search.tags,
            "tag_mode": search.tags and "all",
            "bbox": search.bbox,
            "min_taken_date": f"{search.since} 00:00:00" if search.since else "",
            "max_taken_date": f"{search.until} 23:59:59" if search.until else "",
        }
        self._parameters = {name: value for name, value in parameters.items() if value}

    @classmethod
    async def open(cls, search: FlickrSearch, rules: Rules) -> "_Client":
        return cls(open_session(rules), search, rules)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_BusyError),
        wait=tenacity.wait_exponential(0.25),
        stop=tenacity.stop_after_attempt(7),
        reraise=True,
    )
    async def page(self, first: int, last: int, number: int) -> Page:
        await asyncio.sleep(self._next_call - time.time())
        self._next_call = time.time() + self._interval
        window = {"min_upload_date": first, "max_upload_date": last, "page": number}
        parameters: Page = {
            **self._parameters,
            **window,
            "api_key": os.environ["FLICKR_API_KEY"].strip(),
        }
        try:
            async with self.session.get(
                self._endpoint, params=parameters, allow_redirects=False
            ) as response:
                if response.status != 200:
                    self._next_call += retry_after(response.headers)
                    raise _BusyError(f"Flickr answered with HTTP {response.status}")
                answer = await response.json(content_type=None)
        except PrivateAddressError as error:
            raise UsageError(str(error)) from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise _BusyError(f"Flickr did not answer ({type(error).__name__})") from None
        if answer.get("stat") == "ok":
            return answer["photos"]
        if answer.get("code") == _BAD_KEY:
            raise UsageError("Flickr refused the key in FLICKR_API_KEY")
        fault = _BusyError if answer.get("code") in _PASSING else UsageError
        raise fault(f"Flickr's error {answer.get('code')}: {answer.get('message')}")
