"""A sign-in ends only when the provider says so, or its catalog entry forbids another try."""

import errno
import itertools
import shutil

import pytest
from mcp.client.oauth import _http
from starlette.responses import HTMLResponse, Response

from keyspan.config import file
from keyspan.errors import Problem
from keyspan.ipc.requests import SetSetting, Stop
from keyspan.ipc.views import State
from tests.auth.faults import Hold, after_acting, lose_request
from tests.support.assistant import assert_works, error_of, refusal
from tests.support.installation import has_ended
from tests.support.waiting import PATIENCE, wait_until

HI = {"text": "hi"}


@pytest.fixture
def strict(keyspan, provider):
    """An assistant on a provider whose catalog entry forbids sending a refresh token that got no reply again."""
    (keyspan.home / "providers").mkdir()
    (keyspan.home / "providers/strict.toml").write_text(f'url = "{provider.url}"\n[tokens]\nresend-refresh = false\n')
    keyspan.connect(provider)
    provider.store.expire_access_tokens()
    return keyspan.assistant("demo")


def eventually_works(assistant):
    wait_until(lambda: "result" in assistant.start_call("echo", HI).result(PATIENCE), "a call to get through")
    assert_works(assistant)


@pytest.mark.slow
def test_a_token_endpoint_that_drops_two_connections_ends_nothing(provider, assistant, browser):
    provider.store.expire_access_tokens()
    provider.fail("refresh_token", lose_request, 2)
    eventually_works(assistant)
    assert (len(browser.tabs), len(provider.seen("refresh_token"))) == (1, 3)


@pytest.mark.parametrize("status", [500, 502, 504])
def test_a_gateways_error_after_a_rotation_counts_as_no_reply(provider, strict, status):
    provider.fail("refresh_token", after_acting(provider, Response(status_code=status)), 1)
    eventually_works(strict)
    assert (len(provider.seen("refresh_token")), provider.store.replays) == (1, 0)


@pytest.mark.parametrize(
    "reply",
    [Response(status_code=429), Response(status_code=503), HTMLResponse("<h1>Blocked</h1>", 400), Response(b"", 405)],
    ids=["429", "503", "a firewall's 400", "405"],
)
def test_a_refresh_token_that_the_provider_did_not_use_is_sent_again(provider, strict, browser, reply):
    provider.fail("refresh_token", reply, 1)
    eventually_works(strict)
    assert (len(browser.tabs), provider.store.refreshes) == (1, 1)


def test_a_reply_that_outlasts_the_sdks_time_limit_is_awaited_and_kept(keyspan, provider, browser, monkeypatch):
    keyspan.restart_hub(reply=0.5)
    keyspan.connect(provider)
    assistant, hold = keyspan.assistant("demo"), Hold()
    assert_works(assistant)
    monkeypatch.setitem(_http.send.__kwdefaults__, "timeout", 0.4)
    provider.fail("refresh_token", hold.wait, 1)
    provider.store.expire_access_tokens()

    assert "still waiting" in error_of(assistant.start_call("echo", HI))["message"]
    hold.release()

    eventually_works(assistant)
    assert (len(provider.seen("refresh_token")), len(browser.tabs)) == (1, 1)


class TestWhileSecretsCannotBeStored:
    @pytest.fixture
    def key(self, keyspan):
        """Where the key file goes, to lock the secrets."""
        return keyspan.folder / "key-aside"

    @pytest.mark.slow
    def test_a_refresh_that_is_only_due_waits(self, keyspan, providers, key):
        provider = providers(lifetime=2)
        keyspan.connect(provider)
        keyspan.key_file.rename(key)
        assistant = keyspan.assistant("demo")

        wait_until(lambda: keyspan.connection().state is State.LOCKED, "the refresh to fall due")
        assistant.close()
        keyspan.run("hub", "stop")
        assert provider.store.refreshes == 0

        key.rename(keyspan.key_file)
        assert_works(keyspan.assistant("demo"))
        assert (provider.store.replays, len(keyspan.browser.tabs)) == (0, 1)

    def test_one_that_a_call_needs_goes_ahead_and_stopping_then_warns(self, keyspan, provider, assistant, key):
        keyspan.key_file.rename(key)
        provider.store.expire_access_tokens()
        assert_works(assistant)

        told = keyspan.run("hub", "stop", code=1).stderr
        assert "would lose the sign-in to demo" in told
        assert "--force" in told

        key.rename(keyspan.key_file)
        keyspan.ask(Stop())
        keyspan.stop_hub()
        provider.store.expire_access_tokens()
        assert_works(keyspan.assistant("demo"))
        assert (provider.store.refreshes, provider.store.replays) == (2, 0)


