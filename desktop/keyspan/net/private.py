"""Tells public addresses from private ones, so that a public server cannot aim Keyspan at the user's own network."""

import asyncio
import ipaddress
import socket

import aiohttp
from aiohttp.abc import ResolveResult

from keyspan.errors import Problem
from keyspan.text import one_line

_LOOKUP_SECONDS = 5


async def is_private(host: str) -> bool:
    """Whether every address of a host is private."""
    addresses = await _look_up(host)
    return bool(addresses) and not any(map(_is_public, addresses))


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
            f"A public server sent Keyspan to {one_line(host)}, which is a private address.",
            "If that is your own sign-in server, name it with --issuer.",
        )


def _is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_global
