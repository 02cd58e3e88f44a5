"""Parses server-sent events as bytes, so that a large result is neither decoded nor copied more than it must be."""

from collections import deque
from typing import NamedTuple


class Event(NamedTuple):
    kind: bytes
    data: bytes


class EventParser:
    def __init__(self, last_id: str = "", retry: float | None = None) -> None:
        self.events: deque[Event] = deque()
        self.size = 0
        """How much of an unfinished event is held."""
        self.last_id = last_id
        self.retry = retry
        """How many seconds the server wants before a reconnection."""
        self._id = last_id
        self._kind = b""
        self._data: bytes | None = None
        self._more_data = bytearray()
        """The lines after the first. In a list, short ones would take many times their size."""
        self._pieces: list[bytes] = []
        self._after_return = False

    @property
    def has_begun(self) -> bool:
        return self.size > 0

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
            self.size = len(self._data or b"") + len(self._more_data)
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
        if name == b"data" and self._data is None:
            self._data = value
        elif name == b"data":
            self._more_data += b"\n" + value
        elif name == b"event":
            self._kind = value
        elif name == b"id" and (text := value.decode(errors="replace")).isprintable():
            self._id = text
        elif name == b"retry" and value.isdigit():
            self.retry = int(value[:9]) / 1000

    def _dispatch(self) -> None:
        self.last_id = self._id
        # An event with no data only primes the id.
        data = (self._data or b"") + bytes(self._more_data)
        if data and not data.isspace():
            self.events.append(Event(self._kind or b"message", data))
        self._kind, self._data = b"", None
        self._more_data.clear()
