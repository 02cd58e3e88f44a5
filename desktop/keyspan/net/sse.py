"""Parses server-sent events as bytes, so that a large result is neither decoded nor copied more than it must be."""

import io
from collections import deque
from typing import NamedTuple


class Event(NamedTuple):
    """One server-sent event."""

    kind: bytes
    data: bytes


class EventParser:
    """Collects complete events in `events`, from chunks that may end anywhere."""

    def __init__(self, last_id: str = "", retry: float | None = None) -> None:
        self.events: deque[Event] = deque()
        self.size = 0
        """How much of an unfinished event is held."""
        self.last_id = last_id
        self.retry = retry
        """How many seconds the server wants before a reconnection."""
        self._id = last_id
        self._kind = b""
        self._data = io.BytesIO()
        self._has_data = False
        self._line = bytearray()  # The unfinished line, unless it is data: that goes straight into place.
        self._in_data = False
        self._after_return = False

    @property
    def has_begun(self) -> bool:
        """Whether part of an event has arrived."""
        return self.size > 0

    def feed(self, chunk: bytes) -> None:
        """Parse the next chunk."""
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *ended, rest = chunk.split(b"\n") if b"\n" in chunk else [chunk]
        for piece in ended:
            if self._in_data:
                self._data.write(piece)
                self._in_data = False
            else:
                self._take(bytes(self._line) + piece)
                self._line.clear()
        if self._in_data:
            self._data.write(rest)
        else:
            self._line += rest
            if len(self._line) > len(b"data:") and self._line.startswith(b"data:"):
                self._take(bytes(self._line))
                self._line.clear()
                self._in_data = True
        self.size = self._data.tell() + len(self._line)

    def _take(self, line: bytes) -> None:
        if not line:
            self._dispatch()
            return
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.write(b"\n" + value if self._has_data else value)
            self._has_data = True
        elif name == b"event":
            self._kind = value
        elif name == b"id" and (text := value.decode(errors="replace")).isprintable():
            self._id = text
        elif name == b"retry" and value.isdigit():
            self.retry = int(value[:9]) / 1000

    def _dispatch(self) -> None:
        self.last_id = self._id
        # An event with no data only primes the id.
        if (data := self._data.getvalue()) and not data.isspace():
            self.events.append(Event(self._kind or b"message", data))
        self._kind, self._data, self._has_data = b"", io.BytesIO(), False
