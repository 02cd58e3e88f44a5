"""Serves an ASGI app on loopback, on a thread of its own."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from typing import Any

import uvicorn
from starlette.types import ASGIApp


def listen(port: int = 0) -> socket.socket:
    """Return a listening socket on 127.0.0.1. By default the system picks the port."""
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets that it made.
    return listener


class LoopbackServer(uvicorn.Server):
    """A uvicorn server that is serving as soon as it is made. `options` are uvicorn's."""

    def __init__(self, app: ASGIApp, listener: socket.socket, **options: Any) -> None:
        super().__init__(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1, **options))
        self._serving: Future[None] = Future()
        self._stopping: Future[None] = Future()
        self._thread = threading.Thread(target=self.run, args=([listener],), name="keyspan-demo", daemon=True)
        self._thread.start()
        self._serving.result(timeout=30)

    def stop(self) -> None:
        """Stop serving, and wait for the thread to end."""
        if not self._stopping.done():
            self._stopping.set_result(None)
        self._thread.join()

    async def main_loop(self) -> None:
        self._serving.set_result(None)
        await asyncio.wrap_future(self._stopping)
        for connection in list(self.server_state.connections):  # Event streams never end by themselves.
            connection.transport.abort()
