"""Passes lines between the assistant and the hub, and reconnects if the hub stops or falls silent."""

import _thread
import io
import os
import select
import sys
import time

from keyspan.errors import HubUnresponsive, Problem
from keyspan.ipc.frames import MAX_MESSAGE, MESSAGE, OVERSIZE, RESUME
from keyspan.ipc.stream import Stream, connect

_END_SIZE = 4096
_LINGER_SECONDS = 3
_PIPE_SIZE = 1 << 20
_HUB_STOPPED = (
    "Keyspan's hub stopped while this request was in flight, so it may or may not have run. "
    "Check before you repeat it; Keyspan restarts by itself."
)
_HUB_UNRESPONSIVE = (
    "Keyspan's hub is not responding, so this request may or may not have run. Check before you repeat it. "
    "To end the hub, ask the user to run: keyspan hub stop"
)
_QUEUED_SECONDS = 0.25  # Lines that queued up behind a timeout fail with it, and do not each wait as long again.


class Relay:
    """Relays one assistant's stdio. The main thread reads stdin, and a second thread reads the current hub."""

    def __init__(self, role: dict[str, str]) -> None:
        self._role = role
        self._resume = b""
        self._stream: Stream | None = None
        self._unresponsive_until = 0.0
        self._in_flight: dict[int, bytes] = {}
        self._stream_lock = _thread.allocate_lock()
        self._reader_running = _thread.allocate_lock()
        # Unbuffered and binary; Python sets binary mode on Windows.
        self._stdout = io.FileIO(os.dup(1), "w")
        if sys.platform != "win32":  # An inherited pipe may be non-blocking, and an empty read would pass for its end.
            os.set_blocking(0, True)
            os.set_blocking(1, True)
        os.dup2(2, 1)  # From here on, a stray print cannot reach the assistant.

    def run(self) -> None:
        """Relay until stdin closes, and then exit the process, whatever is in flight."""
        stdin = io.BufferedReader(io.FileIO(0), 65536)
        _thread.start_new_thread(_exit_after_stdin_closes, ())
        try:
            self._connect()
        except HubUnresponsive as problem:  # It may recover, and meanwhile the assistant can be told.
            print(f"keyspan-bridge: {problem}", file=sys.stderr)
        frame_id = 0
        while line := stdin.readline(MAX_MESSAGE + 2):
            frame_id += 1
            if len(line) > MAX_MESSAGE and len(line.rstrip(b"\r\n")) > MAX_MESSAGE:
                self._send(OVERSIZE, frame_id, _head_and_tail(line, stdin))
            elif not line.isspace():
                self._send(MESSAGE, frame_id, line)
        os._exit(0)

    def _send(self, kind: int, frame_id: int, line: bytes) -> None:
        for is_last_try in (False, True):
            with self._stream_lock:
                try:
                    stream = self._stream or self._connect()
                except Problem as problem:
                    print(f"keyspan-bridge: {problem}", file=sys.stderr)
                    self._fail(line, str(problem))
                    return
                self._in_flight[frame_id] = line
                try:
                    stream.send(kind, frame_id, line)
                    return
                except OSError:  # The hub died before it had the line, so the next hub can have it.
                    if not is_last_try:
                        del self._in_flight[frame_id]
            with self._reader_running:  # Until the other thread has cleaned up after that hub.
                continue

    def _connect(self) -> Stream:
        resume = {"resume": self._resume.decode()} if self._resume else {}
        if time.monotonic() < self._unresponsive_until:
            raise HubUnresponsive
        try:
            self._stream = stream = connect(self._role | resume)
        except HubUnresponsive:
            self._unresponsive_until = time.monotonic() + _QUEUED_SECONDS
            raise
        self._reader_running.acquire()
        _thread.start_new_thread(self._read_hub, (stream,))
        return stream

    def _read_hub(self, stream: Stream) -> None:
        while frame := stream.receive():
            kind, frame_id, payload = frame
            if kind == RESUME:
                self._resume = payload
                continue
            self._in_flight.pop(frame_id, None)
            self._write(payload)
            del frame, payload  # A large result would otherwise stay in memory until the next message.
        with self._stream_lock:
            stream.close()
            self._stream = None
            for line in self._in_flight.values():
                self._fail(line, _HUB_UNRESPONSIVE if stream.timed_out else _HUB_STOPPED)
            self._in_flight.clear()
            self._reader_running.release()

    def _fail(self, line: bytes, reason: str) -> None:
        from keyspan.bridge.orphans import error_for  # It needs `json`, which is slow to import.

        self._write(error_for(line, reason))

    def _write(self, data: bytes) -> None:
        if len(data) > _PIPE_SIZE:
            _enlarge_pipe(self._stdout)
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._stdout.write(rest) :]
        except OSError:  # The assistant has gone.
            os._exit(0)


def _exit_after_stdin_closes() -> None:
    """Watch for the end of stdin, which the main thread cannot see while it waits on a hub that is stuck."""
    if sys.platform == "linux":
        stdin = select.poll()
        stdin.register(0, select.POLLRDHUP)
        stdin.poll()
        time.sleep(_LINGER_SECONDS)  # For the last lines, if the hub is only starting.
        os._exit(0)


def _enlarge_pipe(pipe: io.FileIO) -> None:
    """Enlarge stdout's pipe: at the usual 64 KiB, a large result takes hundreds of context switches."""
    if sys.platform == "linux":
        import fcntl

        try:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        except OSError:  # It is a socket, or the user's pipes have used up their allowance.
            return


def _head_and_tail(start: bytes, stdin: io.BufferedIOBase) -> bytes:
    """Skip the rest of an overlong line, and return its two ends."""
    tail = start[-_END_SIZE:]
    while not tail.endswith(b"\n") and (more := stdin.readline(1 << 20)):
        tail = (tail + more)[-_END_SIZE:]
    return start[:_END_SIZE] + tail
