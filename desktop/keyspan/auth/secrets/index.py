"""ledger.json, the index of the secrets: which entries are current, and each sign-in's state. It holds no secret."""

import asyncio
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec

from keyspan import background
from keyspan.auth.state import SignInState
from keyspan.errors import Locked, Problem
from keyspan.storage.files import Versioned, as_json, read_json
from keyspan.storage.lock import HubLock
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

    def __init__(self, path: Path, lock: HubLock) -> None:
        self._path = path
        self._lock = lock
        self._retrying = background.Shared(self._keep_trying)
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
        self.problem: Locked | None = None
        """Why the last save failed, if it did."""

    async def save(self) -> None:
        """Write the file. If that fails it raises Locked, and keeps trying."""
        await asyncio.shield(self._save())  # Were it cancelled, its thread could land an old version after a new one.

    async def close(self) -> None:
        """Wait for the saves that are under way, and make a last try at one that has failed."""
        self._retrying.cancel()
        async with self._saving:
            has_failed = self.problem
        if has_failed:
            with suppress(Locked):
                await self._save(retry=False)

    async def _save(self, *, retry: bool = True) -> None:
        async with self._saving:
            if not self._lock.may_write:
                raise Locked("Another hub may be using the stored sign-ins, so this one left them alone.", "Try again.")
            try:
                await asyncio.to_thread(replace_file, self._path, as_json(self._contents))
                self.problem = None
            except OSError as error:
                what = f"{self._path} cannot be written: {error.strerror}."
                self.problem = Locked(what, "Check the disk. Until then, changes to sign-ins are in memory only.")
                if retry:
                    self._retrying.start()
                raise self.problem from None

    async def _keep_trying(self) -> None:
        pauses = background.back_off(1, 10)
        while self.problem and self._lock.may_write:
            await asyncio.sleep(next(pauses))
            with suppress(Locked):
                await self.save()
