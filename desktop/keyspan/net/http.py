"""The one place that opens connections, so that the proxy and the trust store apply to every leg.

Slow to import: load it with `preload`.
"""

import asyncio
import errno
import functools
import re
import ssl
import sys
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import aiohttp
import truststore
from aiohttp.abc import AbstractResolver
from yarl import URL

from keyspan import __version__
from keyspan.errors import MayHaveRun, NotSent, Problem
from keyspan.model import Action
from keyspan.net.auth import RequestAuth
from keyspan.net.connector import IDLE_SECONDS, Connector
from keyspan.net.route import Route
from keyspan.urls import host

_CONNECT_SECONDS = 10
_CERTAIN_SECONDS = 1  # Some servers close an idle connection after 2 seconds, and do not say so.
_MOST_CERTAIN_SECONDS = 30  # Whatever a server says, since a gateway on the way may close it sooner.
_TRANSIT_SECONDS = 1  # The server's count began before its reply arrived, and runs until the next request does.
_READ_AHEAD = 64 * 1024
_NOT_PEM = "it holds no intact certificate in PEM form (which Windows calls Base-64 X.509), saved as ASCII or UTF-8"
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Response:
    """An HTTP response whose body has yet to be read."""

    __slots__ = ("_response", "auth", "headers", "redact", "stall_seconds", "status")

    auth: RequestAuth
    stall_seconds: float
    redact: Callable[[Any], Any]
    """`Endpoint` sets these: what the request carried, how long a message may pause, and what hides secrets in one."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers

    @property
    def ended(self) -> bool:
        """Whether the whole body has been read."""
        return self._response.content.at_eof()

    @property
    def length(self) -> int:
        """The Content-Length, which is before any decompression, or 0."""
        return self._response.content_length or 0

    @property
    def challenge(self) -> str:
        """The WWW-Authenticate headers, joined."""
        return ", ".join(self._response.headers.getall("WWW-Authenticate", ()))

    async def chunk(self, seconds: float | None = None, most: int = _READ_AHEAD) -> bytes:
        """Return more of the decompressed body, or nothing at its end."""
        content = self._response.content
        try:
            if seconds is None:
                return await content.read(most)
            async with asyncio.timeout(seconds):
                return await content.read(most)
        except (aiohttp.ClientError, OSError) as error:
            if unread := content._read_nowait(-1):  # aiohttp reports a break ahead of what arrived before it.
                return unread
            what = "stalled" if isinstance(error, TimeoutError) else "broke off"
            raise _may_have_run(f"The reply from {host(str(self._response.url))} {what}.") from None

    def close(self) -> None:
        """Release the connection. It is used again if the body had ended."""
        self._response.release()


class Pool:
    """Connections and cookies for one server. It has no size limit, so that streams cannot starve calls."""

    def __init__(
        self,
        route: Route,
        *,
        resolver: AbstractResolver | None = None,
        before_send: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`before_send` runs once a connection is made."""
        self.route = route
        self.is_retired = False
        """Whether it takes no more requests."""
        self._keep_alive = ""
        self._released = asyncio.Event()
        self._connectors = Connector(resolver, self._released.set), Connector(resolver, self._released.set)
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._proxy_for = functools.lru_cache(8)(route.proxy_for)
        tracing = aiohttp.TraceConfig()
        if before_send:
            tracing.on_connection_create_end.append(lambda *_: before_send())
        self._cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        # A GET may be a stream that lasts for hours, so it must not take a warm connection from the calls.
        self._for_gets, self._for_calls = (
            aiohttp.ClientSession(
                connector=connector,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
                cookie_jar=self._cookies,
                headers={"User-Agent": f"Keyspan/{__version__}"},
                trace_configs=[tracing] if before_send else None,
                max_field_size=65536,
                read_bufsize=_READ_AHEAD,
            )
            for connector in self._connectors
        )

    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, *, repeatable: bool = False
    ) -> Response:
        """Send a request once, following no redirect.

        Unless it is `repeatable`, it goes on no connection that the server may be closing at this moment.
        """
        proxy = self._proxy_for(url)
        session, connector = (
            (self._for_gets, self._connectors[0]) if method == "GET" else (self._for_calls, self._connectors[1])
        )
        connector.close_idle(_idle_limits(self._keep_alive)[repeatable])
        try:
            address = _address(url)
            uses_tls = address.scheme == "https" or (proxy and proxy.startswith("https:"))
            response = await session.request(
                method,
                address,
                headers=headers,
                data=aiohttp.BytesPayload(body) if body else None,
                allow_redirects=False,
                proxy=proxy,
                ssl=trust(self.route.ca_file, self.route.environment_ca_files) if uses_tls else True,
            )
        except _NOT_SENT as error:
            raise _not_sent(error, url, proxy) from None
        except (aiohttp.ClientError, OSError, ValueError):
            raise _may_have_run(f"The connection to {host(url)} broke before it answered.") from None
        if response.status == 407 and proxy:
            response.release()
            raise _proxy_refusal(407, url, proxy)
        self._keep_alive = response.headers.get("Keep-Alive", "")
        self._responses.add(response)
        return Response(response)

    def take_cookies(self, other: "Pool") -> None:
        """Copy the cookies of the pool that this one replaces."""
        self._cookies.update_cookies({cookie.key: cookie for cookie in other._cookies})

    async def retire(self) -> None:
        """Close each connection as its request ends, and return once all have."""
        self.is_retired = True
        while any(connector.is_in_use for connector in self._connectors):
            for connector in self._connectors:
                connector.close_idle()
            self._released.clear()
            await self._released.wait()
        await self._close_sessions()  # Not the responses: one that has arrived whole may yet be read.

    async def close(self) -> None:
        """Close every connection, and so end the responses that are being read."""
        self.is_retired = True
        for response in list(self._responses):  # Closing only the session would leave their readers waiting for ever.
            response.close()
        await self._close_sessions()
        self._released.set()

    async def _close_sessions(self) -> None:
        await self._for_gets.close()
        await self._for_calls.close()


