"""What Keyspan has put into assistants' files, so that it notices when one drops an entry. It holds no secret."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from keyspan.errors import Problem
from keyspan.system.files import replace_file
from keyspan.system.home import home


class _Versioned(Struct):
    version: int = 1


class Ledger(_Versioned):
    """Each table is keyed by a config file's path, then by an entry's name."""

    installed: dict[str, dict[str, tuple[str, ...]]] = {}
    """The bridge's arguments."""
    imported: dict[str, dict[str, str]] = {}
    """The connection that was made from the entry. A project's entries are under PATH#PROJECT."""


def read_ledger() -> Ledger:
    try:
        content = _path().read_bytes()
        version = msgspec.json.decode(content, type=_Versioned).version
        return Ledger(version) if version > Ledger().version else msgspec.json.decode(content, type=Ledger)
    except (OSError, msgspec.DecodeError):  # Losing it only loses a reminder.
        return Ledger()


@contextmanager
def changing_ledger() -> Iterator[Ledger]:
    """Also keeps the window and the CLI from editing an assistant's file at the same moment."""
    path = _path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            ledger = read_ledger()
            yield ledger
            if ledger.version == Ledger().version:  # A newer Keyspan's is left as it is.
                replace_file(path, msgspec.json.encode(ledger))
    except OSError as error:
        raise Problem(f"Cannot write {path}: {error.strerror}.", "Check the folder and its permissions.") from None


def _path() -> Path:
    return Path(home(), "assistants.json")
