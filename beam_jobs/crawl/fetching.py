"""Fetching one URL, within what its host and the operator allow."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import aiohttp
import tenacity
from protego import Protego
from yarl import URL

from beam_jobs.crawl.options import Rules
from beam_jobs.crawl.politeness import (
    MOST_CONNECTIONS,
    HostRestingError,
    Pace,
    refusal,
    retry_after,
)
from beam_jobs.crawl.web import AGENT, PrivateAddressError, read_at_most

_REDIRECTS = {301, 302, 303, 307, 308}
_MOST_REDIRECTS = 5
_ROBOTS_BYTES = 512_000  # the least that RFC 9309 has a crawler read
_PLACEHOLDER = re.compile(r"/(photo_unavailable\w*\.(png|gif|jpg)|removed\.png)$")

Keep = Callable[[bytes], Awaitable[None]]


class RefusedError(Exception):
    """With a status for the manifest and a reason."""


class _PassingError(RefusedError):
    def __init__(self, reason: str) -> None:
        super().__init__("failed", reason)


def web_url(text: str | URL) -> URL:
    try:
        url = URL(text)
        if url.scheme in {"http", "https"} and url.host and url.port:
            return url.with_fragment(None)
    except ValueError:
        pass
    raise RefusedError("invalid", "not an http or https URL")


def _is_passing(status: int) -> bool:
    return status in {408, 425, 429} or (status >= 500 and status != 501)


_retrying = tenacity.retry(
    retry=tenacity.retry_if_exception_type(_PassingError),
    wait=tenacity.wait_exponential(0.5),
    stop=tenacity.stop_after_attempt(3),
    reraise=True,
)


class Fetcher:
    """The only one, among all workers, that talks to the hosts it is given."""

    def __init__(self, session: aiohttp.ClientSession, rules: Rules) -> None:
        self._session, self._rules = session, rules
        self.paces = defaultdict[str | None, Pace](lambda: Pace(rules.host_rate))
        self._robots: dict[URL, asyncio.Task[Protego]] = {}
        self._connections = asyncio.Semaphore(MOST_CONNECTIONS)

    async def fetch(self, url: URL, keep: Keep) -> URL | None:
        """Hand the body to `keep`, or say where a redirect leads if that is another host."""
        host = url.host
        for _ in range(_MOST_REDIRECTS + 1):
            if _PLACEHOLDER.search(url.path):
                raise RefusedError("placeholder", "the photo has been taken down")
            if url.host != host:
                return url
            if url.origin() not in self._robots:
                self._robots[url.origin()] = asyncio.create_task(self._read_robots(url.origin()))
            if not (await self._robots[url.origin()]).can_fetch(str(url), AGENT):
                raise RefusedError("forbidden", "robots.txt disallows it")
            if (onward := await self._photo(url, keep)) is None:
                return None
            url = onward
        raise RefusedError("missing", "too many redirects")

    @_retrying
    async def _read_robots(self, origin: URL) -> Protego:
        """As RFC 9309 has it: no file allows everything, and a server error allows nothing yet."""
        async with self._get(origin / "robots.txt", allow_redirects=True) as response:
            text = await read_at_most(response, _ROBOTS_BYTES) if response.status == 200 else b""
        robots = Protego.parse(text.decode("utf-8-sig", "replace"))
        self.paces[origin.host].slow_to(robots.crawl_delay(AGENT) or 0)
        return robots

    @_retrying
    async def _photo(self, url: URL, keep: Keep) -> URL | None:
        limit = self._rules.max_megabytes * 1e6
        async with self._get(url, allow_redirects=False) as response:
            if response.status in _REDIRECTS and "Location" in response.headers:
                return web_url(url.join(URL(response.headers["Location"])))
            if response.status != 200:
                status = "forbidden" if response.status in {401, 403, 451} else "missing"
                raise RefusedError(status, f"HTTP {response.status}")
            if directive := refusal(response.headers.getall("X-Robots-Tag", [])):
                raise RefusedError("forbidden", f"X-Robots-Tag says {directive}")
            if (response.content_length or 0) > limit or len(
                body := await read_at_most(response, limit)
            ) > limit:
                raise RefusedError("too_large", f"over {self._rules.max_megabytes:g} MB")
            await keep(body)  # within the turn, so that bodies cannot pile up in memory
            return None

    @asynccontextmanager
    async def _get(
        self, url: URL, *, allow_redirects: bool
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        pace = self.paces[url.host]
        try:
            async with (
                pace.turn(),
                self._connections,
                self._session.get(url, allow_redirects=allow_redirects) as response,
            ):
                if _is_passing(response.status):
                    pace.rest(retry_after(response.headers) or (response.status == 429))
                    raise _PassingError(f"HTTP {response.status} for {url.name}")
                yield response
        except PrivateAddressError as error:
            raise RefusedError("private", str(error)) from None
        except HostRestingError:
            raise RefusedError("failed", "the host asked for a long pause") from None
        except TimeoutError:
            raise _PassingError(f"not done within {self._rules.deadline:g} s") from None
        except (aiohttp.InvalidURL, ValueError):
            raise RefusedError("invalid", "it, or a redirect from it, is no valid URL") from None
        except aiohttp.ClientError as error:
            raise _PassingError(type(error).__name__) from None
