"""Starts the hub, detached, unless one is running. Whoever asked reads one line: `ready`, or what went wrong."""

import errno
import os
import sys
import time
from pathlib import Path
from typing import IO, Any

from filelock import FileLock, Timeout

from keyspan.ipc.stream import Stream
from keyspan.system.home import home, log_folder, run_folder
from keyspan.system.programs import DETACHED, relaunch

_HANDOVER_SECONDS = 60  # A hub that is stopping first finishes any refresh.


def main(**limits: Any) -> None:
    """Become the hub, unless one is running. `limits` replace the defaults in `Limits`."""
    if DETACHED not in sys.argv:
        relaunch()
        os._exit(0)
    pipe = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        lock = take_lock()
    except OSError as error:
        is_denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
        advice = "Check its permissions; from a sandbox, Keyspan cannot be started." if is_denied else "Try again."
        _report(pipe, f"{error.filename or home()} cannot be used: {error.strerror or error}. {advice}")
        return
    if not lock:
        _report(pipe, "ready")
        return
    from keyspan.hub.daemon import run  # Slow to import, so only the winner of a race does.
    from keyspan.limits import Limits

    run(Limits(**limits), lambda line: _report(pipe, line))
    os._exit(0)  # A thread may still be waiting on a keychain's dialog.


def take_lock() -> FileLock | None:
    """Take the hub's lock, or return None once another hub is listening."""
    for folder in (home(), run_folder(), log_folder()):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    os.chmod(run_folder(), 0o700)
    lock = FileLock(Path(run_folder(), "hub.lock"), mode=0o600)
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        try:
            lock.acquire(timeout=0)
            return lock
        except Timeout:
            pass
        try:
            Stream().close()
            return None
        except OSError:
            time.sleep(0.03)
    raise TimeoutError("another hub holds its lock and does not answer")


def _report(pipe: IO[str], line: str) -> None:
    if not pipe.closed:
        try:
            with pipe:
                print(line, file=pipe)
        except OSError:  # Whoever asked has gone, but others may come.
            return


if __name__ == "__main__":
    main()
