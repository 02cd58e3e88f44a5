"""A client's blocking end of the channel. One thread may read while another writes."""

import io
import sys

from keyspan.channel.frames import HEADER, frame

if sys.platform == "win32":
    from keyspan.channel.named_pipe import Wire
else:
    from keyspan.channel.unix_socket import Wire


class Stream:
    def __init__(self) -> None:
        """Raises OSError if no hub is listening."""
        self._wire = Wire()
        self._reader = io.BufferedReader(self._wire, 65536)

    def send(self, kind: int, ticket: int, payload: bytes) -> None:
        self._wire.send(frame(kind, ticket, payload))

    def receive(self) -> tuple[int, int, bytes] | None:
        """Return the next frame's kind, ticket and payload, or None once the channel has closed."""
        try:
            header = self._reader.read(HEADER.size)
            if len(header) < HEADER.size:
                return None
            kind, ticket, size = HEADER.unpack(header)
            payload = self._reader.read(size)
        except OSError:
            return None
        return (kind, ticket, payload) if len(payload) == size else None

    def hang_up(self) -> None:
        """End the conversation, waking a thread that waits in `receive`."""
        self._wire.hang_up()

    def close(self) -> None:
        self._reader.close()
