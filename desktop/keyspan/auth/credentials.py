"""Keeps one connection's stored credentials in memory, so that no call waits for the keychain."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from keyspan import background
from keyspan.auth.record import Record, blank
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import TRANSITIONS, Event, SignInState, Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Locked
from keyspan.model import AuthMethod
from keyspan.urls import origin

SLOT_PREFIX = "connection/"


class CredentialCache:
    """Reads and writes one connection's record and sign-in state. `config` returns its current configuration."""

    def __init__(
        self, config: Callable[[], ResolvedConnection], store: SecretStore, on_change: Callable[[], None]
    ) -> None:
        self.config = config
        self.locked: Locked | None = None
        """Why the record could not be read, when it last could not."""
        self.unsaved: Locked | None = None
        """Why the newest token is in memory only."""
        self._store = store
        self._name = config().name
        self._slot = SLOT_PREFIX + self._name
        self._on_change = on_change
        self._stored: Record | None = None
        self._is_loaded = False
        self._loading = background.Shared(self._load)
        self._saving = background.Shared(self._keep_trying_to_save)

    @property
    def state(self) -> SignInState:
        """The sign-in's state. Only a revocation follows a connection that is edited to another origin or method."""
        entry = self.config().entry
        known = self._store.index.states.get(self._name)
        if known and ((known.origin, known.way) == (origin(entry.url), entry.way) or known.status is Status.REVOKED):
            return known
        return SignInState(origin=origin(entry.url), way=entry.way)

    @property
    def in_memory(self) -> Record | None:
        """The record, if it is known without asking the keychain."""
        if not self._is_loaded and self._store.holds(self._slot):
            return None
        return self._stored if self._stored and self._stored.fits(self.config()) else blank(self.config())

    async def record(self) -> Record:
        """Return the record, or a blank one if none fits the connection."""
        await self.stored()
        return self.in_memory or blank(self.config())

    async def stored(self) -> Record | None:
        """Return the record even if it no longer fits the connection."""
        if not self._is_loaded:
            await self._loading()
        return self._stored

    async def replaceable(self) -> Record | None:
        """Return the record that a new sign-in replaces, unless it is locked in a store that is no longer in use."""
        try:
            return await self.stored()
        except Locked:
            if self._store.is_stranded(self._slot):
                return None
            raise

    async def update_state(self, event: Event | None = None, **fields: Any) -> None:
        """Change the sign-in's state. The change holds at once, and is on disk when this returns."""
        self._set_state(event, fields)
        self._on_change()
        await self._store.index.save()

    def update_state_soon(self, event: Event | None = None, **fields: Any) -> None:
        """Change the sign-in's state at once, and save it in the background."""
        self._set_state(event, fields)
        self._on_change()
        background.start(self._store.index.save())

    async def replace(
        self, record: Record | None, event: Event | None, on_switch: Callable[[], None] = lambda: None, **fields: Any
    ) -> bool:
        """Store another record together with its state. Return False if the old entries are yet to be deleted.

        `on_switch` runs at the moment of the switch, with no request in between. If it raises, the old record stays.
        """

        def switch() -> None:
            on_switch()
            self._stored, self._is_loaded = record, True
            self.locked = self.unsaved = None
            self._set_state(event, fields | {"refusal": ""})
            self._on_change()

        self._saving.cancel()
        try:
            if record is None:
                switch()
                return await self._store.delete(self._slot)
            await self._store.write(self._slot, record, on_switch=switch)
            return True
        finally:
            if self.unsaved:
                self._saving.start()

    async def rotate(self, record: Record) -> None:
        """Store a refreshed grant before it is used. If that fails it is used all the same, as the old one is spent."""
        self._saving.cancel()
        is_rotated = not self._stored or self._stored.generation != record.generation
        await self._try_to_save(record)
        self._stored = record
        if self.unsaved:
            if not is_rotated:  # The stored refresh token is still good, and must not be doubted after a restart.
                with suppress(Locked):
                    await self.update_state(unanswered=0)
            self._saving.start()
        self._on_change()

    async def flush(self) -> None:
        """Try to store a record that is in memory only."""
        if self.unsaved and self._stored:
            await self._try_to_save(self._stored)

    async def _load(self) -> None:
        try:
            stored = await self._store.read(self._slot, Record)
        except Locked as locked:
            self.locked = locked
            self._on_change()
            raise
        if not self._is_loaded:
            self._stored, self._is_loaded, self.locked = stored, True, None
            self._on_change()
            if stored is None and self.state.status is Status.ACTIVE:  # Someone deleted the entries.
                await self.update_state(Event.REFUSED)

    async def _try_to_save(self, record: Record) -> None:
        def note_refresh() -> None:
            is_first = record.way is AuthMethod.CLIENT_CREDENTIALS and self.state.status is Status.NEW
            fields = {"scopes": record.grant.scopes if record.grant else [], "refreshed_at": time.time()}
            self._set_state(Event.SIGNED_IN if is_first else None, fields | {"unanswered": 0})

        try:
            await self._store.write(self._slot, record, rotating=True, on_switch=note_refresh)
            self.unsaved = None
        except Locked as locked:
            self.unsaved = locked

    async def _keep_trying_to_save(self) -> None:
        pauses = background.back_off(1, 60)
        while self.unsaved:
            await asyncio.sleep(next(pauses))
            await self.flush()
        self._on_change()

    def _set_state(self, event: Event | None, fields: dict[str, Any]) -> None:
        state, entry = self.state, self.config().entry
        status = TRANSITIONS[event].get(state.status, state.status) if event else state.status
        self._store.index.states[self._name] = msgspec.structs.replace(
            state, status=status, origin=origin(entry.url), way=entry.way, **fields
        )
