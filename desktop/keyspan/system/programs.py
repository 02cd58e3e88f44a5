"""Finds and starts Keyspan's own programs, whether installed as a package or frozen by an installer."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from contextlib import suppress

from keyspan.errors import HubDown, Problem
from keyspan.system.home import home, log_folder

FROZEN_FOLDER = os.path.dirname(sys.executable) if getattr(sys, "frozen", False) else None
"""Where an installer has put the programs, if one has."""

DETACHED = "--detached"
"""Tells a hub that it is no descendant of whoever wanted it. Some assistants end every descendant as they exit."""


def executable(name: str) -> str:
    """Return the absolute path of `keyspan`, `keyspan-tray` or `keyspan-bridge`. It holds across upgrades."""
    file = name + (".exe" if sys.platform == "win32" else "")
    if FROZEN_FOLDER:
        return os.path.join(FROZEN_FOLDER, file)
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    paths = [os.path.join(sysconfig.get_path("scripts", scheme), file) for scheme in schemes]
    return next(filter(os.path.exists, paths), paths[0])


def require_lasting_path() -> None:
    """Raise if the programs' paths will soon be gone, and so must not go into another program's config."""
    # A disk image is read-only, and so is the random folder to which Gatekeeper translocates an app from Downloads.
    if sys.platform == "darwin" and FROZEN_FOLDER and os.statvfs(FROZEN_FOLDER).f_flag & os.ST_RDONLY:
        raise Problem(
            "Keyspan is running from a disk image or a temporary copy, where other programs will not find it later.",
            "Quit it, drag it to Applications in Finder, and open it from there.",
        )


def start_hub() -> None:
    """Start a hub, and return once one is listening: this one, or another that won the race."""
    command = [executable("keyspan-hub")] if FROZEN_FOLDER else [sys.executable, "-P", "-m", "keyspan.hub"]
    try:
        os.stat(command[0])
        if sys.platform != "win32":  # The hub can `relaunch` itself, but sh does that without a second Python.
            command = ["/bin/sh", "-c", '"$@" &', "sh", *command, DETACHED]
        hub = spawn(command, {"KEYSPAN_HOME": home()}, stdout=subprocess.PIPE)
    except OSError as error:
        raise HubDown(f"Keyspan's hub could not start: {error}.", "Reinstall Keyspan.") from None
    assert hub.stdout
    with hub.stdout:
        report = hub.stdout.readline().decode().strip()
    hub.wait()  # Only the launcher, from which the hub has detached.
    if report != "ready":
        raise HubDown("Keyspan's hub could not start.", report or f"See the log in {log_folder()}.")


def relaunch() -> None:
    """Start this program again, with DETACHED and the same stdout, so that the caller can exit.

    Never by a fork alone: on macOS, the keychain, the trust store and DNS fail in a child that has not called exec.
    """
    command = [sys.executable, *sys.orig_argv[1:], DETACHED]
    if sys.platform == "win32":
        from keyspan.system import windows

        if windows.is_in_job():  # An assistant's job may forbid breakaway, and kill its members as it closes.
            with suppress(OSError):
                return windows.start_under_shell(command, _users_environment())
    spawn(command, stdout=1)
    return None


def spawn(
    command: Sequence[str], variables: Mapping[str, str] | None = None, *, stdout: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """Start a program that outlives this one and its process group. No shell reads `command`."""
    environment = {**_users_environment(), **(variables or {})}

    def start(flags: int = 0) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform == "win32":
        if command[0].rstrip(". ").lower().endswith((".bat", ".cmd")):  # A link's `&` would start another command.
            raise OSError(f"{command[0]} can be run only by a shell")
        detached = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return start(detached | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # This job does not let its members leave.
            return start(detached)
    else:
        return start()


def _users_environment() -> dict[str, str]:
    """Return the environment without a frozen program's library paths, which would break a browser."""
    environment = dict(os.environ)
    if FROZEN_FOLDER:
        environment["PYINSTALLER_RESET_ENVIRONMENT"] = "1"
        for name in ("LD_LIBRARY_PATH", "QT_PLUGIN_PATH", "QML2_IMPORT_PATH"):
            environment.pop(name, None)
        if original := environment.pop("LD_LIBRARY_PATH_ORIG", None):
            environment["LD_LIBRARY_PATH"] = original
    return environment
