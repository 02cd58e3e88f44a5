"""The operating system's keychain, and never another of keyring's backends: some of those write plaintext."""

import ctypes
import functools
import logging
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from keyspan.errors import Locked
from keyspan.model import Action

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

WINDOWS_PART_SIZE = 1200
"""An entry there holds 1,280 characters."""

_USER = "keyspan"
_USE_KEY_FILE = Action.setting("key-file", "PATH", "keep secrets in an encrypted file instead")
_MAC_SECURITY = "/System/Library/Frameworks/Security.framework/Security"
_MAC_UNLOCKED = 1  # kSecUnlockStateStatus
_MAC_LOCKED_ERRORS = (-128, -25293, -25308)
"""The user cancelled the dialog; the password was wrong; no dialog can be shown, as over SSH."""


class Keychain:
    """The `Backend` for Keychain Services, Credential Manager or the Secret Service."""

    kind = "keychain"
    part_size = WINDOWS_PART_SIZE if sys.platform == "win32" else 1 << 20

    def check(self) -> None:
        with _backend():
            if sys.platform == "darwin":
                if _is_locked_on_mac():
                    raise _locked()
            elif sys.platform != "win32":
                import secretstorage

                with closing(secretstorage.dbus_init()) as bus:
                    if secretstorage.Collection(bus).is_locked():
                        raise _locked()

    def get(self, name: str) -> str | None:
        with _backend() as backend:
            # macOS would not ask for its password if the entry is missing, and a sign-in would then be in vain.
            if sys.platform == "darwin" and _is_locked_on_mac():
                _check_status(_security().SecKeychainUnlock(None, 0, None, False))
            return backend.get_password(_service(name), _USER)

    def set(self, name: str, value: str) -> None:
        with _backend() as backend:
            backend.set_password(_service(name), _USER, value)

    def delete(self, name: str) -> None:
        with _backend() as backend:
            if backend.get_password(_service(name), _USER) is not None:
                backend.delete_password(_service(name), _USER)


def _service(name: str) -> str:
    """Return a service name for each entry, because Windows keeps a copy of whatever is overwritten under one."""
    return "Keyspan " + name.partition("/")[2]


@contextmanager
def _backend() -> Iterator["KeyringBackend"]:
    from keyring.errors import KeyringLocked  # Slow to import, like the backends.

    try:
        if sys.platform == "win32":
            from keyring.backends.Windows import WinVaultKeyring

            backend = WinVaultKeyring()  # type: ignore[no-untyped-call]
            backend.persist = "local machine"  # Roaming would let two machines refresh one token.
        elif sys.platform == "darwin":
            from keyring.backends.macOS import Keyring

            backend = Keyring()  # type: ignore[no-untyped-call]
        else:
            from keyring.backends.SecretService import Keyring

            backend = Keyring()  # type: ignore[no-untyped-call]
        yield backend
    except Locked:
        raise
    except KeyringLocked:
        raise _locked() from None
    except Exception as error:  # Each backend lets its own library's errors through.
        status = next(iter((error.__cause__ or error).args), None)
        if sys.platform == "darwin" and status in _MAC_LOCKED_ERRORS:
            raise _locked() from None
        logging.warning("The keychain failed: %s", type(error).__name__)
        raise Locked("No keychain is available.", "Start or unlock it.", _USE_KEY_FILE) from None


def _locked() -> Locked:
    advice = "Unlock it and try again."
    if sys.platform == "darwin":  # Each login unlocks it for itself, and the hub stays in the one that started it.
        advice += " Over SSH, run `security unlock-keychain`. If another login started the hub, run `keyspan hub stop`."
    return Locked("The keychain is locked; nothing has been deleted.", advice, _USE_KEY_FILE)


def _is_locked_on_mac() -> bool:
    """Ask about the default keychain, with no dialog. keyring has no call for that."""
    state = ctypes.c_uint32()
    _check_status(_security().SecKeychainGetStatus(None, ctypes.pointer(state)))
    return not state.value & _MAC_UNLOCKED


@functools.cache
def _security() -> ctypes.CDLL:
    return ctypes.CDLL(_MAC_SECURITY)


def _check_status(status: int) -> None:
    if status:
        raise OSError(status, "The Security framework failed")
