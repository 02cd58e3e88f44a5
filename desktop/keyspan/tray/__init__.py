"""The tray app and its window: a thin client that draws the hub's snapshots and sends it requests.

Qt is imported only once this launch is known to be the first, and to have a display.
"""

import argparse
import sys

from keyspan import __version__
from keyspan.errors import Problem
from keyspan.system.browser import has_display


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="keyspan-tray", description="Start Keyspan's tray app, or show the window of the one that is running."
    )
    parser.add_argument("--background", action="store_true", help="show no window, unless the desktop has no tray")
    parser.add_argument("--version", action="version", version=f"keyspan-tray {__version__}")
    sys.exit(run(background=parser.parse_args().background))


def run(connect_to: str | None = None, *, background: bool = False) -> int:
    """Run until the user quits, and return the exit code. `connect_to` is the demo's provider, to open ready for."""
    from keyspan.tray.single import claim

    try:
        if not has_display():
            raise Problem(
                "Keyspan's window needs a desktop, and neither DISPLAY nor WAYLAND_DISPLAY is set.",
                "Everything also works in a terminal: see keyspan --help",
            )
        with claim(show_other=not background) as first:
            if not first:
                return 0
            from keyspan.tray.launch import launch

            return launch(connect_to, background)
    except Problem as problem:
        print(problem, file=sys.stderr)
        return 1
