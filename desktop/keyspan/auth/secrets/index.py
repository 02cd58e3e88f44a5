"""ledger.json: which keychain entries are current, and where each sign-in stands. It holds no secret."""

import asyncio
import secrets
from pathlib import Path

import msgspec

from keyspan.auth.state import Status
from keyspan.config.documents import read_text, too_new
from keyspan.errors import Locked, Problem
from keyspan.model import AuthMethod
from keyspan.system.files import replace_file

VERSION = 1


class Slot(msgspec.Struct, omit_defaults=True):
    """The entries that hold one record, in order."""

    current: list[str] = []
    pending: list[str] = []
    rotating: bool = False
    """The pending record holds the only live refresh token, so after a crash it is the one to use."""


class SignInState(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    origin: str
    way: AuthMethod
    status: Status = Status.NEW
    account_id: str = ""
    account: str = ""
    scopes: list[str] = []
    signed_in_at: float | None = None
    refreshed_at: float | None = None
    ends_at: float | None = None
    """Set if the access token expires and cannot be renewed."""
    client_ends_at: float | None = None
    """When the registration that the grant belongs to lapses."""
    declined_at: float = 0
    """When a sign-in that was put to the user last came to nothing."""
    used: bool = False
    """Whether first use, during which an assistant may open a sign-in tab, is over."""
    unanswered: int = 0
    """How often the refresh token of `unanswered_generation` was sent with no reply. Raised before each sending."""
    unanswered_generation: int = 0


class RegistrationHistory(msgspec.Struct, omit_defaults=True):
    times: list[float] = []
    doubted: bool = False
    """The browser did not come back, which is all that shows when a provider has forgotten a client."""


class _Versioned(msgspec.Struct):
    version: int


class Pages(_Versioned):
    home: str
    """Random, since two homes share one keychain."""
    slots: dict[str, Slot] = {}
    leftovers: list[str] = []
    """Entries to delete. A keychain cannot be listed, so each name is noted before it is used."""
    standings: dict[str, SignInState] = {}
    registrations: dict[str, RegistrationHistory] = {}


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._saving = asyncio.Lock()
        self.is_behind = False
        """Whether the last save failed."""
        self.pages = self._read() if path.exists() else Pages(VERSION, secrets.token_hex(6))

    async def save(self) -> None:
        await asyncio.shield(self._save())  # Were it cancelled, its thread could land an old version after a new one.

    async def _save(self) -> None:
        async with self._saving:
            try:
                await asyncio.to_thread(replace_file, self._path, msgspec.json.format(msgspec.json.encode(self.pages)))
                self.is_behind = False
            except OSError as error:
                self.is_behind = True
                raise Locked(f"{self._path} cannot be written: {error.strerror}.", "Check the disk.") from None

    def _read(self) -> Pages:
        text = read_text(self._path)
        try:
            if msgspec.json.decode(text, type=_Versioned).version > VERSION:
                raise too_new(self._path)
            return msgspec.json.decode(text, type=Pages)
        except msgspec.DecodeError as error:
            raise Problem(
                f"{self._path} is damaged: {error}.", "Restore it from a backup, or move it away and sign in again."
            ) from None
