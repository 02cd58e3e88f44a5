"""Opens a link in the user's browser.

Not with `webbrowser`: it reads the environment once, may wait for the browser to exit, and shares our stdout with it.
"""

import os
import shlex
import shutil
import sys
import threading

from keyspan.system.programs import spawn
from keyspan.urls import is_secure


def has_display() -> bool:
    """Whether a window can be shown."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def can_open_browser() -> bool:
    """Whether there is likely to be a browser on this machine."""
    return bool(os.environ.get("BROWSER")) or has_display()


def open_browser(url: str) -> bool:
    """Open an HTTPS or loopback link, and return whether a browser was started."""
    if not is_secure(url):
        return False
    for command in _commands():
        arguments = [part.replace("%s", url) for part in command]
        try:
            browser = spawn(arguments if arguments != command else [*command, url])
        except OSError:
            continue
        threading.Thread(target=browser.wait, daemon=True).start()
        return True
    if sys.platform == "win32":
        os.startfile(url)
    return sys.platform == "win32"


def _commands() -> list[list[str]]:
    chosen = os.environ.get("BROWSER", "")
    # A colon separates commands, unless it is part of one, as in an address.
    candidates = [chosen, *chosen.split(os.pathsep)]
    commands = [_words(candidate) for candidate in candidates if candidate.strip()]
    if sys.platform == "darwin":
        commands.append(["/usr/bin/open"])
    elif sys.platform != "win32" and has_display():
        commands += [["xdg-open"], ["gio", "open"], ["x-www-browser"]]
    return commands


def _words(command: str) -> list[str]:
    if shutil.which(command):
        return [command]
    try:
        return [word.strip('"') for word in shlex.split(command, posix=os.name == "posix")]
    except ValueError:
        return [command]
