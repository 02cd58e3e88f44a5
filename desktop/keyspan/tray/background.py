"""Keeps slow work off the GUI thread, and brings its outcome back."""

import functools
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from keyspan.errors import Problem

T = TypeVar("T")
Failed = Callable[[Problem], object]


class Errand:
    """Work whose outcome is awaited."""

    wanted = True

    def drop(self) -> None:
        """Ignore the outcome, as when a newer question has replaced this one."""
        self.wanted = False


class _Courier(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], object]) -> None:
        function()


_courier = _Courier()


def on_gui_thread(owner: QObject, function: Callable[[], object]) -> None:
    """Call `function` soon, unless `owner` is gone by then. Safe from any thread."""
    with suppress(RuntimeError):  # The app is exiting.
        _courier.posted.emit(lambda: isValid(owner) and function())


def when_done(owner: QObject, future: Future[T], then: Callable[[T], object], failed: Failed) -> Errand:
    errand = Errand()

    def deliver() -> None:
        if not errand.wanted:
            return
        error = future.exception()
        if error is None:
            then(future.result())
        elif isinstance(error, Problem):
            failed(error)
        else:
            traceback.print_exception(error)
            failed(Problem(f"Keyspan met an unexpected error: {error}", "Try again, and report it if it comes back."))

    future.add_done_callback(lambda _: on_gui_thread(owner, deliver))
    return errand


def in_background(owner: QObject, work: Callable[[], T], then: Callable[[T], object], failed: Failed) -> Errand:
    """A thread for each piece of work, not a pool: Quit must not wait for a slow server."""
    future: Future[T] = Future()
    threading.Thread(target=functools.partial(_settle, future, work), daemon=True).start()
    return when_done(owner, future, then, failed)


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
