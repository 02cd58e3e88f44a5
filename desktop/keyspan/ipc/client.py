"""The control API's client, for the CLI and the tray app."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self, get_args

import msgspec

from keyspan.errors import HubDown, HubUnresponsive, Problem
from keyspan.ipc.frames import MESSAGE, REFUSED
from keyspan.ipc.requests import Reply, Request
from keyspan.ipc.stream import connect
from keyspan.ipc.views import AnyEvent, Failure


class Client:
    """A connection to the hub's control API. It starts the hub if need be, unless `start` is false.

    Any thread may use it. `on_event` runs on the client's own thread, so it must not wait for a reply.
    """

    def __init__(self, on_event: Callable[[AnyEvent], None] | None = None, *, start: bool = True) -> None:
        self.closed: Future[HubDown] = Future()
        """Done once the connection has closed, at either end. Its result is what requests then fail with."""
        self._stream = connect({"role": "control"}, start=start)
        self._on_event = on_event
        self._frame_ids = itertools.count(1)
        self._waiting: dict[int, tuple[Future[Any], Any]] = {}
        self._open = True
        self._sending = threading.Lock()
        threading.Thread(target=self._read_frames, name="keyspan-client", daemon=True).start()

    def submit(self, request: Request[Reply]) -> Future[Reply]:
        """Send a request, and return the future of its reply."""
        future: Future[Reply] = Future()
        future.set_running_or_notify_cancel()
        [reply_type] = get_args(type(request).__orig_bases__[0])  # type: ignore[attr-defined]
        with self._sending:
            if not self._open:
                future.set_exception(self._failure())
                return future
            frame_id = next(self._frame_ids)
            self._waiting[frame_id] = future, reply_type
            with suppress(OSError):  # The reading thread fails whatever is waiting.
                self._stream.send(MESSAGE, frame_id, msgspec.json.encode(request))
        return future

    def ask(self, request: Request[Reply]) -> Reply:
        """Send a request, and wait for its reply."""
        return self.submit(request).result()

    def close(self) -> None:
        """Close the connection. Requests that still wait fail with HubDown."""
        self._stream.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_frames(self) -> None:
        try:
            while frame := self._stream.receive():
                self._dispatch(*frame)
        finally:
            with self._sending:
                self._open = False
                self._stream.close()
            for future, _ in self._waiting.values():
                future.set_exception(self._failure())
            self.closed.set_result(self._failure())

    def _failure(self) -> HubDown:
        if self._stream.timed_out:
            return HubUnresponsive("Keyspan's hub is not responding. What it was last asked may or may not be done.")
        return HubDown("Keyspan's hub stopped before it answered.", "Try again.")

    def _dispatch(self, kind: int, frame_id: int, payload: bytes) -> None:
        if not frame_id:
            if self._on_event:
                self._on_event(msgspec.json.decode(payload, type=AnyEvent))
            return
        future, reply_type = self._waiting[frame_id]
        if kind == REFUSED:
            future.set_exception(Problem(*msgspec.json.decode(payload, type=Failure)))
        else:
            future.set_result(msgspec.json.decode(payload, type=reply_type))
        del self._waiting[frame_id]
