"""Opens TCP connections and keeps the idle ones. aiohttp has no public way to reach those, so only this file does."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey

from keyspan.net import descriptors

IDLE_SECONDS = 600
# A running call has no deadline, so only the kernel can tell that its server has silently gone.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Connector(aiohttp.TCPConnector):
    """A connector with no size limit, whose idle connections can be closed. `on_release` runs as each request ends."""

    def __init__(self, resolver: AbstractResolver | None, on_release: Callable[[], None]) -> None:
        super().__init__(
            limit=0,
            keepalive_timeout=IDLE_SECONDS,
            socket_factory=_new_socket,
            resolver=resolver or aiohttp.ThreadedResolver(),
        )
        self._on_release = on_release
        descriptors.connectors.add(self)

    @property
    def is_in_use(self) -> bool:
        """Whether a request has a connection, or is making one."""
        return bool(self._acquired)

    def close_idle(self, seconds: float = 0) -> None:
        """Close the connections that have been idle for at least this long."""
        latest = time.monotonic() - seconds
        for idle in self._conns.values():
            while idle and idle[0][1] <= latest:  # The oldest comes first.
                idle.popleft()[0].abort()  # Closing TLS politely would hold the descriptor until the server answers.

    def _release(self, key: ConnectionKey, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        super()._release(key, protocol, should_close=should_close)
        if protocol.transport and (kept := protocol.transport.get_extra_info("socket")):
            descriptors.make_room(kept.fileno())

    def _release_acquired(self, key: ConnectionKey, proto: ResponseHandler) -> None:
        super()._release_acquired(key, proto)
        self._on_release()


def _new_socket(info: tuple[Any, ...]) -> socket.socket:
    descriptors.make_room()
    connection = socket.socket(*info[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEPALIVE.items():
        with suppress(AttributeError, OSError):  # Not every system has them all.
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return connection
