"""Replaces secrets atomically, on stores that cannot: new entries first, then the pointer, then the old entries go."""

import asyncio
import json
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from keyspan import background
from keyspan.auth.record import Kind, Stored, unpack
from keyspan.auth.secrets.encrypted_file import EncryptedFile
from keyspan.auth.secrets.index import Ledger, Slot
from keyspan.auth.secrets.keychain import Keychain
from keyspan.auth.store import Store
from keyspan.errors import Locked, Problem

Result = TypeVar("Result")

_DIALOG_SECONDS = 30


class SecretStore:
    def __init__(self, home: Path, keychain: Store | None = None) -> None:
        self.ledger = Ledger(home / "ledger.json")
        self.key_path: Path | None = None
        """If set, new secrets go to the encrypted file."""
        self._secrets_path = home / "secrets.enc"
        self._keychain = keychain or Keychain()
        self._thread = ThreadPoolExecutor(1, "keychain")
        self._lock = asyncio.Lock()

    def holds(self, slot: str) -> bool:
        return bool(self.ledger.pages.slots.get(slot, Slot()).current)

    def is_stranded(self, slot: str) -> bool:
        """Whether the record was left behind when secrets moved."""
        current = self.ledger.pages.slots.get(slot, Slot()).current
        return bool(current) and self._store_of(current[0]).kind != self._store().kind

    async def check(self) -> None:
        """Raise Locked if secrets are out of reach, without showing a dialog."""
        await self._call(self._store().check)

    async def unlock(self) -> None:
        """Like `check`, but the keychain may ask for its password."""
        store = self._store()
        await self._call(store.get, f"{store.kind}/{self.ledger.pages.home}/none")

    async def read(self, slot: str, kind: type[Kind]) -> Kind | None:
        async with self._lock:
            text = await self._read(slot)
        return None if text is None else unpack(text.encode(), kind)

    async def write(
        self, slot: str, record: Stored, *, rotating: bool = False, on_switch: Callable[[], None] = lambda: None
    ) -> None:
        """`on_switch` may change the ledger, which is saved with the pointer, or raise to keep the old record."""
        text = json.dumps(msgspec.to_builtins(record), separators=(",", ":"))  # ASCII, so that sizes are exact.
        async with self._lock:
            await self._write(slot, text, self._store(), rotating, on_switch)
        background.start(self.sweep())

    async def delete(self, slot: str) -> bool:
        """Return whether the entries are gone already. If not, they go once the keychain allows."""
        async with self._lock:
            if removed := self.ledger.pages.slots.pop(slot, None):
                self.ledger.pages.leftovers += removed.current + removed.pending
            await self.ledger.save()
        return await self.sweep() or not removed

    async def sweep(self) -> bool:
        async with self._lock:
            leftovers = self.ledger.pages.leftovers
            if not leftovers:
                return True
            if self.ledger.is_behind:  # The file may still point at them.
                return False
            out_of_reach = set()
            for name in list(leftovers):
                store = self._store_of(name)
                try:
                    if store.kind not in out_of_reach:
                        await self._call(store.check)
                        await self._call(store.delete, name)
                        leftovers.remove(name)
                except Locked:
                    out_of_reach.add(store.kind)
            with suppress(Locked):
                await self.ledger.save()
            return not leftovers

    async def move(self, key_path: Path | None) -> int:
        """Put every secret under a new key, or in the keychain. Return how many a locked keychain has kept."""
        async with self._lock:
            previous, target = self._key_file(), EncryptedFile(key_path, self._secrets_path)
            if key_path:
                await self._call(target.take_over, previous)
                self.key_path = key_path
            store = target if key_path else self._keychain
            left = 0
            for name, slot in list(self.ledger.pages.slots.items()):
                if slot.current and self._store_of(slot.current[0]).kind != store.kind:
                    try:
                        await self._call(self._store_of(slot.current[0]).check)
                        if (text := await self._read(name)) is not None:
                            await self._write(name, text, store, False, lambda: None)
                    except Locked:
                        if not key_path:
                            raise
                        left += 1
        await self.sweep()
        self.key_path = key_path
        return left

    async def _read(self, name: str) -> str | None:
        if not (slot := self.ledger.pages.slots.get(name)):
            return None
        if slot.rotating and (text := await self._whole(slot.pending)) is not None:
            await self._switch(slot)
            background.start(self.sweep())
            return text
        return await self._whole(slot.current)

    async def _whole(self, names: list[str]) -> str | None:
        parts = [await self._call(self._store_of(name).get, name) for name in names]
        return "".join(filter(None, parts)) if parts and all(parts) else None

    async def _write(self, name: str, text: str, store: Store, rotating: bool, on_switch: Callable[[], None]) -> None:
        if rotating:  # Nobody asked for this write, so it must not bring up a dialog.
            await self._call(store.check)
        pages = self.ledger.pages
        slot = pages.slots.setdefault(name, Slot())
        parts = [text[start : start + store.part_size] for start in range(0, len(text), store.part_size)]
        stem = f"{store.kind}/{pages.home}/{secrets.token_hex(6)}"
        pages.leftovers += slot.pending
        slot.pending, slot.rotating = [f"{stem}/{number}" for number in range(len(parts))], rotating
        await self.ledger.save()
        for entry, part in zip(slot.pending, parts, strict=True):
            await self._call(store.set, entry, part)
        try:
            on_switch()
        except Problem:
            pages.leftovers += slot.pending
            slot.pending = []
            background.start(self.sweep())
            raise
        await self._switch(slot)

    async def _switch(self, slot: Slot) -> None:
        self.ledger.pages.leftovers += slot.current
        slot.current, slot.pending, slot.rotating = slot.pending, [], False
        await self.ledger.save()

    def _key_file(self) -> EncryptedFile:
        return EncryptedFile(self.key_path, self._secrets_path)

    def _store(self) -> Store:
        return self._key_file() if self.key_path else self._keychain

    def _store_of(self, name: str) -> Store:
        return self._key_file() if name.startswith(EncryptedFile.kind) else self._keychain

    async def _call(self, operation: Callable[..., Result], *arguments: object) -> Result:
        try:
            return await asyncio.wait_for(
                asyncio.wrap_future(self._thread.submit(operation, *arguments)), _DIALOG_SECONDS
            )
        except TimeoutError:
            raise Locked(
                "The keychain is locked, and is waiting for its password.", "Unlock it, then try again."
            ) from None
