"""Runs the one tray app of a home, or hands over to the one that is running.

Qt is imported only once this process is known to have a display, and to be the only instance for its home.
"""

import argparse
import os
import sys
import time

from filelock import FileLock, Timeout

from keyspan import __version__
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import ShowWindow
from keyspan.system.browser import has_display
from keyspan.system.home import home, run_folder

_HANDOVER_SECONDS = 15


def main() -> None:
    """Parse the command line, and run the app."""
    parser = argparse.ArgumentParser(
        prog="keyspan-tray", description="Start Keyspan's tray app, or show the window of the one that is running."
    )
    parser.add_argument("--background", action="store_true", help="show no window, unless the desktop has no tray")
    parser.add_argument("--version", action="version", version=f"keyspan-tray {__version__}")
    sys.exit(run(background=parser.parse_args().background))


def run(demo_provider: str | None = None, *, background: bool = False) -> int:
    """Run the app until the user quits, or hand over to the running instance. Return the exit code."""
    lock = FileLock(os.path.join(run_folder(), "tray.lock"))
    try:
        if not has_display():
            raise Problem(
                "Keyspan's window needs a desktop, and neither DISPLAY nor WAYLAND_DISPLAY is set.",
                "Everything also works in a terminal: see keyspan --help",
            )
        if not _try_lock(lock, timeout=0) and (background or _hand_over(lock)):
            return 0
        from keyspan.tray.launch import launch

        return launch(demo_provider, background)
    except Problem as problem:
        print(problem, file=sys.stderr)
        return 1
    finally:
        lock.release()


def _hand_over(lock: FileLock) -> bool:
    """Have the running instance show its window. Return False if it quits meanwhile, and this one gets the lock."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    with Client() as hub:
        while not hub.ask(ShowWindow()):  # It may still be starting, and unknown to the hub.
            if _try_lock(lock, timeout=0.1):
                return False
            if time.monotonic() > deadline:
                raise Problem("Keyspan's tray app is running but does not answer.", "End it, then start it again.")
    return True


def _try_lock(lock: FileLock, timeout: float) -> bool:
    try:
        for folder in home(), run_folder():
            os.makedirs(folder, 0o700, exist_ok=True)
        lock.acquire(timeout)
    except Timeout:
        return False
    except OSError as error:
        raise Problem(
            f"Keyspan cannot write in {home()}: {error.strerror}.", "Set KEYSPAN_HOME to a folder of your own."
        ) from None
    return True
