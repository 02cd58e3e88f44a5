"""Runs slow work off the GUI thread, and delivers its result there."""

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
OnResult = Callable[[T], object]
OnError = Callable[[Problem], object]


class PendingResult:
    """A handle on a result that has not been delivered yet."""

    discarded = False

    def discard(self) -> None:
        """Call neither callback, as when a newer request has replaced this one. The work itself goes on."""
        self.discarded = True


class _Dispatcher(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, function: Callable[[], object]) -> None:
        function()


_dispatcher = _Dispatcher()


def call_in_gui_thread(owner: QObject, function: Callable[[], object]) -> None:
    """Queue a call from any thread. It is skipped if `owner` has been deleted by then."""
    with suppress(RuntimeError):  # The app is exiting.
        _dispatcher.posted.emit(lambda: isValid(owner) and function())


def when_done(owner: QObject, future: Future[T], on_result: OnResult[T], on_error: OnError) -> PendingResult:
    """Pass a future's result or problem to a callback in the GUI thread, unless `owner` has been deleted."""
    pending = PendingResult()

    def deliver() -> None:
        if pending.discarded:
            return
        error = future.exception()
        if error is None:
            on_result(future.result())
        elif isinstance(error, Problem):
            on_error(error)
        else:
            traceback.print_exception(error)
            on_error(Problem(f"Keyspan met an unexpected error: {error}", "Try again, and report it if it comes back."))

    future.add_done_callback(lambda _: call_in_gui_thread(owner, deliver))
    return pending


def run_in_thread(owner: QObject, work: Callable[[], T], on_result: OnResult[T], on_error: OnError) -> PendingResult:
    """Run `work` in a daemon thread. A pool would make Quit wait for a slow server."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return when_done(owner, future, on_result, on_error)
