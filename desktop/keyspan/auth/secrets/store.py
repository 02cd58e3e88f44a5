"""Replaces secrets atomically on backends that cannot: it writes new entries, switches the index, then deletes."""

import asyncio
import json
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from keyspan import background
from keyspan.auth.record import Kind, Stored, unpack
from keyspan.auth.secrets.encrypted_file import EncryptedFile
from keyspan.auth.secrets.index import Index, Slot
from keyspan.auth.secrets.keychain import Keychain
from keyspan.errors import Locked, Problem
from keyspan.storage.lock import HubLock

Result = TypeVar("Result")

_DIALOG_SECONDS = 30


class Backend(Protocol):
    """A place for secrets. Its methods block, and raise Locked for every failure."""

    kind: str
    """Starts the name of each entry, so that a name says where to look."""
    part_size: int

    def check(self) -> None:
        """Raise if it is missing or locked, without showing a dialog."""

    def get(self, name: str) -> str | None:
        """Return an entry, or None if there is none."""

    def set(self, name: str, value: str) -> None:
        """Write an entry."""

    def delete(self, name: str) -> None:
        """Delete an entry, if it is there."""


class SecretStore:
    """Holds records in named slots, in the keychain or the encrypted file."""

    def __init__(self, home: Path, keychain: Backend | None = None, lock: HubLock | None = None) -> None:
        self.hub_lock = lock or HubLock(home)
        self.index = Index(home / "ledger.json", self.hub_lock)
        self.key_path: Path | None = None
        """If set, new secrets go to the encrypted file."""
        self._secrets_path = home / "secrets.enc"
        self._keychain = keychain or Keychain()
        self._thread = ThreadPoolExecutor(1, "keychain")
        self._lock = asyncio.Lock()

    def holds(self, slot: str) -> bool:
        """Whether a slot has a record."""
        return bool(self.index.slots.get(slot, Slot()).current)

    def is_stranded(self, slot: str) -> bool:
        """Whether a record was left behind when secrets moved to another backend."""
        current = self.index.slots.get(slot, Slot()).current
        return bool(current) and self._backend_of(current[0]).kind != self._backend().kind

    async def check(self) -> None:
        """Raise Locked if secrets are out of reach, without showing a dialog."""
        await self._call(self._backend().check)

    async def check_writable(self) -> None:
        """Raise Locked if a record could not be stored now, without showing a dialog."""
        await self.check()
        await self.index.save()

    async def close(self) -> None:
        """Make a last try at all that is waiting to be saved or deleted."""
        await self.index.close()
        await self.sweep()

    async def unlock(self) -> None:
        """Raise Locked if a record could not be stored now, after letting the keychain ask for its password."""
        backend = self._backend()
        await self._call(backend.get, f"{backend.kind}/{self.index.home_id}/none")
        await self.index.save()

    async def read(self, slot: str, kind: type[Kind]) -> Kind | None:
        """Return a slot's record, if it has one."""
        async with self._lock:
            text = await self._read(slot)
        return None if text is None else unpack(text.encode(), kind)

    async def write(
        self, slot: str, record: Stored, *, rotating: bool = False, on_switch: Callable[[], None] = lambda: None
    ) -> None:
        """Replace a slot's record. `on_switch` may change the index, or raise to keep the old record."""
        text = json.dumps(msgspec.to_builtins(record), separators=(",", ":"))  # ASCII, so that sizes are exact.
        async with self._lock:
            await self._write(slot, text, self._backend(), rotating, on_switch)
        background.start(self.sweep())

    async def delete(self, slot: str) -> bool:
        """Empty a slot. Return whether its entries are gone already; if not, they go once the keychain allows."""
        async with self._lock:
            if removed := self.index.slots.pop(slot, None):
                self.index.leftovers += removed.current + removed.pending
            await self.index.save()
        return await self.sweep() or not removed

    async def sweep(self) -> bool:
        """Delete the entries that are no longer in use. Return whether none is left."""
        async with self._lock:
            leftovers = self.index.leftovers
            if not leftovers:
                return True
            if self.index.problem or not self.hub_lock.may_write:  # The file may still point at them.
                return False
            out_of_reach = set()
            for name in list(leftovers):
                backend = self._backend_of(name)
                try:
                    if backend.kind not in out_of_reach:
                        await self._call(backend.check)
                        await self._call(backend.delete, name)
                        leftovers.remove(name)
                except Locked:
                    out_of_reach.add(backend.kind)
            with suppress(Locked):
                await self.index.save()
            return not leftovers

    async def move(self, key_path: Path | None) -> int:
        """Put every secret under a new key, or in the keychain. Return how many a locked keychain has kept."""
        async with self._lock:
            previous, target = self._encrypted_file(), EncryptedFile(key_path, self._secrets_path)
            if key_path:
                await self._call(target.take_over, previous)
                self.key_path = key_path
            backend = target if key_path else self._keychain
            left = 0
            for name, slot in list(self.index.slots.items()):
                if slot.current and self._backend_of(slot.current[0]).kind != backend.kind:
                    try:
                        await self._call(self._backend_of(slot.current[0]).check)
                        if (text := await self._read(name)) is not None:
                            await self._write(name, text, backend, False, lambda: None)
                    except Locked:
                        if not key_path:
                            raise
                        left += 1
        await self.sweep()
        self.key_path = key_path
        return left

    async def _read(self, name: str) -> str | None:
        if not (slot := self.index.slots.get(name)):
            return None
        if slot.rotating and (text := await self._whole(slot.pending)) is not None:
            await self._switch(slot)
            background.start(self.sweep())
            return text
        return await self._whole(slot.current)

    async def _whole(self, names: list[str]) -> str | None:
        parts = [await self._call(self._backend_of(name).get, name) for name in names]
        return "".join(filter(None, parts)) if parts and all(parts) else None

    async def _write(
        self, name: str, text: str, backend: Backend, rotating: bool, on_switch: Callable[[], None]
    ) -> None:
        if rotating:  # Nobody asked for this write, so it must not bring up a dialog.
            await self._call(backend.check)
        slot = self.index.slots.setdefault(name, Slot())
        parts = [text[start : start + backend.part_size] for start in range(0, len(text), backend.part_size)]
        stem = f"{backend.kind}/{self.index.home_id}/{secrets.token_hex(6)}"
        self.index.leftovers += slot.pending
        slot.pending, slot.rotating = [f"{stem}/{number}" for number in range(len(parts))], rotating
        await self.index.save()
        for entry, part in zip(slot.pending, parts, strict=True):
            await self._call(backend.set, entry, part)
        try:
            on_switch()
        except Problem:
            self.index.leftovers += slot.pending
            slot.pending = []
            background.start(self.sweep())
            raise
        await self._switch(slot)

    async def _switch(self, slot: Slot) -> None:
        self.index.leftovers += slot.current
        slot.current, slot.pending, slot.rotating = slot.pending, [], False
        await self.index.save()

    def _encrypted_file(self) -> EncryptedFile:
        return EncryptedFile(self.key_path, self._secrets_path)

    def _backend(self) -> Backend:
        return self._encrypted_file() if self.key_path else self._keychain

    def _backend_of(self, name: str) -> Backend:
        return self._encrypted_file() if name.startswith(EncryptedFile.kind) else self._keychain

    async def _call(self, operation: Callable[..., Result], *arguments: object) -> Result:
        try:
            return await asyncio.wait_for(
                asyncio.wrap_future(self._thread.submit(operation, *arguments)), _DIALOG_SECONDS
            )
        except TimeoutError:
            raise Locked(
                "The keychain is locked, and is waiting for its password.", "Unlock it, then try again."
            ) from None
