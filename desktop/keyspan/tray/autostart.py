"""Starts the tray app at login. One class for each system."""

import plistlib
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from keyspan.errors import Problem
from keyspan.system.files import RESOURCES, replace_file
from keyspan.system.programs import executable, require_lasting_path


class Autostart(ABC):
    """A system's way of running a command at login."""

    def __init__(self, command: Sequence[str]) -> None:
        self.command = command

    def set_enabled(self, enabled: bool) -> None:
        """Add or remove the login entry."""
        try:
            self._enable() if enabled else self._disable()
        except OSError as error:
            raise Problem(
                f"Keyspan could not change what starts at login: {error}.", "Use the system's own settings instead."
            ) from None

    @abstractmethod
    def is_enabled(self) -> bool:
        """Whether the command will run at the next login."""

    @abstractmethod
    def _enable(self) -> None: ...

    @abstractmethod
    def _disable(self) -> None: ...


class _LoginFile(Autostart):
    path: Path

    @abstractmethod
    def _content(self) -> bytes: ...

    def is_enabled(self) -> bool:
        """Whether the file exists."""
        return self.path.is_file()

    def _enable(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(self.path, self._content())

    def _disable(self) -> None:
        self.path.unlink(missing_ok=True)


class DesktopEntry(_LoginFile):
    """A desktop entry in the autostart folder, on Linux and other freedesktop.org systems."""

    def __init__(self, command: Sequence[str]) -> None:
        super().__init__(command)
        self.path = platformdirs.user_config_path() / "autostart" / "keyspan.desktop"

    def is_enabled(self) -> bool:
        """Whether the file exists, and the desktop's own settings have not marked it as off."""
        off = rb"(?m)^(Hidden\s*=\s*true|X-GNOME-Autostart-enabled\s*=\s*false)"
        return super().is_enabled() and not re.search(off, self.path.read_bytes())

    def _content(self) -> bytes:
        command = " ".join(map(self._quoted, self.command))
        icon = RESOURCES / "icons" / "keyspan.svg"
        return f"[Desktop Entry]\nType=Application\nName=Keyspan\nExec={command}\nIcon={icon}\n".encode()

    @staticmethod
    def _quoted(word: str) -> str:
        """Escape a word twice: as an argument of Exec, and then as a string value."""
        argument = re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%")
        return '"' + argument.replace("\\", "\\\\") + '"'


class LaunchAgent(_LoginFile):
    """A launchd agent, on macOS."""

    _LABEL = "app.keyspan.tray"

    def __init__(self, command: Sequence[str]) -> None:
        super().__init__(command)
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{self._LABEL}.plist"

    def _content(self) -> bytes:
        job = {"Label": self._LABEL, "ProgramArguments": list(self.command)}
        require_lasting_path()
        return plistlib.dumps({**job, "RunAtLoad": True, "ProcessType": "Interactive"})


if sys.platform == "win32":
    import winreg

    class RunKey(Autostart):
        """A value in the registry's Run key, on Windows."""

        _KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"

        def is_enabled(self) -> bool:
            """Whether the value is set."""
            with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, self._KEY) as key:
                return bool(winreg.QueryValueEx(key, "Keyspan")[0])
            return False

        def _enable(self) -> None:
            with winreg.CreateKey(winreg.HKEY_CURRENT_USER, self._KEY) as key:
                winreg.SetValueEx(key, "Keyspan", 0, winreg.REG_SZ, subprocess.list2cmdline(self.command))

        def _disable(self) -> None:
            with suppress(FileNotFoundError), winreg.CreateKey(winreg.HKEY_CURRENT_USER, self._KEY) as key:
                winreg.DeleteValue(key, "Keyspan")

    _ThisSystem = RunKey
elif sys.platform == "darwin":
    _ThisSystem = LaunchAgent
else:
    _ThisSystem = DesktopEntry


def autostart() -> Autostart:
    """Return the tray app's login entry on this system."""
    return _ThisSystem([executable("keyspan-tray"), "--background"])
