"""Stops the hub, even one that is not responding. Slow to import."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from keyspan.errors import HubDown, HubUnresponsive, Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, Stop
from keyspan.system.home import home, run_folder

_TIMEOUTS_BEFORE_KILLING = 2
_STOPPING_SECONDS = 900  # For a hub that no longer listens, and so cannot be asked. It outlasts any refresh.
_POLL_SECONDS = 0.05


def stop_hub(*, force: bool = False) -> str:
    """Stop the hub, wait until it has exited, and return a sentence that says how that went."""
    if not (process := find_hub()):
        try:
            return "The hub has stopped." if _ask_to_stop(force) else "The hub is not running."
        except HubUnresponsive:
            raise _end_it_yourself("Keyspan's hub is not responding, and its process could not be found.") from None
    try:
        with suppress(psutil.NoSuchProcess):
            if not _stop_gracefully(process, force):
                process.kill()
                while _is_running(process):
                    time.sleep(_POLL_SECONDS)
                return "The hub was not responding, so its process was ended."
    except psutil.AccessDenied:
        raise _end_it_yourself(f"You are not allowed to end the hub's process (pid {process.pid}).") from None
    return "The hub has stopped."


def find_hub() -> psutil.Process | None:
    """Return the process of this home's hub, without asking it. None if there is none, or any doubt."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError, ValueError):
            if os.path.samefile(process.cwd(), home()) and _has_the_lock(process):
                found.append(process)
    return found[0] if len(found) == 1 else None


def _has_the_lock(process: psutil.Process) -> bool:
    if sys.platform == "win32":  # Open files cannot be listed reliably. A later owner of the pid is younger than it.
        pid_file = Path(run_folder(), "hub.pid")
        return process.pid == int(pid_file.read_text()) and bool(process.create_time() <= pid_file.stat().st_mtime)
    return os.path.realpath(os.path.join(run_folder(), "hub.lock")) in [file.path for file in process.open_files()]


def _stop_gracefully(process: psutil.Process, force: bool) -> bool:
    """Return True once the hub has exited, or False if it will not."""
    timeouts, idle_polls = 0, 0  # Counted and not timed, since the machine may sleep.
    while _is_running(process):
        if timeouts >= _TIMEOUTS_BEFORE_KILLING or idle_polls * _POLL_SECONDS > _STOPPING_SECONDS:
            return False
        process.resume()  # If it was only suspended, it can still store a token that it has just been sent.
        try:
            if _ask_to_stop(force):
                break
        except HubUnresponsive:
            timeouts += 1
        else:  # It is starting, or already stopping.
            idle_polls += 1
            time.sleep(_POLL_SECONDS)
    return True


def _ask_to_stop(force: bool) -> bool:
    """Wait for the hub to stop, for as long as it responds. Return False if none is listening."""
    try:
        client = Client(start=False)
    except HubUnresponsive:
        raise
    except HubDown:
        return False
    with client:
        with suppress(HubDown):  # `closed` says why.
            client.ask(Stop(force))
        while True:
            try:
                failure = client.closed.result(1)
            except TimeoutError:
                client.submit(About())  # The hub is timed only while it owes a reply.
                continue
            if isinstance(failure, HubUnresponsive):
                raise failure
            return True


def _is_running(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _end_it_yourself(what: str) -> Problem:
    return Problem(what, "End it in your system's task manager, or restart the computer.")
