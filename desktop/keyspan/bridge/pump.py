"""Moves lines between the assistant and the hub, and outlives the hub."""

import _thread
import io
import os
import select
import sys
import time

from keyspan.errors import Problem
from keyspan.ipc.frames import MAX_MESSAGE, MESSAGE, OVERSIZE, RESUME
from keyspan.ipc.stream import Stream, dial

_END_SIZE = 4096
_LINGER_SECONDS = 3
_WIDE_PIPE = 1 << 20
_HUB_STOPPED = (
    "Keyspan's hub stopped while this request was in flight, so it may or may not have run. "
    "Check before you repeat it; Keyspan restarts by itself."
)


class Pump:
    """The main thread reads stdin. A second thread reads the hub, for as long as that hub lives."""

    def __init__(self, purpose: dict[str, str]) -> None:
        self._purpose = purpose
        self._resume = b""
        self._stream: Stream | None = None
        self._in_flight: dict[int, bytes] = {}
        self._switching = _thread.allocate_lock()
        self._listening = _thread.allocate_lock()
        # Unbuffered and binary; Python sets binary mode on Windows.
        self._stdout = io.FileIO(os.dup(1), "w")
        if sys.platform != "win32":  # An inherited pipe may be non-blocking, and an empty read would pass for its end.
            os.set_blocking(0, True)
            os.set_blocking(1, True)
        os.dup2(2, 1)  # From here on, a stray print cannot reach the assistant.

    def run(self) -> None:
        """Exit when stdin closes, whatever is in flight."""
        stdin = io.BufferedReader(io.FileIO(0), 65536)
        _thread.start_new_thread(_exit_after_hang_up, ())
        self._attach()
        ticket = 0
        while line := stdin.readline(MAX_MESSAGE + 2):
            ticket += 1
            if len(line) > MAX_MESSAGE and len(line.rstrip(b"\r\n")) > MAX_MESSAGE:
                self._send(OVERSIZE, ticket, _ends(line, stdin))
            elif not line.isspace():
                self._send(MESSAGE, ticket, line)
        os._exit(0)

    def _send(self, kind: int, ticket: int, line: bytes) -> None:
        for is_last_try in (False, True):
            with self._switching:
                try:
                    stream = self._stream or self._attach()
                except Problem as problem:
                    print(f"keyspan-bridge: {problem}", file=sys.stderr)
                    self._fail(line, str(problem))
                    return
                self._in_flight[ticket] = line
                try:
                    stream.send(kind, ticket, line)
                    return
                except OSError:  # The hub died before it had the line, so the next hub can have it.
                    if not is_last_try:
                        del self._in_flight[ticket]
            with self._listening:  # Until the other thread has tidied up after that hub.
                continue

    def _attach(self) -> Stream:
        resume = {"resume": self._resume.decode()} if self._resume else {}
        self._stream = stream = dial(self._purpose | resume)
        self._listening.acquire()
        _thread.start_new_thread(self._listen, (stream,))
        return stream

    def _listen(self, stream: Stream) -> None:
        while frame := stream.receive():
            kind, ticket, payload = frame
            if kind == RESUME:
                self._resume = payload
                continue
            self._in_flight.pop(ticket, None)
            self._write(payload)
            del frame, payload  # A large result would otherwise stay in memory until the next message.
        with self._switching:
            stream.close()
            self._stream = None
            for line in self._in_flight.values():
                self._fail(line, _HUB_STOPPED)
            self._in_flight.clear()
            self._listening.release()

    def _fail(self, line: bytes, reason: str) -> None:
        from keyspan.bridge.orphans import error_for  # It needs `json`, which is slow to import.

        self._write(error_for(line, reason))

    def _write(self, data: bytes) -> None:
        if len(data) > _WIDE_PIPE:
            _widen(self._stdout)
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._stdout.write(rest) :]
        except OSError:  # The assistant has gone.
            os._exit(0)


def _exit_after_hang_up() -> None:
    """The main thread cannot see the end of stdin while it waits on a hub that is stuck."""
    if sys.platform == "linux":
        stdin = select.poll()
        stdin.register(0, select.POLLRDHUP)
        stdin.poll()
        time.sleep(_LINGER_SECONDS)  # For the last lines, if the hub is only starting.
        os._exit(0)


def _widen(pipe: io.FileIO) -> None:
    """At its usual 64 KiB, a large result takes hundreds of turns between this process and the assistant."""
    if sys.platform == "linux":
        import fcntl

        try:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _WIDE_PIPE)
        except OSError:  # It is a socket, or the user's pipes have used up their allowance.
            return


def _ends(start: bytes, stdin: io.BufferedIOBase) -> bytes:
    """Skip the rest of an overlong line, and return its two ends."""
    tail = start[-_END_SIZE:]
    while not tail.endswith(b"\n") and (more := stdin.readline(1 << 20)):
        tail = (tail + more)[-_END_SIZE:]
    return start[:_END_SIZE] + tail
