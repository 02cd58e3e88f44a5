"""The user's desktop, as clients have described it. A hub is often started with a bare environment."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from keyspan.errors import Problem
from keyspan.ipc.stream import DESKTOP_VARIABLES, NETWORK_VARIABLES
from keyspan.storage.files import TooNew, Versioned, as_json, read_json
from keyspan.system.files import replace_file

_BUS = "DBUS_SESSION_BUS_ADDRESS"


class _Remembered(Versioned):
    local: dict[str, str] = {}
    ssh: dict[str, str] = {}


class Desktop:
    """Remembers the display, bus, browser and proxy variables that clients have sent, in desktop.json."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._remembered = _Remembered()
        self._is_writable = True
        try:
            self._remembered = read_json(path, _Remembered)
        except (Problem, msgspec.DecodeError) as error:  # Clients will say it all again.
            self._is_writable = not isinstance(error, TooNew)
        self._apply()

    @property
    def variables(self) -> dict[str, str]:
        """The variables in force. An SSH login's never replace a desktop's."""
        local = self._remembered.local
        return local if self._has_display else self._remembered.ssh | local

    @property
    def _has_display(self) -> bool:
        return "DISPLAY" in self._remembered.local or "WAYLAND_DISPLAY" in self._remembered.local

    def remember(self, variables: dict[str, str], *, over_ssh: bool, unset: Iterable[str] = ()) -> None:
        """Take a client's variables, and forget those that it knows to be `unset`. A missing one replaces nothing."""
        remembered, before = self._remembered, as_json(self._remembered)
        for name in unset:
            remembered.ssh.pop(name, None)
            if not over_ssh or (sys.platform == "linux" and not self._has_display):  # Others have no such variable.
                remembered.local.pop(name, None)
        (remembered.ssh if over_ssh else remembered.local).update(variables)
        if self._is_writable and (after := as_json(remembered)) != before:
            with suppress(OSError):
                replace_file(self._path, after)
        self._apply()

    def _apply(self) -> None:
        """Put the variables into the hub's environment, where the keychain, the browser and the tray app read them."""
        variables = {name: value for name, value in self.variables.items() if name not in NETWORK_VARIABLES}
        if sys.platform == "linux":
            socket = re.match(r"unix:path=([^,;%]+)", variables.get(_BUS, ""))
            standard = f"/run/user/{os.getuid()}/bus"
            if (_BUS not in variables or (socket and not os.path.exists(socket[1]))) and os.path.exists(standard):
                variables[_BUS] = f"unix:path={standard}"
        for name in DESKTOP_VARIABLES:
            os.environ.pop(name.lower(), None)
            if name in variables:
                os.environ[name] = variables[name]
            else:
                os.environ.pop(name, None)
