"""Reaches the hub, starting it if need be."""

import os

from keyspan import __version__
from keyspan.channel.frames import HELLO, REFUSED, pack_fields
from keyspan.channel.home import log_folder
from keyspan.channel.stream import Stream
from keyspan.errors import HubDown, Problem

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


def dial(purpose: dict[str, str], *, start: bool = True) -> Stream:
    """Return a channel that the hub has accepted. `purpose` holds the client's role and its arguments."""
    hello = pack_fields({"version": __version__, **purpose, **_desktop()})
    for _ in range(_ATTEMPTS):
        try:
            stream = Stream()
        except OSError:
            if not start:
                break
            from keyspan.channel.programs import start_hub  # Slow to import, and seldom needed.

            start_hub()
            continue
        if _greet(stream, hello):
            return stream
    if not start:
        raise HubDown("Keyspan's hub is not running.", "Start it with: keyspan hub start")
    raise HubDown("Keyspan's hub does not answer.", f"See the log in {log_folder()}.")


def refusal(payload: bytes) -> Problem:
    what, _, remedy = payload.decode().partition("\0")
    return Problem(what, remedy)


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
        raise refusal(answer[2])
    return False


def _desktop() -> dict[str, str]:
    """The hub is often started with a bare environment, so every client lends it what it has."""
    found = {name: os.environ.get(name) or os.environ.get(name.lower()) for name in DESKTOP_VARIABLES}
    found["ssh"] = os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")
    return {name: value for name, value in found.items() if value}
