"""Searching Flickr, past its cap of 4,000 results a query."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Generator, Iterator
from http import HTTPStatus
from typing import Any, NamedTuple

import aiohttp
import tenacity

from beam_jobs.crawl.licences import FLICKR_LICENCES, licence_kind
from beam_jobs.crawl.options import FlickrSearch, Rules
from beam_jobs.crawl.politeness import HostPausedError, Pace, retry_after
from beam_jobs.crawl.web import PrivateAddressError, open_session
from beam_jobs.storage.keys import FLICKR_KEY, redact
from schemas.crawl_pb2 import Download, Visit
from schemas.index_pb2 import Credit
from sr_engine.errors import ScenesrError, UsageError

_CAP, _PAGE_SIZE = 4000, 500  # past the cap, a query's pages repeat
_CROWDED = 3000  # a total above this may really be above the cap, since totals run low
_CALLS_A_SECOND = 1.0  # a key gets 3,600 an hour
_TRIES, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 8, 0.25, 8
_SIZES = ("url_o", "url_k", "url_h", "url_l", "url_c", "url_z")  # owners may withhold the larger
_PHOTOGRAPHS = "0"  # the content type that leaves out screenshots and artwork
_BAD_KEY = "100"
_UNAVAILABLE = {"0", "10", "105", "106", "201"}  # the codes of errors that pass

logger = logging.getLogger(__name__)

Json = dict[str, Any]


class _Window(NamedTuple):
    """Upload times in seconds since 1970, with both ends included."""

    first: int
    last: int

    def halves(self) -> tuple[_Window, _Window]:
        """The newer half comes first."""
        middle = (self.first + self.last) // 2
        return _Window(middle + 1, self.last), _Window(self.first, middle)


ReadPage = Callable[[_Window, int], Json]


class _BusyError(ScenesrError):
    """Flickr may answer later."""


def check_search(search: FlickrSearch) -> None:
    if not (search.text or search.tags or search.bbox or search.since or search.until):
        raise UsageError(
            "say what to search Flickr for: --text, --tags, --bbox, --since or --until"
        )
    if not FLICKR_KEY.is_given():
        raise UsageError("set FLICKR_API_KEY to a key from flickr.com/services")


def search_flickr(search: FlickrSearch, rules: Rules) -> Iterator[Download]:
    """Each photo once. With a limit, those that Flickr ranks highest come first."""
    check_search(search)
    with asyncio.Runner() as runner:
        client = runner.run(_Client.open(search, rules))

        def read_page(window: _Window, number: int) -> Json:
            return runner.run(client.page(window, number))

        try:
            seen, all_time = set(), _Window(1, int(time.time()))
            for photo in _photos(read_page, all_time, best_first=rules.limit is not None):
                if photo["id"] not in seen:
                    seen.add(photo["id"])
                    yield _download(photo)
        finally:
            runner.run(client.session.close())


def _photos(read_page: ReadPage, window: _Window, *, best_first: bool = False) -> Iterator[Json]:
    """All of a window's photos, some of them twice. It is halved until each part fits one query."""
    first_page, is_one_second = read_page(window, 1), window.first == window.last
    if best_first or is_one_second or int(first_page["total"]) <= _CROWDED:
        is_whole = yield from _up_to_the_cap(read_page, window, first_page)
        if is_whole:
            return
    if is_one_second:
        logger.warning("Flickr gives only %d of the photos that were uploaded in one second.", _CAP)
        return
    for half in window.halves():
        yield from _photos(read_page, half)


