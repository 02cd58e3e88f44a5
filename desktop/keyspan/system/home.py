"""Where Keyspan keeps its state.

Not under XDG or AppData folders: assistants strip or redirect those, and two homes would mean two refreshers.
"""

import os


def home() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("KEYSPAN_HOME") or os.path.join("~", ".keyspan")))


def run_folder() -> str:
    """The private folder that holds the hub's lock and socket."""
    return os.path.join(home(), "run")


def log_folder() -> str:
    return os.path.join(home(), "logs")
