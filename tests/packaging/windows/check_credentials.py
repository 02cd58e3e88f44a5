"""The real Credential Manager. Each home's entries carry its random id, so the user's own are left alone."""

import json

import pytest
import pywintypes
import win32cred

from tests.support.assistant import text_of
from tests.support.waiting import wait_until

CAPACITY = 2560
"""Bytes in one credential. Wine does not enforce it."""


@pytest.fixture
def credentials(keyspan):
    keyspan.forget_key_file()

    def of_this_home():
        home = json.loads((keyspan.home / "ledger.json").read_text())["home"]
        try:
            return [entry for entry in win32cred.CredEnumerate() if home in entry["TargetName"]]
        except pywintypes.error:  # There are none at all.
            return []

    yield of_this_home
    keyspan.stop_hub()
    for entry in of_this_home():
        win32cred.CredDelete(entry["TargetName"], entry["Type"])


def text_in(entries):
    return "".join(entry["CredentialBlob"].decode("utf-16") for entry in sorted(entries, key=lambda e: e["TargetName"]))


def test_a_sign_in_is_used_refreshed_and_revoked_through_the_frozen_bridge(keyspan, provider, credentials):
    keyspan.add_to_catalog(provider)
    keyspan.run("connect", "demo", "--space", "team")
    [first] = provider.store.by_refresh_token
    assert first in text_in(credentials())
    assert {entry["Persist"] for entry in credentials()} == {win32cred.CRED_PERSIST_LOCAL_MACHINE}

    keyspan.run("hub", "stop")
    provider.store.expire_access_tokens()
    assistant = keyspan.assistant("demo")
    assert "Welcome" in text_of(assistant.call("list_notes"))
    assert (provider.store.refreshes, provider.store.replays) == (1, 0)
    wait_until(lambda: first not in text_in(credentials()), "the spent token to go")

    keyspan.run("revoke", "demo")
    assert provider.seen("/revoke")
    assert "revoked" in text_of(assistant.call("list_notes"))
    assert not any(token in text_in(credentials()) for token in provider.store.by_refresh_token)
    assert assistant.close() == 0


def test_a_long_secret_is_stored_in_parts_that_fit(keyspan, providers, credentials):
    key = "k" * 5000
    provider = providers(keys=[key])
    keyspan.run("connect", provider.url, "--name", "keyed", "--api-key", stdin=key + "\n")
    keyspan.run("hub", "stop")

    assert "hello" in keyspan.run("call", "keyed", "echo", '{"text": "hello"}').stdout
    assert max(len(entry["CredentialBlob"]) for entry in credentials()) <= CAPACITY
    keyspan.run("remove", "keyed")
    assert credentials() == []
