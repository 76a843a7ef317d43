"""What a site's owner may ask of a crawler: X-Robots-Tag, Retry-After and a gentle pace."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC
from email.utils import parsedate_to_datetime

from beam_jobs.crawl.web import AGENT

MOST_CONNECTIONS = 128
LONGEST_WAIT = 120.0
"""Seconds. A host that asks for more is left to a later run."""
FIRST_BACKOFF = 1.0
"""Seconds. The pause after an HTTP 429 that names none."""

_REFUSALS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_DIRECTIVES_WITH_VALUES = ("unavailable_after", "max-")
_WORD_AND_COLON = re.compile(r"""([^\s,;:"']+)(\s*:)?""")
_AGENT_NAME = re.compile(r"\*|[a-z][\w./-]*")  # unlike the hours and minutes of a date
_SECONDS = re.compile(r"\d+(\.\d+)?")


class HostPausedError(Exception):
    """The host asked for a longer pause than a run will wait."""


class Pace:
    """Spaces the requests to one host: `rate` a second, and as many at once."""

    def __init__(self, rate: float) -> None:
        self.interval, self.not_before = 1 / rate, 0.0
        self._connections = asyncio.Semaphore(math.ceil(min(rate, MOST_CONNECTIONS)))
        self._last = time.time()  # an earlier round may have only just left this host
        self._backoff = FIRST_BACKOFF

    def slow_to(self, interval: float) -> None:
        """Obey a crawl delay. The request after the one for robots.txt still keeps the old pace."""
        if interval > self.interval:
            self._last -= interval - self.interval
            self.interval = interval

    def pause(self, seconds: float) -> None:
        self.not_before = max(self.not_before, time.time() + seconds)

    def back_off(self, asked: float) -> None:
        """After an HTTP 429, pause for the seconds asked, or else twice as long as the last time."""
        if asked:
            self.pause(asked)
        elif time.time() >= self.not_before:  # requests that were in flight together count once
            self.pause(self._backoff)
            self._backoff *= 2

    def reset_backoff(self) -> None:
        self._backoff = FIRST_BACKOFF

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until a request may be made. Raises `HostPausedError` if that is far off."""
        async with self._connections:
            while (wait := max(self.not_before, self._last + self.interval) - time.time()) > 0:
                if wait > LONGEST_WAIT:
                    raise HostPausedError
                await asyncio.sleep(wait)
            self._last = time.time()
            yield


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks to wait, given as a number or a date; else 0."""
    value = headers.get("Retry-After", "").strip()
    if _SECONDS.fullmatch(value):
        return float(value)
    try:
        date = parsedate_to_datetime(value)
    except ValueError, OverflowError:
        return 0
    # An HTTP date is in GMT even in the forms that do not say so (RFC 9110, section 5.6.7).
    return max(date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time(), 0)


def refusal(robots_tags: Iterable[str]) -> str | None:
    """The directive, if any, by which X-Robots-Tag headers opt out for all agents or for ours."""
    for header in robots_tags:
        for agent, directive in _directives(header):
            if agent in (AGENT, "*") and directive in _REFUSALS:
                return directive
    return None


def _directives(header: str) -> Iterator[tuple[str, str]]:
    """Each word with the agent that it is for. Commas, semicolons and spaces all separate them."""
    agent, words = "*", iter(_WORD_AND_COLON.findall(header.lower()))
    for word, colon in words:
        if not colon:
            yield agent, word
        elif word.startswith(_DIRECTIVES_WITH_VALUES):
            next(words, None)  # its value, which may be "none"
        elif _AGENT_NAME.fullmatch(word):
            agent = word.partition("/")[0]
