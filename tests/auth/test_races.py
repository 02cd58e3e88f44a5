"""A connection is removed or edited, or config.toml cannot be written, during a refresh or a sign-in."""

import errno

import pytest
from starlette.responses import JSONResponse

from keyspan.config.file import ConfigFile
from keyspan.errors import Problem
from keyspan.hub.control import connections
from keyspan.ipc.requests import Add, Connect, Remove, Status
from keyspan.ipc.views import State
from keyspan.model import Options
from tests.auth.direct_hub import eventually
from tests.auth.faults import MAINTENANCE, Hold
from tests.support.waiting import PATIENCE, wait_until

HI = {"text": "hi"}


@pytest.fixture
def finish_sign_in(keyspan, provider):
    """A first sign-in is held at its last step. This lets it go on, and returns how it ended."""
    hold = Hold()
    provider.fail("authorization_code", hold.wait)
    connecting = keyspan.control().submit(Connect(provider.url, Options(name="demo")))
    assert hold.arrived.wait(PATIENCE)

    def finish():
        hold.release()
        return connecting.exception(PATIENCE)

    return finish


def test_a_call_that_waits_to_retry_a_refresh_is_answered_when_its_connection_is_removed(keyspan, provider, assistant):
    control = keyspan.control()
    assistant.call("echo", HI)
    provider.fail("refresh_token", MAINTENANCE)
    provider.store.expire_access_tokens()
    for _ in range(2):
        assert "error" in assistant.start_call("echo", HI).result(PATIENCE)
    earlier = len(provider.seen("tools/call"))
    call = assistant.start_call("echo", HI)
    wait_until(lambda: [seen for seen in provider.seen("tools/call")[earlier:] if seen.status == 401])
    control.ask(Remove("demo"))
    assert "removed" in str(call.result(PATIENCE))


def test_a_sign_in_does_not_follow_an_edit_to_another_origin(keyspan, provider, providers, browser, finish_sign_in):
    other, browser.action = providers(), "deny"
    keyspan.config.write_text(keyspan.config.read_text().replace(provider.url, other.url))
    assistant = keyspan.assistant("demo")
    failure = finish_sign_in()
    assistant.start_call("echo", HI).result(PATIENCE)
    assert other.seen("/mcp")
    assert not other.seen(lambda request: "authorization" in request.headers)
    assert "URL of demo was changed" in str(failure)


def test_a_sign_in_that_meets_a_mistake_in_the_config_leaves_no_dead_grant(keyspan, finish_sign_in):
    sound = keyspan.config.read_text()
    keyspan.config.write_text(f"{sound}[half typed")
    failure = finish_sign_in()
    keyspan.config.write_text(sound)
    assert isinstance(failure, Problem)
    assert "has a mistake" in str(failure)
    assert keyspan.connection().state is State.NEW


def test_no_tab_opens_for_a_connection_that_has_left_the_config(keyspan, provider, assistant, browser):
    hold = Hold()

    async def refuse_late(request):
        await hold.wait(request)
        return JSONResponse({"error": "invalid_grant"}, 400)

    assistant.call("echo", HI)
    provider.fail("refresh_token", refuse_late)
    provider.store.expire_access_tokens()
    call = assistant.start_call("echo", HI)
    assert hold.arrived.wait(PATIENCE)
    ConfigFile(keyspan.config).remove("demo")
    assert not keyspan.ask(Status()).connections
    hold.release()
    assert call.result(PATIENCE)["result"]["isError"]
    assert len(browser.tabs) == 1


def test_a_sign_in_does_not_undo_settings_that_were_saved_meanwhile(keyspan, finish_sign_in):
    keyspan.ask(Add("demo", Options(scopes=["export"])))
    finish_sign_in()
    assert ConfigFile(keyspan.config).read().connections["demo"].scopes == ["export"]


async def test_a_read_only_config_stops_only_a_sign_in_that_would_change_it(
    provider, windows_keychain, direct, monkeypatch
):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    await connections.add(direct.hub, Add(provider.url, Options(name="demo")))
    monkeypatch.setattr("keyspan.config.file.replace_file", refuse)
    await direct.connect(provider)
    working = dict(windows_keychain.entries)

    with pytest.raises(Problem, match="cannot be written"):
        await connections.connect(direct.hub, Connect("demo", Options(scopes=["mcp"])), direct)

    await eventually(lambda: windows_keychain.entries == working, "the unused entries to go")
    assert await direct.call("echo", '{"text": "hi"}') == "hi"
