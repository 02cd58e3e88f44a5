"""Tells public addresses from private ones, so that a public server cannot aim Keyspan at the user's own network."""

import asyncio
import ipaddress
import socket
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from keyspan.errors import Problem
from keyspan.net.http import trust
from keyspan.net.route import Route
from keyspan.text import one_line
from keyspan.urls import is_loopback

_LOOKUP_SECONDS = 5
_HANDSHAKE_SECONDS = 5


@dataclass
class ServerLocation:
    """Whether a server is on the user's own network. It is decided once, and then stored with the sign-in."""

    is_private: bool | None = None
    """None until it is known."""

    async def find(self, url: str, route: Route) -> bool | None:
        """Return `is_private`, after trying to learn it if it is not known."""
        if self.is_private is None:
            self.is_private = await _answers_privately(URL(url), route)
        return self.is_private


async def _answers_privately(url: URL, route: Route) -> bool | None:
    """Whether the server shows its certificate at a private address. Its owner can make its DNS say anything."""
    host = url.raw_host or ""
    if is_loopback(host):
        return True
    with suppress(ValueError):
        return not _is_public(host)
    if not (addresses := await _look_up(host)):
        return None
    if any(map(_is_public, addresses)):
        return False
    context = trust(route.ca_file, route.environment_ca_files)
    for address in addresses:
        with suppress(OSError):
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                connection, _ = await asyncio.get_running_loop().create_connection(
                    asyncio.Protocol, address, url.port or 443, ssl=context, server_hostname=host.rstrip(".")
                )
            connection.abort()
            return True
    return None


async def require_public(host: str) -> None:
    """Refuse a host with a private address. A name that does not resolve passes, since only a proxy can reach it."""
    _check(host, await _look_up(host))


class PublicResolver(aiohttp.ThreadedResolver):
    """Refuses private addresses as it resolves, since a second look-up may answer differently."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        results = await super().resolve(host, port, family)
        _check(host, [result["host"] for result in results])
        return results


async def _look_up(host: str) -> list[str]:
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [str(address[0]) for *_, address in found]


def _check(host: str, addresses: list[str]) -> None:
    if not all(map(_is_public, addresses)):
        raise Problem(
            f"A server that is not known to be private sent Keyspan to {one_line(host)}, which is a private address.",
            "If that is your own sign-in server, name it with --issuer. If the server is on your network too, "
            "check that it is up, and sign in again from there.",
        )


def _is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_global