@pytest.mark.process
class TestWhenTheRunFolderIsDeleted:
    def test_the_first_hub_never_replays_the_seconds_refresh(self, keyspan, provider, assistant, browser):
        assert_works(assistant)
        first = keyspan.hub_pid()
        shutil.rmtree(keyspan.home / "run")
        provider.store.expire_access_tokens()
        assert_works(second := keyspan.assistant("demo"))

        assistant.start_call("echo", HI).result(PATIENCE)

        wait_until(lambda: has_ended(first), "the first hub to make way")
        provider.store.expire_access_tokens()
        assert_works(assistant)
        assert_works(second)
        assert (provider.store.replays, len(browser.tabs)) == (0, 1)

    def test_the_second_hub_waits_for_the_firsts_refresh(self, keyspan, provider, assistant, browser):
        provider.fail("refresh_token", (hold := Hold()).wait, 1)
        provider.store.expire_access_tokens()
        assistant.start_call("echo", HI)
        assert hold.arrived.wait(PATIENCE)
        shutil.rmtree(keyspan.home / "run")
        second = keyspan.bridge("demo")
        wait_until((keyspan.home / "run/hub.lock").exists, "the second hub to start")
        hold.release()

        second.handshake()
        assert_works(second)
        assert (provider.store.refreshes, provider.store.replays, len(browser.tabs)) == (1, 0, 1)


@pytest.mark.parametrize("writes_left", [0, 1], ids=["from the start", "after the secrets have moved"])
def test_a_new_key_file_changes_nothing_if_the_setting_cannot_be_saved(keyspan, assistant, monkeypatch, writes_left):
    writes, replace_file = itertools.count(), file.replace_file

    def write(*arguments):
        if next(writes) >= writes_left:
            raise OSError(errno.EROFS, "Read-only file system")
        replace_file(*arguments)

    monkeypatch.setattr(file, "replace_file", write)
    with pytest.raises(Problem, match="Nothing was changed"):
        keyspan.ask(SetSetting("key-file", str(keyspan.folder / "new-key")))

    keyspan.stop_hub()
    assert_works(keyspan.assistant("demo"))


class TestAfterARestart:
    def test_a_server_that_was_last_seen_dead_is_offline_until_it_answers(self, keyspan, provider, assistant):
        provider.stop()
        error_of(assistant.start_call("echo", HI))
        assistant.close()
        keyspan.stop_hub()
        assert keyspan.connection().state is State.OFFLINE

        provider.restart()
        assert_works(keyspan.assistant("demo"))
        keyspan.stop_hub()
        assert keyspan.connection().state is State.CONNECTED

    def test_a_key_that_was_last_refused_is_not_connected(self, keyspan, providers):
        provider = providers(keys=["a-key-that-is-withdrawn"])
        keyspan.run("connect", provider.url, "--name", "demo", "--api-key", stdin=(key := provider.keys[0]))
        provider.keys.clear()
        assistant = keyspan.assistant("demo")
        assert "refused the key" in refusal(assistant.call("echo", HI))
        assistant.close()
        keyspan.stop_hub()
        assert keyspan.connection().state is State.EXPIRED

        provider.keys.append(key)
        assert_works(keyspan.assistant("demo"))
        assert keyspan.connection().state is State.CONNECTED
