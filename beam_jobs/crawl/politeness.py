"""What a site's owner may ask of a crawler: robots.txt, X-Robots-Tag, Retry-After and a gentle pace."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime

from beam_jobs.crawl.web import AGENT

MOST_CONNECTIONS = 128
LONGEST_WAIT = 120.0
"""Seconds. A host that asks for more is left to a later run."""
_REFUSALS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_DIRECTIVES_WITH_VALUES = {
    "unavailable_after",
    "max-snippet",
    "max-image-preview",
    "max-video-preview",
}


class HostRestingError(Exception):
    """The host asked for a longer pause than a run will wait."""


class Pace:
    """Spaces the requests to one host."""

    def __init__(self, rate: float) -> None:
        self.interval, self.not_before = 1 / rate, 0.0
        self._connections = asyncio.Semaphore(math.ceil(min(rate, MOST_CONNECTIONS)))
        self._last = time.time()  # an earlier round may have only just left this host

    def slow_to(self, interval: float) -> None:
        """From the next request on: the one for robots.txt could not have known."""
        if interval > self.interval:
            self._last -= interval - self.interval
            self.interval = interval

    def rest(self, seconds: float) -> None:
        self.not_before = max(self.not_before, time.time() + seconds)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._connections:
            while (wait := max(self.not_before, self._last + self.interval) - time.time()) > 0:
                if wait > LONGEST_WAIT:
                    raise HostRestingError
                await asyncio.sleep(wait)
            self._last = time.time()
            yield


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks to wait, given as a number or a date; else 0."""
    value = headers.get("Retry-After", "").strip()
    try:
        return (
            float(value)
            if value.isdecimal()
            else max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
        )
    except ValueError:
        return 0


def refusal(robots_tags: Iterable[str]) -> str | None:
    """The directive, if any, by which X-Robots-Tag headers opt out for all agents or for ours."""
    for header in robots_tags:
        agent = AGENT
        for part in header.lower().split(","):
            name, colon, rest = (piece.strip() for piece in part.partition(":"))
            if colon and name not in _DIRECTIVES_WITH_VALUES and " " not in name:
                agent, name = name, rest
            if agent in (AGENT, "*") and name in _REFUSALS:
                return name
    return None
