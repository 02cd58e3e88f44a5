"""The one place that opens connections, so that the proxy and the trust store apply to every leg.

Slow to import: load it with `preload`.
"""

import asyncio
import functools
import socket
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
from keyspan.net.route import Route
from keyspan.urls import host

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 600
_READ_AHEAD = 64 * 1024
# A running call has no deadline, so only the kernel can tell that its server has silently gone.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_NOT_PEM = "it holds no intact certificate in PEM form (which Windows calls Base-64 X.509), saved as ASCII or UTF-8"
_NOT_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Response:
    """An HTTP response whose body has yet to be read."""

    __slots__ = ("_response", "auth", "headers", "stall_seconds", "status")

    auth: RequestAuth
    stall_seconds: float
    """What the request carried, and how long a message may pause once it has begun. `Endpoint` sets them."""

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
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._proxy_for = functools.lru_cache(8)(route.proxy_for)
        tracing = aiohttp.TraceConfig()
        if before_send:
            tracing.on_connection_create_end.append(lambda *_: before_send())
        self._cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        # A GET may be a stream that lasts for hours, so it must not take a warm connection from the calls.
        self._for_gets, self._for_calls = (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,
                    keepalive_timeout=_IDLE_SECONDS,
                    socket_factory=_keepalive_socket,
                    resolver=resolver or aiohttp.ThreadedResolver(),
                ),
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
                cookie_jar=self._cookies,
                headers={"User-Agent": f"Keyspan/{__version__}"},
                trace_configs=[tracing] if before_send else None,
                max_field_size=65536,
                read_bufsize=_READ_AHEAD,
            )
            for _ in range(2)
        )

    async def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        """Send a request once, following no redirect."""
        proxy = self._proxy_for(url)
        try:
            address = _address(url)
            uses_tls = address.scheme == "https" or (proxy and proxy.startswith("https:"))
            response = await (self._for_gets if method == "GET" else self._for_calls).request(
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
        self._responses.add(response)
        return Response(response)

    def take_cookies(self, other: "Pool") -> None:
        """Copy the cookies of the pool that this one replaces."""
        self._cookies.update_cookies({cookie.key: cookie for cookie in other._cookies})

    async def close(self) -> None:
        """Close every connection, and so end the responses that are being read."""
        for response in list(self._responses):  # Closing only the session would leave their readers waiting for ever.
            response.close()
        await self._for_gets.close()
        await self._for_calls.close()


@functools.cache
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
            f"{ca_file} cannot be used: {cause}.", action=Action.setting("ca-file", "PATH", "choose another")
        ) from None
    return context


@functools.lru_cache(256)
def _address(url: str) -> URL:
    return URL(url, encoded=url.isascii())  # As typed: servers tell %2F from /.


def _keepalive_socket(info: tuple[Any, ...]) -> socket.socket:
    connection = socket.socket(*info[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEPALIVE.items():
        with suppress(AttributeError, OSError):  # Not every system has them all.
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return connection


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
            action=Action.setting("ca-file", "PATH", "trust your company's own authority, if it has one"),
        )
    if isinstance(error, aiohttp.ClientSSLError):
        return NotSent(f"No TLS connection could be made to {server}.", "Check the URL's scheme and port.")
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
