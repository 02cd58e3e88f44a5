"""A client's connection to the hub, which is started if need be."""

import io
import os
import sys

from keyspan import __version__
from keyspan.errors import HubDown, Problem
from keyspan.ipc.frames import HEADER, HELLO, REFUSED, frame, pack_fields
from keyspan.system.home import log_folder

if sys.platform == "win32":
    from keyspan.ipc.named_pipe import Transport
else:
    from keyspan.ipc.unix_socket import Transport

PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
DESKTOP_VARIABLES = (
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_CURRENT_DESKTOP",
    "BROWSER",
    *PROXY_VARIABLES,
    *CA_VARIABLES,
)
_ATTEMPTS = 8


class Stream:
    """Sends and receives frames, blocking. Making one raises OSError if no hub is listening."""

    def __init__(self) -> None:
        self._transport = Transport()
        self._reader = io.BufferedReader(self._transport, 65536)

    def send(self, kind: int, frame_id: int, payload: bytes) -> None:
        """Send one frame."""
        self._transport.send(frame(kind, frame_id, payload))

    def receive(self) -> tuple[int, int, bytes] | None:
        """Return the next frame's kind, id and payload, or None once the connection has closed."""
        try:
            header = self._reader.read(HEADER.size)
            if len(header) < HEADER.size:
                return None
            kind, frame_id, size = HEADER.unpack(header)
            payload = self._reader.read(size)
        except OSError:
            return None
        return (kind, frame_id, payload) if len(payload) == size else None

    def shutdown(self) -> None:
        """End the connection, waking a thread that waits in `receive`."""
        self._transport.shutdown()

    def close(self) -> None:
        """Release the socket or pipe."""
        self._reader.close()


def connect(role: dict[str, str], *, start: bool = True) -> Stream:
    """Return a stream that the hub has accepted. `role` holds the client's role and that role's arguments."""
    hello = pack_fields({"version": __version__, **role, **_desktop_variables()})
    for _ in range(_ATTEMPTS):
        try:
            stream = Stream()
        except OSError:
            if not start:
                break
            from keyspan.system.programs import start_hub  # Slow to import, and seldom needed.

            start_hub()
            continue
        if _handshake(stream, hello):
            return stream
    if not start:
        raise HubDown("Keyspan's hub is not running.", "Start it with: keyspan hub start")
    raise HubDown("Keyspan's hub does not answer.", f"See the log in {log_folder()}.")


def _handshake(stream: Stream, hello: bytes) -> bool:
    """Exchange HELLO frames. A hub that is stopping, or older than this client, disconnects instead."""
    try:
        stream.send(HELLO, 0, hello)
        answer = stream.receive()
    except OSError:
        answer = None
    if answer and answer[0] == HELLO:
        return True
    stream.close()
    if answer and answer[0] == REFUSED:
        what, _, remedy = answer[2].decode().partition("\0")
        raise Problem(what, remedy)
    return False


def _desktop_variables() -> dict[str, str]:
    """Return the variables to pass to the hub, which is often started with an almost empty environment."""
    found = {name: os.environ.get(name) or os.environ.get(name.lower()) for name in DESKTOP_VARIABLES}
    found["ssh"] = os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")
    return {name: value for name, value in found.items() if value}
