"""Secrets in one encrypted file, for machines with no keychain."""

import codecs
import hashlib
import os
import secrets
from pathlib import Path

import msgspec

from keyspan.errors import Locked, Problem
from keyspan.model import Action
from keyspan.storage.files import TooNew
from keyspan.system.files import replace_file

_MAGIC = b"keyspan-secrets "
_HEADER = _MAGIC + b"1\n"
_NONCE_SIZE = 12
_MIN_KEY, _MAX_KEY = 32, 4096


class EncryptedFile:
    """The `Backend` that is one file: a header, a nonce, and the entries as JSON under AES-256-GCM."""

    kind = "file"
    part_size = 1 << 20

    def __init__(self, key_path: Path | None, secrets_path: Path) -> None:
        self._key_path = key_path
        self._path = secrets_path

    def check(self) -> None:
        self._read()

    def get(self, name: str) -> str | None:
        return self._read().get(name)

    def set(self, name: str, value: str) -> None:
        self._write(self._read() | {name: value})

    def delete(self, name: str) -> None:
        entries = self._read()
        if entries.pop(name, None) is not None:
            self._write(entries)

    def take_over(self, previous: "EncryptedFile") -> None:
        """Make this key the one that opens the file, creating the key if there is none."""
        assert self._key_path
        if self._key_path.exists():
            self._key()
            try:
                return self.check()
            except Locked:
                pass
        entries = previous._read() if self._path.exists() else None
        if not self._key_path.exists():
            try:
                self._key_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                replace_file(self._key_path, secrets.token_hex(32).encode() + b"\n")
            except OSError as error:
                raise Problem(
                    f"{self._key_path} cannot be created: {error.strerror}.", "Choose another path."
                ) from None
        return None if entries is None else self._write(entries)

    def _key(self) -> bytes:
        if not self._key_path:
            action = Action.setting("key-file", "PATH", "name the key file")
            raise Locked(f"The secrets are locked in {self._path}.", action=action)
        try:
            with self._key_path.open("rb") as file:
                key = file.read(_MAX_KEY + 1).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
        except OSError as error:
            raise Locked(
                f"The secrets are locked: the key file {self._key_path} cannot be read ({error.strerror}).",
                "Put it back; nothing has been deleted.",
            ) from None
        if key.isspace() or not _MIN_KEY <= len(key) <= _MAX_KEY:
            raise Locked(
                f"The secrets are locked: {self._key_path} does not hold a key of {_MIN_KEY} to {_MAX_KEY} characters.",
                "Put the right key back.",
                Action.setting("key-file", "NEW-PATH", "have a new key made"),
            )
        return hashlib.sha256(b"".join(key.split())).digest()  # Editors change blanks and line ends unseen.

    def _read(self) -> dict[str, str]:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        key = self._key()
        try:
            content = self._path.read_bytes()
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise Locked(f"{self._path} cannot be read: {error.strerror}.", "Check its permissions.") from None
        if content.startswith(_MAGIC) and not content.startswith(_HEADER):
            newer = TooNew(self._path)
            raise Locked(newer.what, newer.advice)
        encrypted = content.removeprefix(_HEADER)
        try:
            decrypted = AESGCM(key).decrypt(encrypted[:_NONCE_SIZE], encrypted[_NONCE_SIZE:], _HEADER)
        except (InvalidTag, ValueError):
            raise Locked(
                f"The secrets are locked: {self._key_path} is not the key to {self._path}.",
                "Put the right key back; or, to start afresh, move that file away and sign in again.",
            ) from None
        return msgspec.json.decode(decrypted, type=dict[str, str])

    def _write(self, entries: dict[str, str]) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        nonce = os.urandom(_NONCE_SIZE)
        encrypted = AESGCM(self._key()).encrypt(nonce, msgspec.json.encode(entries), _HEADER)
        try:
            if entries:
                replace_file(self._path, _HEADER + nonce + encrypted)
            else:  # An empty one would still need its key, and so keep a new key out.
                self._path.unlink(missing_ok=True)
        except OSError as error:
            raise Locked(f"{self._path} cannot be written: {error.strerror}.", "Check the disk.") from None
