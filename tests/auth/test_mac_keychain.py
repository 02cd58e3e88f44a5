"""Keyspan and keyring's real macOS backend, over a fake of Apple's Security framework."""

import ctypes
import runpy
from types import SimpleNamespace
from unittest.mock import Mock, patch

import pytest
from keyring.backends import macOS

from keyspan.auth.secrets import keychain
from keyspan.errors import Locked

CANCELLED, WRONG_PASSWORD, NOT_FOUND, NO_DEFAULT_KEYCHAIN, NO_INTERACTION = -128, -25293, -25300, -25307, -25308
NAME = "keychain/home/entry/0"


@pytest.fixture
def security(monkeypatch):
    """An empty, unlocked keychain. Each function returns a status."""
    fake = Mock(state=0b111)
    fake.SecItemCopyMatching.return_value = fake.SecItemDelete.return_value = NOT_FOUND
    fake.SecItemAdd.return_value = fake.SecKeychainUnlock.return_value = 0
    fake.SecKeychainGetStatus.side_effect = lambda _, state: setattr(state.contents, "value", fake.state) or 0
    with patch.object(ctypes, "CDLL", return_value=fake):
        api = runpy.run_path(f"{macOS.__path__[0]}/api.py")
    api["find_generic_password"].__globals__.update(api, k_=str, create_query=dict)
    monkeypatch.setattr(macOS, "api", SimpleNamespace(**api), raising=False)
    monkeypatch.setattr(keychain, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(keychain, "_security", lambda: fake)
    return fake


def test_the_check_sees_a_locked_keychain_and_shows_no_dialog(security):
    keychain.Keychain().check()
    security.state = 0b010

    with pytest.raises(Locked, match="is locked"):
        keychain.Keychain().check()
    assert {name for name, _, _ in security.method_calls} == {"SecKeychainGetStatus"}


def test_an_unlocked_keychain_is_read_with_no_dialog(security):
    assert keychain.Keychain().get(NAME) is None
    assert not security.SecKeychainUnlock.called


@pytest.mark.parametrize("status", [NO_INTERACTION, CANCELLED, WRONG_PASSWORD])
def test_a_keychain_that_stays_locked_does_not_pass_for_empty(security, status):
    security.state, security.SecKeychainUnlock.return_value = 0b010, status

    with pytest.raises(Locked, match=r"is locked.*security unlock-keychain"):
        keychain.Keychain().get(NAME)


@pytest.mark.parametrize("operation", ["get", "set", "delete"])
def test_a_dialog_that_cannot_be_shown_means_locked_and_not_missing(security, operation):
    security.SecItemCopyMatching.return_value = security.SecItemAdd.return_value = NO_INTERACTION

    with pytest.raises(Locked, match="is locked"):
        getattr(keychain.Keychain(), operation)(NAME, *["secret"] * (operation == "set"))


def test_a_user_with_no_keychain_is_told_so(security):
    security.SecKeychainGetStatus.side_effect = lambda *_: NO_DEFAULT_KEYCHAIN

    with pytest.raises(Locked, match="No keychain"):
        keychain.Keychain().check()
