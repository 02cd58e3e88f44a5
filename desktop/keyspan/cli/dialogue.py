"""Waits for the hub and for the user at once."""

import queue
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from keyspan.cli.keyboard import prompt, read_line
from keyspan.cli.output import say, spinner
from keyspan.errors import HubDown
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Reply, Request
from keyspan.ipc.views import AnyEvent, OpenLink
from keyspan.system.browser import open_browser

_PATIENCE = 0.3


@dataclass(frozen=True)
class Typed:
    line: str | None
    """None at the end of input."""


Happening = AnyEvent | Typed | Future[Any]


class Dialogue:
    """A channel to the hub. Its events, its replies and the user's lines arrive in one queue, in order."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Happening] = queue.SimpleQueue()
        self._listening = False
        self.hub = Client(self._queue.put)
        self.hub.closed.add_done_callback(self._queue.put)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hub.close()

    def submit(self, request: Request[Reply]) -> Future[Reply]:
        """`next` returns the future once it is done."""
        reply = self.hub.submit(request)
        reply.add_done_callback(self._queue.put)
        return reply

    def ask(self, request: Request[Reply], doing: str) -> Reply:
        """For a request that may be slow, and needs nothing from the user."""
        reply = self.submit(request)
        while self.next(doing) is not reply:
            pass
        return reply.result()

    def listen(self) -> None:
        """Have `next` return the user's next line. One reader serves every question, so none steals another's line."""
        if not self._listening:
            self._listening = True
            threading.Thread(target=lambda: self._queue.put(Typed(read_line())), daemon=True).start()

    def answer(self, question: str) -> str | None:
        """Ask while no reply from the hub is awaited."""
        prompt(question)
        self.listen()
        while not isinstance(happening := self.next(), Typed):
            pass
        return happening.line

    def next(self, doing: str = "") -> Happening:
        """Show `doing` if the wait is long enough to notice."""
        try:
            happening = self._queue.get(timeout=_PATIENCE)
        except queue.Empty:
            happening = self._wait(doing)
        if happening is self.hub.closed:
            raise HubDown("Keyspan's hub has stopped.", "Run the command again.")
        if isinstance(happening, Typed):
            self._listening = False
        if isinstance(happening, OpenLink) and not open_browser(happening.url):
            say(f"No browser could be started. Open this link:\n{happening.url}")
        return happening

    def _wait(self, doing: str) -> Happening:
        if doing:
            with spinner(doing):
                return self._wait("")
        while True:
            with suppress(queue.Empty):
                return self._queue.get(timeout=1)  # On Windows, Ctrl-C cannot end a wait that has no time limit.


def ask(request: Request[Reply], doing: str = "Waiting for Keyspan's hub") -> Reply:
    """Make one request, starting the hub if need be."""
    with Dialogue() as dialogue:
        return dialogue.ask(request, doing)
