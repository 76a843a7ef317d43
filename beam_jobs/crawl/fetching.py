"""Fetching one URL, within what its host and the operator allow."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

import aiohttp
import tenacity
from protego import Protego
from yarl import URL

from beam_jobs.crawl.cookies import cookie_header, remember_cookies
from beam_jobs.crawl.options import Rules
from beam_jobs.crawl.politeness import (
    FIRST_BACKOFF,
    MOST_CONNECTIONS,
    HostPausedError,
    Pace,
    refusal,
    retry_after,
)
from beam_jobs.crawl.refusals import (
    TOO_MANY_REDIRECTS,
    FileRefusedError,
    RefusedError,
    ThrottledError,
    TooLargeError,
    TransientError,
)
from beam_jobs.crawl.urls import web_url
from beam_jobs.crawl.web import AGENT, PrivateAddressError, read_at_most
from schemas.crawl_pb2 import Visit

_REDIRECTS = {301, 302, 303, 307, 308}
_DENIALS = {401, 403, 451}
_TRY_AGAIN = {408, 425}
_MOST_REDIRECTS = 10
_ROBOTS_BYTES = 512_000  # the least that RFC 9309 has a crawler read
_PLACEHOLDER = re.compile(r"/(photo_unavailable\w*\.(png|gif|jpg)|removed\.png)$")
_TRIES, _FIRST_RETRY_SECONDS = 3, 0.5
_MEGABYTE = 1e6

Keep = Callable[[bytes], Awaitable[None]]

_retrying = tenacity.retry(
    retry=tenacity.retry_if_exception_type(TransientError),
    wait=tenacity.wait_exponential(_FIRST_RETRY_SECONDS),
    stop=tenacity.stop_after_attempt(_TRIES),
    reraise=True,
)


class Fetcher:
    """Fetches from some hosts. No other worker asks them for photos, so their limits are kept here."""

    def __init__(self, session: aiohttp.ClientSession, rules: Rules) -> None:
        self._session, self._rules = session, rules
        self.paces = defaultdict[str | None, Pace](lambda: Pace(rules.host_rate))
        self._robots: dict[URL, asyncio.Task[Protego]] = {}
        self._connections = asyncio.Semaphore(MOST_CONNECTIONS)

    async def fetch(self, url: URL, visit: Visit, keep: Keep) -> URL | None:
        """Hand the body to `keep`, or say where a redirect leads if that is another host.

        Cookies that are set on the way are added to `visit`. Raises `RefusedError`.
        """
        host = url.host
        for _ in range(_MOST_REDIRECTS + 1):
            if _PLACEHOLDER.search(url.path):
                raise FileRefusedError("placeholder", "the photo has been taken down")
            if url.host != host:
                return url
            await self._obey_robots(url)
            if (onward := await self._request_photo(url, visit, keep)) is None:
                return None
            url = onward
        raise RefusedError("missing", TOO_MANY_REDIRECTS)

    async def _obey_robots(self, url: URL) -> None:
        origin = url.origin()
        if origin not in self._robots:
            self._robots[origin] = asyncio.create_task(self._read_robots(origin))
        robots = await self._robots[origin]
        # The server will resolve `..` and escapes, so the rules have to allow that spelling too.
        spellings = {str(url), str(URL(str(url)))}
        if not all(robots.can_fetch(spelling, AGENT) for spelling in spellings):
            raise RefusedError("forbidden", "robots.txt disallows it")

    async def _read_robots(self, origin: URL) -> Protego:
        robots = Protego.parse((await self._robots_file(origin)).decode("utf-8-sig", "replace"))
        self.paces[origin.host].slow_to(robots.crawl_delay(AGENT) or 0)
        return robots

    @_retrying
    async def _robots_file(self, origin: URL) -> bytes:
        """By RFC 9309, section 2.3.1, a server error allows nothing for now, and a file that is
        missing or behind endless redirects allows everything.
        """
        url, visit = origin / "robots.txt", Visit()
        for _ in range(_MOST_REDIRECTS + 1):
            async with self._get(url, visit) as response:
                if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    raise TransientError(f"HTTP {response.status} for robots.txt")
                if (onward := _redirect_of(response, url)) is None:
                    is_found = response.status < HTTPStatus.MULTIPLE_CHOICES
                    return await read_at_most(response, _ROBOTS_BYTES) if is_found else b""
            url = onward
        return b""

    @_retrying
    async def _request_photo(self, url: URL, visit: Visit, keep: Keep) -> URL | None:
        async with self._get(url, visit) as response:
            if onward := _redirect_of(response, url):
                return onward
            if response.status != HTTPStatus.OK:
                status = "forbidden" if response.status in _DENIALS else "missing"
                raise FileRefusedError(status, f"HTTP {response.status}")
            if directive := refusal(response.headers.getall("X-Robots-Tag", [])):
                raise RefusedError("forbidden", f"X-Robots-Tag says {directive}")
            # Within the turn, so that bodies cannot pile up in memory.
            await keep(await self._body_of(response))
            return None

    async def _body_of(self, response: aiohttp.ClientResponse) -> bytes:
        limit = self._rules.max_megabytes * _MEGABYTE
        if (response.content_length or 0) <= limit:
            body = await read_at_most(response, limit)
            if len(body) <= limit:
                return body
        raise TooLargeError(self._rules.max_megabytes)

    @asynccontextmanager
    async def _get(self, url: URL, visit: Visit) -> AsyncIterator[aiohttp.ClientResponse]:
        """One request, in its host's turn. Any fault of the network becomes a `RefusedError`."""
        pace = self.paces[url.host]
        try:
            async with (
                pace.turn(),
                self._connections,
                self._session.get(
                    url, headers=cookie_header(visit, url), allow_redirects=False
                ) as response,
            ):
                remember_cookies(visit, response)
                _raise_if_transient(response, pace, visit)
                pace.reset_backoff()
                yield response
        except PrivateAddressError as error:
            raise RefusedError("private", str(error)) from None
        except HostPausedError:
            raise RefusedError("failed", "the host asked for a long pause") from None
        except TimeoutError:
            raise TransientError(f"not done within {self._rules.deadline:g} s") from None
        except aiohttp.ClientConnectorCertificateError:  # which is a `ValueError` too
            raise RefusedError("failed", "the host's certificate is not valid") from None
        except aiohttp.InvalidURL, ValueError:
            raise RefusedError("invalid", "it, or a redirect from it, is no valid URL") from None
        except aiohttp.ClientError as error:
            raise TransientError(type(error).__name__) from None


def is_first_of_several_sizes(visit: Visit) -> bool:
    return bool(visit.smaller_sizes) and not visit.sizes_tried


def _raise_if_transient(response: aiohttp.ClientResponse, pace: Pace, visit: Visit) -> None:
    """Also pauses the host, for as long as the response calls for."""
    status, asked = response.status, retry_after(response.headers)
    reason = f"HTTP {status} for {response.url.name}"
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        # A host may ration its originals alone, so they do not lengthen the pause for other sizes.
        if is_first_of_several_sizes(visit):
            pace.pause(asked or FIRST_BACKOFF)
        else:
            pace.back_off(asked)
        raise ThrottledError(reason)
    is_server_error = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    if status in _TRY_AGAIN or (is_server_error and status != HTTPStatus.NOT_IMPLEMENTED):
        pace.pause(asked)
        raise TransientError(reason)


def _redirect_of(response: aiohttp.ClientResponse, url: URL) -> URL | None:
    if response.status in _REDIRECTS and "Location" in response.headers:
        return web_url(response.headers["Location"], base=url)
    return None
