import pytest
from starlette.responses import HTMLResponse

from keyspan.ipc.views import State
from tests.support.assistant import LEGACY, MODERN, text_of


def assert_refused(assistant):
    result = assistant.call("echo", {"text": "after"})
    assert result["isError"]
    assert "revoked" in text_of(result)
    assert "keyspan connect demo" in text_of(result)


def test_revoke_holds_for_running_bridges_until_the_user_signs_in(keyspan, provider, browser):
    keyspan.connect(provider)
    assistants = [keyspan.assistant("demo", version=version) for version in (LEGACY, MODERN)]
    for assistant in assistants:
        assert text_of(assistant.call("echo", {"text": "before"})) == "before"

    keyspan.run("revoke", "demo")
    for assistant in assistants:
        assert_refused(assistant)
    assert [family.revoked for family in provider.store.families] == [True]
    assert (len(provider.seen("tools/call")), len(browser.tabs)) == (2, 1)

    keyspan.run("connect", "demo")
    for assistant in assistants:
        assert text_of(assistant.call("echo", {"text": "again"})) == "again"


def test_revoke_holds_after_the_hub_restarts(keyspan, provider, browser):
    keyspan.connect(provider)
    keyspan.run("revoke", "demo")
    keyspan.kill_hub()
    assert_refused(keyspan.assistant("demo"))
    assert len(browser.tabs) == 1


@pytest.mark.parametrize("fault", ["down", "failing"])
def test_a_server_that_cannot_be_told_is_reported_and_the_tokens_still_go(keyspan, provider, keychain, fault):
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    if fault == "down":
        provider.stop()
    else:
        provider.fail("/revoke", HTMLResponse("<h1>Down for repairs</h1>", 503))

    done = keyspan.run("revoke", "demo", code=None)
    assert "could not" in done.stderr
    assert not keychain.holding(provider.secrets)
    assert keyspan.connection().state is State.REVOKED
    provider.restart()
    assert_refused(assistant)
    assert not provider.seen("tools/call")
