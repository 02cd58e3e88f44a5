"""Lets a command wait for the hub and for the user at once."""

import queue
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from keyspan.cli.terminal import prompt, read_line, say, spinner
from keyspan.errors import HubDown, HubUnresponsive
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Reply, Request
from keyspan.ipc.views import AnyEvent, OpenLink
from keyspan.system.browser import open_browser

_SPINNER_DELAY = 0.3


@dataclass(frozen=True)
class TypedLine:
    """A line from stdin. It is None at the end of input."""

    line: str | None


Input = AnyEvent | TypedLine | Future[Any]


class HubSession:
    """A connection to the hub, whose events and replies share one queue with the lines that the user types."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Input] = queue.SimpleQueue()
        self._deferred: deque[Input] = deque()
        """What came during `ask` or `ask_user`, and is kept for `next`."""
        self._reading = False
        self.client = Client(self._queue.put)
        self.client.closed.add_done_callback(self._queue.put)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def submit(self, request: Request[Reply]) -> Future[Reply]:
        """Send a request. `next` returns its future once that is done."""
        reply = self.client.submit(request)
        reply.add_done_callback(self._queue.put)
        return reply

    def ask(self, request: Request[Reply], label: str) -> Reply:
        """Send a request that needs nothing from the user, and return its reply. `label` is the spinner's text."""
        reply = self.submit(request)
        while (received := self._receive(label)) is not reply:
            self._deferred.append(received)
        return reply.result()

    def request_line(self) -> None:
        """Have `next` return the user's next line. One reader serves every question, so none steals another's line."""
        if not self._reading:
            self._reading = True
            threading.Thread(target=lambda: self._queue.put(TypedLine(read_line())), daemon=True).start()

    def ask_user(self, question: str) -> str | None:
        """Ask a question and return the answer, or None at the end of input."""
        prompt(question)
        self.request_line()
        while not isinstance(received := self._receive(""), TypedLine):
            self._deferred.append(received)
        return received.line

    @property
    def has_input(self) -> bool:
        """Whether `next` would return at once."""
        return bool(self._deferred) or not self._queue.empty()

    def next(self, label: str = "") -> Input:
        """Wait for the next input, with a spinner that shows `label` if the wait is long enough to notice."""
        return self._deferred.popleft() if self._deferred else self._receive(label)

    def _receive(self, label: str) -> Input:
        try:
            received = self._queue.get(timeout=_SPINNER_DELAY)
        except queue.Empty:
            received = self._wait(label)
        if received is self.client.closed:
            if isinstance(failure := self.client.closed.result(), HubUnresponsive):
                raise failure
            raise HubDown("Keyspan's hub has stopped.", "Run the command again.")
        if isinstance(received, TypedLine):
            self._reading = False
        if isinstance(received, OpenLink) and not open_browser(received.url):
            say(f"No browser could be started. Open this link:\n{received.url}")
        return received

    def _wait(self, label: str) -> Input:
        if label:
            with spinner(label):
                return self._wait("")
        while True:
            with suppress(queue.Empty):
                return self._queue.get(timeout=1)  # On Windows, Ctrl-C cannot end a wait that has no time limit.


def ask(request: Request[Reply], label: str = "Waiting for Keyspan's hub") -> Reply:
    """Make one request, starting the hub if need be."""
    with HubSession() as session:
        return session.ask(request, label)
