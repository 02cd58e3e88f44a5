"""assistants.json: the entries that Keyspan has written or imported, so that it notices when one is lost."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from keyspan.errors import Problem
from keyspan.system.files import replace_file
from keyspan.system.home import home

_VERSION = 1


class _Versioned(Struct):
    version: int = _VERSION


class InstallRecord(_Versioned):
    """The file's content, which holds no secret. Each table is keyed by a config file's path, then an entry's name."""

    installed: dict[str, dict[str, tuple[str, ...]]] = {}
    """The bridge's arguments, without `--as`."""
    imported: dict[str, dict[str, str]] = {}
    """The connection that was made from the entry. A project's entries are under PATH#PROJECT."""


def read_record() -> InstallRecord:
    """Return the record, or an empty one if it is missing, damaged or from a newer Keyspan."""
    try:
        content = _path().read_bytes()
        version = msgspec.json.decode(content, type=_Versioned).version
        return InstallRecord(version) if version > _VERSION else msgspec.json.decode(content, type=InstallRecord)
    except (OSError, msgspec.DecodeError):  # Losing it only loses a reminder.
        return InstallRecord()


@contextmanager
def editing_record() -> Iterator[InstallRecord]:
    """Lock the record, yield it and save it. The lock also serialises edits to assistants' files."""
    path = _path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            record = read_record()
            yield record
            if record.version == _VERSION:  # A newer Keyspan's is left as it is.
                replace_file(path, msgspec.json.encode(record))
    except OSError as error:
        raise Problem(f"Cannot write {path}: {error.strerror}.", "Check the folder and its permissions.") from None


def _path() -> Path:
    return Path(home(), "assistants.json")
