"""A stand-in on loopback for Flickr and for the hosts of photos, for benchmarks and tests."""

import asyncio
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

KEY = "0123456789abcdef0123456789abcdef"
_INVALID_KEY = 100  # Flickr's error code
_MOST_RESULTS, _PAGE, _GEO_PAGE = 4000, 500, 250  # Flickr's limits on a search and its pages

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass
class Site:
    url: str
    latency: float = 0
    pages: dict[str, bytes | Handler] = field(default_factory=dict)
    requests: list[tuple[float, web.Request]] = field(default_factory=list)
    flickr_photos: list[dict[str, Any]] = field(default_factory=list)
    flickr_faults: list[int] = field(default_factory=list)
    """Error codes for the next API calls; those over 400 are HTTP statuses."""
    flickr_counted: float = 1
    """The share of a search's photos that its total and its count of pages allow for."""

    def paths(self) -> list[str]:
        return [request.path for _, request in self.requests]

    async def handle(self, request: web.Request) -> web.StreamResponse:
        self.requests.append((time.monotonic(), request))
        await asyncio.sleep(self.latency)
        if request.path == "/services/rest/":
            return self._search(request)
        page = self.pages.get(request.path)
        return (
            await page(request)
            if callable(page)
            else web.Response(body=page, status=200 if page else 404)
        )

    def _search(self, request: web.Request) -> web.Response:
        """As flickr.photos.search: errors come with HTTP 200, and results past 4,000 repeat.

        The photos are taken to be listed by relevance.
        """
        asked = request.query
        fault = (
            _INVALID_KEY
            if asked["api_key"] != KEY
            else self.flickr_faults and self.flickr_faults.pop()
        )
        if fault:
            return web.json_response(
                {"stat": "fail", "code": fault, "message": "No"},
                status=fault if fault > 400 else 200,
            )
        first, last = int(asked["min_upload_date"]), int(asked["max_upload_date"])
        found = [
            photo
            for photo in self.flickr_photos
            if first <= photo["dateupload"] <= last
            and (photo.get("misfiled") or photo["license"] in asked["license"].split(","))
            and asked.get("content_types") in (None, photo.get("content_type", "0"))
        ]
        if (order := asked.get("sort", "date-posted-desc")).startswith("date-posted"):
            found.sort(key=lambda photo: photo["dateupload"], reverse=order.endswith("desc"))
        size = min(int(asked["per_page"]), _GEO_PAGE if "bbox" in asked else _PAGE)
        start = min((int(asked["page"]) - 1) * size, _MOST_RESULTS - size)
        total = round(self.flickr_counted * len(found))
        page = {"pages": -(-total // size), "perpage": size, "total": str(total)}
        return web.json_response(
            {"stat": "ok", "photos": page | {"photo": found[start : start + size]}}
        )


@contextmanager
def local_site(address: str = "127.0.0.1") -> Iterator[Site]:
    listener, loop = socket.create_server((address, 0), backlog=1024), asyncio.new_event_loop()
    site, app = Site(f"http://{address}:{listener.getsockname()[1]}"), web.Application()
    app.router.add_get("/{path:.*}", site.handle)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener, backlog=1024).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield site
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()
