"""Keeps the tray app to one for each home."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import ShowWindow
from keyspan.system.home import home, run_folder

_PATIENCE = 15


@contextmanager
def claim(*, show_other: bool) -> Iterator[bool]:
    """Yield whether this is the only tray app. If it is not, the other can be asked to show its window."""
    lock = FileLock(os.path.join(run_folder(), "tray.lock"))
    try:
        for folder in home(), run_folder():
            os.makedirs(folder, 0o700, exist_ok=True)
        first = _take(lock, 0) or (show_other and _show_or_succeed(lock))
    except OSError as error:
        raise Problem(
            f"Keyspan cannot write in {home()}: {error.strerror}.", "Set KEYSPAN_HOME to a folder of your own."
        ) from None
    try:
        yield first
    finally:
        lock.release()


def _show_or_succeed(lock: FileLock) -> bool:
    """The other app may be starting, and not yet known to the hub. If it is quitting, this one takes its place."""
    deadline = time.monotonic() + _PATIENCE
    with Client() as hub:
        while not hub.ask(ShowWindow()):
            if _take(lock, 0.1):
                return True
            if time.monotonic() > deadline:
                raise Problem("Keyspan's tray app is running but does not answer.", "End it, then start it again.")
    return False


def _take(lock: FileLock, timeout: float) -> bool:
    try:
        lock.acquire(timeout)
    except Timeout:
        return False
    return True
