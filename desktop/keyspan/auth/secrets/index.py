"""ledger.json, the index of the secrets: which entries are current, and each sign-in's state. It holds no secret."""

import asyncio
import secrets
from pathlib import Path

import msgspec

from keyspan.auth.state import SignInState
from keyspan.errors import Locked, Problem
from keyspan.storage.files import Versioned, as_json, read_json
from keyspan.system.files import replace_file


class Slot(msgspec.Struct, omit_defaults=True):
    """The names of the entries that hold one record, in order."""

    current: list[str] = []
    pending: list[str] = []
    rotating: bool = False
    """The pending record holds the only live refresh token, so after a crash it is the one to use."""


class RegistrationHistory(msgspec.Struct, omit_defaults=True):
    """When Keyspan registered with one authorization server in the last hour."""

    times: list[float] = []
    doubted: bool = False
    """The browser did not come back, which is all that shows when a provider has forgotten a client."""


class _Contents(Versioned, kw_only=True):
    home: str
    slots: dict[str, Slot] = {}
    leftovers: list[str] = []
    standings: dict[str, SignInState] = {}
    registrations: dict[str, RegistrationHistory] = {}


class Index:
    """The file's contents, which callers change in place and then save."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saving = asyncio.Lock()
        try:
            self._contents = read_json(path, _Contents) if path.exists() else _Contents(home=secrets.token_hex(6))
        except msgspec.DecodeError as error:
            advice = "Restore it from a backup, or move it away and sign in again."
            raise Problem(f"{path} is damaged: {error}.", advice) from None
        self.home_id = self._contents.home
        """Random, since two homes share one keychain."""
        self.slots = self._contents.slots
        self.leftovers = self._contents.leftovers
        """Entries to delete. A keychain cannot be listed, so each name is noted before it is used."""
        self.states = self._contents.standings
        self.registrations = self._contents.registrations
        self.is_behind = False
        """Whether the last save failed."""

    async def save(self) -> None:
        """Write the file. Raises Locked if that fails."""
        await asyncio.shield(self._save())  # Were it cancelled, its thread could land an old version after a new one.

    async def _save(self) -> None:
        async with self._saving:
            try:
                await asyncio.to_thread(replace_file, self._path, as_json(self._contents))
                self.is_behind = False
            except OSError as error:
                self.is_behind = True
                raise Locked(f"{self._path} cannot be written: {error.strerror}.", "Check the disk.") from None
