"""Parses server-sent events as bytes, so that a large result is neither decoded nor copied more than it must be."""

from collections import deque
from typing import NamedTuple


class Event(NamedTuple):
    kind: bytes
    data: bytes


class EventParser:
    def __init__(self, last_id: str = "") -> None:
        self.events: deque[Event] = deque()
        self.size = 0
        """How much of an unfinished event is held."""
        self.last_id = last_id
        self.retry: float | None = None
        """How many seconds the server wants before a reconnection."""
        self._id = last_id
        self._kind = b""
        self._data: list[bytes] = []
        self._data_size = 0
        self._pieces: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> None:
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\n" in chunk:
            first, *lines, chunk = chunk.split(b"\n")
            self._take(b"".join([*self._pieces, first]))
            self._pieces.clear()
            for line in lines:
                self._take(line)
            self.size = self._data_size
        if chunk:
            self._pieces.append(chunk)
            self.size += len(chunk)

    def _take(self, line: bytes) -> None:
        if not line:
            self._dispatch()
            return
        colon = line.find(b":")
        if colon < 0:
            colon = len(line)
        name = line[:colon].removeprefix(b"\xef\xbb\xbf")
        value = line[colon + (2 if line.startswith(b" ", colon + 1) else 1) :]
        if name == b"data":
            self._data.append(value)
            self._data_size += len(value) + 1
        elif name == b"event":
            self._kind = value
        elif name == b"id" and (text := value.decode(errors="replace")).isprintable():
            self._id = text
        elif name == b"retry" and value.isdigit():
            self.retry = int(value[:9]) / 1000

    def _dispatch(self) -> None:
        self.last_id = self._id
        # An event with no data only primes the id.
        if (data := b"\n".join(self._data)) and not data.isspace():
            self.events.append(Event(self._kind or b"message", data))
        self._kind, self._data, self._data_size = b"", [], 0
