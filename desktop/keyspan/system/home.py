"""Where Keyspan keeps its state.

Not under XDG or AppData folders: assistants strip or redirect those variables, and a second home means a second hub.
"""

import os


def home() -> str:
    """Return Keyspan's home: $KEYSPAN_HOME, or else ~/.keyspan."""
    return os.path.abspath(os.path.expanduser(os.environ.get("KEYSPAN_HOME") or os.path.join("~", ".keyspan")))


def run_folder() -> str:
    """Return the private folder that holds the hub's lock and socket."""
    return os.path.join(home(), "run")


def log_folder() -> str:
    """Return the folder of the hub's log."""
    return os.path.join(home(), "logs")
