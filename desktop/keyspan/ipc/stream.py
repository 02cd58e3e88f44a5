"""A client's connection to the hub, which is started if need be."""

import _thread
import io
import os
import sys
import time

from keyspan import __version__
from keyspan.errors import HubDown, HubUnresponsive, Problem
from keyspan.ipc import proof
from keyspan.ipc.frames import HEADER, HEARTBEAT, HELLO, REFUSED, frame, pack_fields
from keyspan.system.home import log_folder, run_folder

if sys.platform == "win32":
    from keyspan.ipc.named_pipe import Transport
else:
    from keyspan.ipc.unix_socket import Transport

PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
NETWORK_VARIABLES = (*PROXY_VARIABLES, *CA_VARIABLES)
DESKTOP_VARIABLES = (
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_CURRENT_DESKTOP",
    "BROWSER",
    *NETWORK_VARIABLES,
)
_ATTEMPTS = 8
_HELLO_SECONDS = 8  # Some assistants give a server 10 seconds to start.
_SILENT_SECONDS = 15  # Longer, since giving up now fails calls that may have run.
_BUSY_ATTEMPTS = 4  # A transport waits 2 seconds each time.
_about_process = {"version": __version__, "heartbeat": "1"}


class Stream:
    """Sends and receives frames, blocking. Making one raises OSError if no hub is listening."""

    def __init__(self) -> None:
        self._transport = Transport()
        self._reader = io.BufferedReader(self._transport, 65536)
        self.timed_out = False
        """Whether `watch` has ended the connection."""
        self._sent = self._answered = self._silent_seconds = 0
        self._is_receiving = self._is_closed = False

    def send(self, kind: int, frame_id: int, payload: bytes) -> None:
        """Send one frame."""
        self._sent += 1
        self._transport.send(frame(kind, frame_id, payload))

    def receive(self) -> tuple[int, int, bytes] | None:
        """Return the next frame's kind, id and payload, or None once the connection has closed."""
        kind = HEARTBEAT
        self._is_receiving = True
        try:
            while kind == HEARTBEAT:
                header = self._reader.read(HEADER.size)
                if len(header) < HEADER.size:
                    return None
                kind, frame_id, size = HEADER.unpack(header)
                self._silent_seconds = 0
            payload = self._reader.read(size)
        except OSError:
            return None
        self._is_receiving = False
        if frame_id or kind == HELLO:
            self._answered += 1
        return (kind, frame_id, payload) if len(payload) == size else None

    def watch(self) -> None:
        """End the connection if the hub stays silent while it owes a reply. This blocks, so it needs its own thread.

        It counts its own pauses and reads no clock, so the time that a machine sleeps does not count.
        """
        while not self._is_closed:
            time.sleep(1)
            is_waiting = self._is_receiving and self._sent > self._answered
            self._silent_seconds = self._silent_seconds + 1 if is_waiting else 0
            if self._silent_seconds >= (_SILENT_SECONDS if self._answered else _HELLO_SECONDS):
                self.timed_out = True
                return self.shutdown()
        return None

    def shutdown(self) -> None:
        """End the connection, waking the threads that wait in `send` and `receive`."""
        self._transport.shutdown()

    def close(self) -> None:
        """Release the socket or pipe."""
        self._is_closed = True
        self._reader.close()


def mark_as_command() -> None:
    """Tell the hub from now on that this process is a command, so that a proxy variable that it lacks is unset."""
    _about_process["command"] = "1"


def connect(role: dict[str, str], *, start: bool = True) -> Stream:
    """Return a stream that the hub has accepted. `role` holds the client's role and that role's arguments."""
    hello = {**_about_process, **role, **_desktop_variables(), "cwd": _working_folder()}
    busy = 0
    for _ in range(_ATTEMPTS):
        try:
            stream = Stream()
        except TimeoutError:  # It listens, but has not accepted the clients that came earlier.
            if (busy := busy + 1) == _BUSY_ATTEMPTS:
                raise HubUnresponsive from None
            continue
        except PermissionError:
            raise _not_let_in() from None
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


def _handshake(stream: Stream, hello: dict[str, str]) -> bool:
    """Exchange HELLO frames. A hub that is stopping, or older than this client, disconnects instead."""
    _thread.start_new_thread(stream.watch, ())
    secret = proof.make()
    try:
        stream.send(HELLO, 0, pack_fields(hello | {"proof": secret}))
        answer = stream.receive()
    except OSError:
        answer = None
    proof.take(secret)  # An older hub, or one that has gone, leaves it.
    if answer and answer[0] == HELLO:
        return True
    stream.close()
    if stream.timed_out:
        raise HubUnresponsive
    if answer and answer[0] == REFUSED:
        what, _, remedy = answer[2].decode().partition("\0")
        raise Problem(what, remedy)
    return False


def _not_let_in() -> Problem:
    what = f"This process is not allowed to reach Keyspan's hub in {run_folder()}, as happens in a sandbox."
    return Problem(what, "Use the assistant's own MCP tools, or run this in the user's own terminal.")


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # It has been deleted.
        return ""


def _desktop_variables() -> dict[str, str]:
    """Return the variables to pass to the hub, which is often started with an almost empty environment."""
    found = {name: os.environ.get(name) or os.environ.get(name.lower()) for name in DESKTOP_VARIABLES}
    found["ssh"] = os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")
    return {name: value for name, value in found.items() if value}
