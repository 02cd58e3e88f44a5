"""A connection whose keychain fails, locks or is left."""

import asyncio
import math

import pytest

from keyspan.errors import Locked, Problem
from keyspan.hub.control import doctor, settings
from keyspan.ipc.requests import Diagnose
from keyspan.ipc.views import State
from tests.auth.direct_hub import eventually
from tests.providers.buzzabout import Buzzabout
from tests.support.waiting import wait_until

LIST = "buzzabout__list_datasets"


@pytest.fixture
async def provider(providers, windows_keychain, direct):
    """Its tokens are too long for one entry."""
    await direct.connect(provider := providers(Buzzabout))
    return provider


async def call_with_a_refresh(direct, provider):
    provider.store.expire_access_tokens()
    assert await direct.call(LIST) == "5 datasets"


@pytest.mark.parametrize("working", [0, 1])
async def test_a_token_that_is_not_stored_is_used_shown_and_stored_later(direct, provider, windows_keychain, working):
    windows_keychain.changes_left = working
    await call_with_a_refresh(direct, provider)
    await call_with_a_refresh(direct, provider)
    assert direct.view.state is State.LOCKED
    assert "memory only" in direct.view.detail
    assert not all(check.ok for check in await doctor.diagnose(direct.hub, Diagnose()))

    windows_keychain.changes_left, authenticator = math.inf, direct.connection.authenticator
    await eventually(lambda: not authenticator.unsaved, "the retry")
    await direct.stop()
    await call_with_a_refresh(direct, provider)
    assert (provider.store.refreshes, provider.store.replays) == (3, 0)


def test_a_real_keychain_that_locks_between_refreshes_loses_nothing(keyspan, keychain, providers):
    keyspan.connect(provider := providers())
    assistant = keyspan.assistant("demo")
    keychain.lock()
    provider.store.expire_access_tokens()
    assert not assistant.call("echo", {"text": "hi"}).get("isError")
    assert keyspan.connection().state is State.LOCKED
    keychain.unlock()
    wait_until(lambda: keychain.holding(list(provider.store.by_refresh_token)[-1:]), "the token to be stored")


def test_a_sign_in_moves_from_a_real_keychain_to_a_key_file_and_back(keyspan, keychain, providers):
    keyspan.connect(provider := providers())
    for command in (["set", "key-file", keyspan.folder / "new-key"], ["unset", "key-file"]):
        keyspan.run("config", *command)
        assert bool(keychain.contents()) == ("unset" in command)
        keyspan.stop_hub()
        provider.store.expire_access_tokens()
        assert not keyspan.assistant("demo").call("echo", {"text": "hi"}).get("isError")
    assert (keyspan.folder / "new-key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["secrets.enc", "config.toml"])
async def test_a_file_that_keyspan_rewrites_cannot_become_the_key(keyspan, direct, provider, name):
    with pytest.raises(Problem, match="must never change"):
        await settings.change(direct.hub, "key-file", str(keyspan.home / name))
    await direct.stop()
    await call_with_a_refresh(direct, provider)


async def test_a_stopping_hub_stores_a_token_that_was_in_memory_only(direct, provider, windows_keychain):
    windows_keychain.changes_left = 0
    await call_with_a_refresh(direct, provider)
    windows_keychain.changes_left = math.inf
    await direct.stop()
    await call_with_a_refresh(direct, provider)
    assert provider.store.replays == 0


async def test_a_refresh_token_that_does_not_rotate_outlasts_a_failing_keychain(direct, provider, windows_keychain):
    def mint_no_refresh_token(**asked):
        for tokens in provider.store.by_refresh_token.values():
            asyncio.get_running_loop().call_soon(setattr, tokens, "spent", False)
        return provider.auth_server.mint(**asked | {"include_refresh_token": False})

    provider.auth_server.register_token_generator("default", mint_no_refresh_token)
    windows_keychain.changes_left = 0
    for _ in range(3):
        await call_with_a_refresh(direct, provider)
    await direct.stop()
    await call_with_a_refresh(direct, provider)


async def test_a_sign_in_that_cannot_be_stored_leaves_the_old_one(direct, provider, windows_keychain):
    windows_keychain.changes_left = 1
    with pytest.raises(Locked):
        await direct.connect(provider)
    windows_keychain.changes_left = math.inf
    await direct.stop()
    await call_with_a_refresh(direct, provider)


async def test_with_the_keychain_locked_a_key_file_allows_a_new_sign_in(keyspan, direct, provider, windows_keychain):
    await direct.stop()
    windows_keychain.is_locked = True
    with pytest.raises(Locked):
        await direct.connect(provider)
    assert "stayed there" in await settings.change(direct.hub, "key-file", str(keyspan.key_file))
    await direct.connect(provider)
    await call_with_a_refresh(direct, provider)

    windows_keychain.is_locked = False
    await direct.stop()
    assert not windows_keychain.entries


async def test_a_revocation_is_not_overtaken_by_a_sign_in_that_is_being_stored(direct, provider):
    authenticator = direct.connection.authenticator
    async with authenticator._refresher.lock:  # As a slow refresh would.
        accepting, accept = asyncio.Event(), authenticator.store_verified
        authenticator.store_verified = lambda *given, **more: accepting.set() or accept(*given, **more)
        connecting = asyncio.create_task(direct.connect(provider))
        await accepting.wait()
        revoking = asyncio.create_task(direct.revoke())
        await asyncio.wait([connecting, revoking], timeout=0.1)
    await asyncio.gather(connecting, revoking, return_exceptions=True)
    assert direct.view.state is State.REVOKED
    assert provider.store.families[-1].revoked
