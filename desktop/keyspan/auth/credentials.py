"""One connection's stored record and standing, with a copy in memory so that no call waits for the keychain."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from keyspan import background
from keyspan.auth.record import Record, blank
from keyspan.auth.secrets.index import SignInState
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import Change, Status, after
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Locked
from keyspan.model import AuthMethod
from keyspan.urls import origin


class CredentialCache:
    def __init__(self, profile: ResolvedConnection, vault: SecretStore, on_change: Callable[[], None]) -> None:
        self.profile = profile
        self.locked: Locked | None = None
        """Why the record could not be read, when it last could not."""
        self.unsaved: Locked | None = None
        """Why the newest token is in memory only."""
        self._vault = vault
        self._slot = f"connection/{profile.name}"
        self._on_change = on_change
        self._stored: Record | None = None
        self._is_loaded = False
        self._loading = background.Shared(self._load)
        self._saving = background.Shared(self._keep_trying)

    @property
    def standing(self) -> SignInState:
        """A sign-in does not follow a connection that is edited to another origin or way; a revocation does."""
        fresh = SignInState(origin=origin(self.profile.entry.url), way=self.profile.entry.way)
        known = self._vault.ledger.pages.standings.get(self.profile.name, fresh)
        fits = (known.origin, known.way) == (fresh.origin, fresh.way)
        return known if fits or known.status is Status.REVOKED else fresh

    @property
    def in_memory(self) -> Record | None:
        """The record, if it is known without asking the keychain."""
        if not self._is_loaded and self._vault.holds(self._slot):
            return None
        return self._stored if self._stored and self._stored.fits(self.profile) else blank(self.profile)

    async def record(self) -> Record:
        await self.stored()
        return self.in_memory or blank(self.profile)

    async def stored(self) -> Record | None:
        """Return the record even if it no longer fits the connection."""
        if not self._is_loaded:
            await self._loading()
        return self._stored

    async def replaceable(self) -> Record | None:
        """Like `stored`, but a store that is no longer in use cannot hold up a new sign-in."""
        try:
            return await self.stored()
        except Locked:
            if self._vault.is_stranded(self._slot):
                return None
            raise

    async def basis(self, profile: ResolvedConnection) -> Record:
        """Return what a new sign-in with these settings starts from."""
        previous = await self.replaceable()
        return previous if previous and previous.fits(profile) else blank(profile)

    async def note(self, change: Change | None = None, **facts: Any) -> None:
        """It holds at once, and is on disk when this returns."""
        self._update(change, facts)
        self._on_change()
        await self._vault.ledger.save()

    async def replace(
        self, record: Record | None, change: Change | None, *, prepare: Callable[[], None] = lambda: None, **facts: Any
    ) -> bool:
        """Store another record together with its standing. Return False if old entries are yet to be deleted.

        `prepare` runs at the moment of the switch, with no request in between. If it raises, the old record stays.
        """

        def switch() -> None:
            prepare()
            self._stored, self._is_loaded = record, True
            self.locked = self.unsaved = None
            self._update(change, facts)
            self._on_change()

        self._saving.cancel()
        try:
            if record is None:
                switch()
                return await self._vault.delete(self._slot)
            await self._vault.write(self._slot, record, on_switch=switch)
            return True
        finally:
            if self.unsaved:
                self._saving.start()

    async def rotate(self, record: Record) -> None:
        """Store a renewed grant before it is used. If that fails it is used all the same, as the old one is spent."""
        self._saving.cancel()
        is_rotated = not self._stored or self._stored.generation != record.generation
        await self._try_to_save(record)
        self._stored = record
        if self.unsaved:
            if not is_rotated:  # The stored refresh token is still good, and must not be doubted after a restart.
                with suppress(Locked):
                    await self.note(unanswered=0)
            self._saving.start()
        self._on_change()

    async def flush(self) -> None:
        if self.unsaved and self._stored:
            await self._try_to_save(self._stored)

    async def forget(self) -> None:
        self._vault.ledger.pages.standings.pop(self.profile.name, None)
        await self._vault.ledger.save()

    async def _load(self) -> None:
        try:
            stored = await self._vault.read(self._slot, Record)
        except Locked as locked:
            self.locked = locked
            self._on_change()
            raise
        if not self._is_loaded:
            self._stored, self._is_loaded, self.locked = stored, True, None
            self._on_change()
            if stored is None and self.standing.status is Status.ACTIVE:  # Someone deleted the entries.
                await self.note(Change.REFUSED)

    async def _try_to_save(self, record: Record) -> None:
        try:
            await self._vault.write(self._slot, record, rotating=True, on_switch=lambda: self._renewed(record))
        except Locked as locked:
            self.unsaved = locked
        else:
            self.unsaved = None

    def _renewed(self, record: Record) -> None:
        first = (
            Change.SIGNED_IN
            if record.way is AuthMethod.CLIENT_CREDENTIALS and self.standing.status is Status.NEW
            else None
        )
        scopes = record.grant.scopes if record.grant else []
        self._update(first, {"scopes": scopes, "refreshed_at": time.time(), "unanswered": 0})

    async def _keep_trying(self) -> None:
        for pause in background.back_off(1, 60):
            await asyncio.sleep(pause)
            await self.flush()
            if not self.unsaved:
                return self._on_change()
        return None

    def _update(self, change: Change | None, facts: dict[str, Any]) -> None:
        standing, entry = self.standing, self.profile.entry
        status = after(standing.status, change) if change else standing.status
        self._vault.ledger.pages.standings[self.profile.name] = msgspec.structs.replace(
            standing, status=status, origin=origin(entry.url), way=entry.way, **facts
        )
