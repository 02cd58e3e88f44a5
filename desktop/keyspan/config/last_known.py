"""last-known.json: the last valid configuration, and what was last seen to be true of each connection.

With it, a hub that starts on a config.toml with a mistake can still answer handshakes and revoke, and one that starts
after an edit can tell what the edit changed.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from keyspan.config.file import ConnectionConfig, Settings
from keyspan.errors import Problem
from keyspan.ipc.views import Failure
from keyspan.model import AlwaysAllowed
from keyspan.storage.files import TooNew, Versioned, as_json, read_json
from keyspan.system.files import replace_file


class KnownConnection(msgspec.Struct, omit_defaults=True):
    """What is remembered of one connection."""

    entry: ConnectionConfig
    provider_id: str | None = None
    is_own_provider: bool = False
    ended: list[AlwaysAllowed] = []
    """Each "Always allow" that is still in config.toml, and that a rule typed there since has ended."""
    outage: Failure | None = None
    refresh_outage: Failure | None = None


class _Contents(Versioned):
    settings: Settings = Settings()
    connections: dict[str, KnownConnection] = {}


class LastKnown:
    """The file's contents, which callers change and then save."""

    def __init__(self, path: Path) -> None:
        self._path: Path | None = path
        try:
            contents = read_json(path, _Contents)
        except (Problem, msgspec.DecodeError) as error:  # It fills again from config.toml.
            contents, self._path = _Contents(), None if isinstance(error, TooNew) else path
        self.settings, self.connections = contents.settings, contents.connections
        self._saved = as_json(contents)
        self.is_blank = not path.exists()
        """Whether nothing has been known yet, so that no edit can be told."""

    def save(self) -> None:
        """Write the file if anything has changed. After a failure, as on a full disk, the next change tries again."""
        self.is_blank = False
        content = as_json(_Contents(settings=self.settings, connections=self.connections))
        if self._path and content != self._saved:
            with suppress(OSError):
                replace_file(self._path, content)
                self._saved = content
