"""An HTTP client that cannot be steered to private addresses."""

import importlib.metadata
import ipaddress
import math
import socket
from typing import Any

import aiohttp

from beam_jobs.crawl.options import Rules

AGENT = "scenesr"
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class PrivateAddressError(Exception):
    """A host is, or resolves to, an address that is not on the public internet."""


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or wrapped:
            address = inner
        elif address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def open_session(rules: Rules) -> aiohttp.ClientSession:
    def checked_socket(info: tuple[Any, ...]) -> socket.socket:
        # This sees the very address about to be dialled, so no name or redirect gets around it.
        family, kind, protocol, _, (address, *_) = info
        if not (rules.allow_private or is_public(address)):
            raise PrivateAddressError(f"{address} is a private address; --allow-private permits it")
        return socket.socket(family, kind, protocol)

    contact = f"; {rules.contact}" if rules.contact else ""
    agent = f"{AGENT}/{importlib.metadata.version('scenesr')} (photo library crawler{contact})"
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            limit=0, socket_factory=checked_socket, happy_eyeballs_delay=None
        ),
        headers={"User-Agent": agent},
        timeout=aiohttp.ClientTimeout(total=None if math.isinf(rules.deadline) else rules.deadline),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


async def read_at_most(response: aiohttp.ClientResponse, limit: float) -> bytes:
    """The body, cut off soon after `limit` bytes, whatever its headers or compression claim."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)
