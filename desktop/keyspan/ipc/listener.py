"""The hub's side of IPC: accepts clients, and reads and writes their frames."""

import asyncio
import contextlib
import os
import socket
import sys
from collections.abc import Callable
from typing import Protocol, cast

from keyspan.errors import Problem
from keyspan.ipc.frames import HEADER, HEARTBEAT, HELLO, MAX_MESSAGE, MESSAGE, REFUSED, unpack_fields
from keyspan.system.home import run_folder

_HEARTBEAT_SECONDS = 1
_GATHER_BELOW = 4096
_JOIN_BELOW = 65536
_FRAME_COST = 16 * 1024
_BACKLOG = MAX_MESSAGE  # How much is taken from a client that has stopped reading, before the hub stops reading too.


class Handler(Protocol):
    """Serves one client that the hub has accepted."""

    def receive(self, kind: int, frame_id: int, payload: bytes, /) -> None:
        """Handle a frame from the client."""

    def closed(self) -> object:
        """Clean up after the client has disconnected."""


class FrameProtocol(asyncio.Protocol):
    """One client's connection.

    `accept` gets the HELLO frame's fields. It returns a Handler or, to disconnect, None. A Problem is a refusal.
    """

    def __init__(self, accept: Callable[["FrameProtocol", dict[str, str]], Handler | None]) -> None:
        self.drained = asyncio.Event()
        """Set while the client keeps up with what is sent to it."""
        self.drained.set()
        self._accept = accept
        self._handler: Handler | None = None
        self._buffer = bytearray()
        self._backlog = 0
        self._gathered: list[bytes] | None = None
        self._unanswered = 0
        self._starts_heartbeat = False

    @property
    def is_open(self) -> bool:
        """Whether the client is still connected."""
        return not self._transport.is_closing()

    def gather(self) -> None:
        """Send the small frames of this turn of the loop as one write, since each write wakes the client."""
        if self._gathered is None:
            self._gathered = []
            asyncio.get_running_loop().call_soon(self._flush)

    def send(self, kind: int, frame_id: int, payload: bytes) -> None:
        """Send one frame."""
        self._unanswered -= frame_id != 0
        self._write([HEADER.pack(kind, frame_id, len(payload)), payload], len(payload))

    def send_line(self, frame_id: int, line: bytes) -> None:
        """Send a MESSAGE frame that holds `line` and a line end."""
        self._unanswered -= frame_id != 0
        self._write([HEADER.pack(MESSAGE, frame_id, len(line) + 1), line, b"\n"], len(line))

    def close(self) -> None:
        """Send what has been gathered, and disconnect."""
        self._flush()
        self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def eof_received(self) -> None:
        self.connection_lost(None)  # At once, or requests that their sender has given up on would still start.

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()
        handler, self._handler = self._handler, None
        if handler:
            handler.closed()

    def pause_writing(self) -> None:
        self.drained.clear()

    def resume_writing(self) -> None:
        self.drained.set()
        if self._backlog > _BACKLOG:
            self._transport.resume_reading()
        self._backlog = 0

    def data_received(self, data: bytes) -> None:
        if self._starts_heartbeat:
            self._starts_heartbeat = False
            asyncio.get_running_loop().call_later(_HEARTBEAT_SECONDS, self._send_heartbeat)
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER.size and not self._transport.is_closing():
            kind, frame_id, size = HEADER.unpack_from(buffer)
            if size > MAX_MESSAGE + 2:
                return self.close()
            if len(buffer) < (end := HEADER.size + size):
                break
            payload = bytes(memoryview(buffer)[HEADER.size : end])
            del buffer[:end]
            self._receive(kind, frame_id, payload)
        return None

    def _receive(self, kind: int, frame_id: int, payload: bytes) -> None:
        if self._handler:
            if not self.drained.is_set() and self._backlog <= _BACKLOG:
                self._backlog += len(payload) + _FRAME_COST
                if self._backlog > _BACKLOG:
                    self._transport.pause_reading()
            self._unanswered += 1
            self._handler.receive(kind, frame_id, payload)
            return
        hello = unpack_fields(payload) if kind == HELLO else None
        try:
            self._handler = None if hello is None else self._accept(self, hello)
        except Problem as problem:
            self.send(REFUSED, 0, f"{problem.what}\0{problem.remedy}".encode(errors="replace"))
        if self._handler:
            self._starts_heartbeat = "heartbeat" in (hello or ())
            self.send(HELLO, 0, b"")
        else:
            self.close()

    def _send_heartbeat(self) -> None:
        if self.is_open and (self._unanswered or self._buffer):
            if self.drained.is_set():
                self.send(HEARTBEAT, 0, b"")
            asyncio.get_running_loop().call_later(_HEARTBEAT_SECONDS, self._send_heartbeat)
        else:
            self._starts_heartbeat = True

    def _write(self, parts: list[bytes], size: int) -> None:
        if self._gathered is not None and size < _GATHER_BELOW:
            self._gathered += parts
            return
        self._flush()
        if not self._transport.is_closing():
            self._transport.writelines([b"".join(parts)] if size < _JOIN_BELOW else parts)

    def _flush(self) -> None:
        gathered, self._gathered = self._gathered, None
        if gathered and not self._transport.is_closing():
            self._transport.write(b"".join(gathered))


async def listen(protocol: Callable[[], FrameProtocol]) -> Callable[[], None]:
    """Accept clients of this user only, and return the function that stops that."""
    if sys.platform == "win32":
        from keyspan.ipc.pipe_listener import listen_on_pipe

        return await listen_on_pipe(protocol)
    from keyspan.ipc.unix_socket import SOCKET_NAME

    listener = socket.socket(socket.AF_UNIX)
    with contextlib.chdir(run_folder()):  # A relative address fits, however long the home's path is.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(SOCKET_NAME)
        listener.bind(SOCKET_NAME)
    return (await asyncio.get_running_loop().create_unix_server(protocol, sock=listener, backlog=1024)).close