def _up_to_the_cap(read_page: ReadPage, window: _Window, page: Json) -> Generator[Json, None, bool]:
    """The photos of one query, from its first page on. Returns whether there are no others.

    The count of pages runs low as the total does, so pages are read until one brings nothing new.
    """
    seen = set[str]()
    size = int(page["perpage"]) or _PAGE_SIZE  # searches by place get less than was asked for
    for number in range(1, _CAP // size + 1):
        if number > 1:
            page = read_page(window, number)
        new = [photo for photo in page["photo"] if photo["id"] not in seen]
        if not new and number >= int(page["pages"]):
            return True
        seen.update(photo["id"] for photo in new)
        yield from new
    return False


def _download(photo: Json) -> Download:
    page = f"https://www.flickr.com/photos/{photo['owner']}/{photo['id']}"
    licence = FLICKR_LICENCES.get(
        str(photo.get("license")), f"Flickr licence {photo.get('license')}"
    )
    credit = Credit(author=photo.get("ownername") or photo["owner"], license=licence, source=page)
    if urls := list(dict.fromkeys(photo[size] for size in _SIZES if photo.get(size))):
        return Download(url=urls[0], credit=credit, visit=Visit(smaller_sizes=urls[1:]))
    return Download(url=page, credit=credit, status="tiny", reason="Flickr offers no large size")


def _parameters(search: FlickrSearch, rules: Rules) -> dict[str, str]:
    """Those of flickr.photos.search that all of a search's calls share."""
    licences = (key for key, name in FLICKR_LICENCES.items() if licence_kind(name) in rules.kinds())
    ranking = "relevance" if search.text else "interestingness-desc"
    parameters = {
        "method": "flickr.photos.search",
        "format": "json",
        "nojsoncallback": "1",
        "media": "photos",
        "content_types": _PHOTOGRAPHS,
        "sort": "date-posted-desc" if rules.limit is None else ranking,
        "per_page": str(_PAGE_SIZE),
        "extras": ",".join(("license", "owner_name", *_SIZES)),
        "license": ",".join(licences),
        "text": search.text,
        "tags": search.tags,
        "tag_mode": search.tags and "all",
        "bbox": search.bbox,
        "min_taken_date": f"{search.since} 00:00:00" if search.since else "",
        "max_taken_date": f"{search.until} 23:59:59" if search.until else "",
    }
    return {name: value for name, value in parameters.items() if value}


class _Client:
    """Calls Flickr's API. Its errors never quote a URL, since that holds the key."""

    def __init__(self, search: FlickrSearch, rules: Rules) -> None:
        self._endpoint, self._key = search.endpoint, FLICKR_KEY.read()
        self._parameters = _parameters(search, rules)
        rate = rules.host_rate
        self._pace = Pace(rate if math.isinf(rate) else min(rate, _CALLS_A_SECOND))
        self.session = open_session(rules)

    @classmethod
    async def open(cls, search: FlickrSearch, rules: Rules) -> _Client:
        """A session has to be made inside its event loop."""
        return cls(search, rules)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_BusyError),
        wait=tenacity.wait_exponential(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS),
        stop=tenacity.stop_after_attempt(_TRIES),
        reraise=True,
    )
    async def page(self, window: _Window, number: int) -> Json:
        asked = {"min_upload_date": window.first, "max_upload_date": window.last, "page": number}
        # Errors come with HTTP 200.
        match await self._call({**self._parameters, **asked, "api_key": self._key}):
            case {"stat": "ok", "photos": dict(photos)}:
                return photos
            case {"code": code} if str(code) == _BAD_KEY:
                raise UsageError("Flickr refused the key in FLICKR_API_KEY")
            case {"code": code, **rest}:
                fault = _BusyError if str(code) in _UNAVAILABLE else UsageError
                raise fault(redact(f"Flickr's error {code}: {rest.get('message')}", self._key))
        raise _BusyError("Flickr's answer held no photos")

    async def _call(self, parameters: Json) -> Any:
        try:
            async with (
                self._pace.turn(),
                self.session.get(self._endpoint, params=parameters, allow_redirects=False) as reply,
            ):
                if reply.status == HTTPStatus.OK:
                    self._pace.reset_backoff()
                    return await reply.json(content_type=None)
                if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
                    self._pace.back_off(retry_after(reply.headers))
                else:
                    self._pace.pause(retry_after(reply.headers))
                raise _BusyError(f"Flickr answered with HTTP {reply.status}")
        except PrivateAddressError as error:
            raise UsageError(str(error)) from None
        except HostPausedError:
            raise ScenesrError("Flickr asked for a long pause; run this again later") from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise _BusyError(f"Flickr did not answer ({type(error).__name__})") from None
