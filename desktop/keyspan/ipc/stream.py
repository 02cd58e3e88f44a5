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
    def __init__(self) -> None:
        """Raises OSError if no hub is listening."""
        self._transport = Transport()
        self._reader = io.BufferedReader(self._transport, 65536)

    def send(self, kind: int, ticket: int, payload: bytes) -> None:
        self._transport.send(frame(kind, ticket, payload))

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
        self._transport.hang_up()

    def close(self) -> None:
        self._reader.close()


def dial(purpose: dict[str, str], *, start: bool = True) -> Stream:
    """Return a channel that the hub has accepted. `purpose` holds the client's role and its arguments."""
    hello = pack_fields({"version": __version__, **purpose, **_desktop()})
    for _ in range(_ATTEMPTS):
        try:
            stream = Stream()
        except OSError:
            if not start:
                break
            from keyspan.system.programs import start_hub  # Slow to import, and seldom needed.

            start_hub()
            continue
        if _greet(stream, hello):
            return stream
    if not start:
        raise HubDown("Keyspan's hub is not running.", "Start it with: keyspan hub start")
    raise HubDown("Keyspan's hub does not answer.", f"See the log in {log_folder()}.")


def _greet(stream: Stream, hello: bytes) -> bool:
    """A hub that is stopping, or older than this client, hangs up instead of answering."""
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


def _desktop() -> dict[str, str]:
    """The hub is often started with a bare environment, so every client lends it what it has."""
    found = {name: os.environ.get(name) or os.environ.get(name.lower()) for name in DESKTOP_VARIABLES}
    found["ssh"] = os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")
    return {name: value for name, value in found.items() if value}