@functools.lru_cache(4)
def trust(ca_file: str | None, environment_ca_files: tuple[str, ...] = ()) -> ssl.SSLContext:
    """Return the system's trust store, plus the user's certificates."""
    # Where OpenSSL finds the store, truststore adds nothing but reading it again for each connection.
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for path in environment_ca_files:
        with suppress(OSError):  # It was named for another program, and no setting here could put it right.
            context.load_verify_locations(path)
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        cause = _NOT_PEM if isinstance(error, ssl.SSLError) else error.strerror
        raise Problem(
            f"{ca_file} cannot be used: {cause}.", action=Action.setting("ca-file", "PATH", "choose another CA file")
        ) from None
    return context


@functools.lru_cache(256)
def _address(url: str) -> URL:
    return URL(url, encoded=url.isascii())  # As typed: servers tell %2F from /.


@functools.lru_cache(16)
def _idle_limits(keep_alive: str) -> tuple[float, float]:
    """Return how long a connection may have been idle for a request that cannot be repeated, and for one that can."""
    if not (stated := re.search(r"\btimeout\s*=\s*(\d{1,9})", keep_alive, re.IGNORECASE)):
        return _CERTAIN_SECONDS, IDLE_SECONDS
    seconds = max(int(stated[1]) - _TRANSIT_SECONDS, int(stated[1]) / 2)
    return min(seconds, _MOST_CERTAIN_SECONDS), seconds


def _may_have_run(what: str) -> MayHaveRun:
    return MayHaveRun(what, "The request may have run, so check before you repeat it.")


def _not_sent(error: Exception, url: str, proxy: str | None) -> NotSent:
    server = host(url)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return _proxy_refusal(error.status, url, proxy or "")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", "it failed verification")
        return NotSent(
            f"The TLS certificate of {server} is not trusted: {cause.rstrip('.')}.",
            "Your company may have its own certificate authority.",
            Action.setting("ca-file", "PATH", "add a CA file"),
        )
    if isinstance(error, aiohttp.ClientSSLError):
        return NotSent(f"No TLS connection could be made to {server}.", "Check the URL's scheme and port.")
    if getattr(error, "errno", None) == errno.EMFILE:
        return NotSent(
            f"{server} cannot be reached: Keyspan has as many connections open as this system allows.",
            "Try again when other calls have ended, or raise the limit on open files (ulimit -n).",
        )
    if proxy:
        return NotSent(
            f"{server} cannot be reached through the proxy {host(proxy)}.",
            "Check your network.",
            Action.setting("proxy", "none", "do without the proxy"),
        )
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        cause = "its name was not found"
    elif isinstance(getattr(error, "os_error", None), ConnectionRefusedError):
        cause = "it refused the connection"
    else:
        cause = "there is no connection to it"
    return NotSent(f"{server} cannot be reached: {cause}.", "Check the URL, your network and VPN, then try again.")


def _proxy_refusal(status: int, url: str, proxy: str) -> NotSent:
    if status == 407:
        return NotSent(
            f"The proxy {host(proxy)} wants a user name and password, or has refused yours.",
            "The user name goes in the proxy's address, as in http://USER@HOST:PORT.",
            Action.setting("proxy-password", "", "set the password"),
        )
    return NotSent(
        f"The proxy {host(proxy)} would not connect to {host(url)} (HTTP {status}).", "Check the URL and your network."
    )
