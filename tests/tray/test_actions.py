"""The action that fixes a problem is a button where one fits, and otherwise a sentence. It is never a command."""

import pytest
from starlette.responses import Response

from keyspan.errors import Problem
from keyspan.model import Action, ActionKind
from tests.support.programs import linux_only


@pytest.fixture
def refused_key(keyspan, providers):
    """A connection whose API key the server no longer accepts."""
    provider = providers(keys=["key-0123456789"])
    keyspan.run("connect", provider.url, "--name", "demo", "--api-key", stdin=provider.keys[0])
    provider.keys[:] = ["new-key-0123456789"]
    keyspan.run("call", "demo", "echo", '{"text": "hi"}', code=1)


def test_a_connections_banner_leads_to_a_new_sign_in(refused_key, app, user):
    user.sees("The server refused the key.")
    user.click("Sign in")
    user.type("API key", "new-key-0123456789")
    user.click("Connect")
    user.sees("demo, Connected")


@linux_only
def test_a_connections_banner_leads_to_the_setting(keyspan, demo, app, user):
    keyspan.config.write_text(keyspan.config.read_text().replace("key-file", "# key-file"))
    keyspan.kill_hub()
    user.sees("demo, Locked")
    assert "keyspan config" not in user.screen()
    user.click("Keep secrets in an encrypted file instead")
    user.wait(user.control("Key file").hasFocus)


def test_a_failed_connect_leads_to_the_key_field(provider, app, user):
    for path in "oauth-protected-resource/mcp", "oauth-protected-resource", "oauth-authorization-server":
        provider.fail(f"/.well-known/{path}", Response(status_code=404))
    user.click("Connect…")
    user.type("Search, or paste a server's address", provider.url)
    user.click("Continue")
    user.click("Sign in")
    user.click("Give a key")
    user.wait(user.control("API key").hasFocus)


def test_an_empty_list_gives_directions(keyspan, provider, app, user):
    keyspan.run("add", provider.url, "--name", "demo")
    user.control("Views of this connection").setCurrentIndex(1)
    user.sees("To sign in, choose “Sign in again” in the connection's More menu.")
    assert "keyspan connect" not in user.screen()


@pytest.mark.parametrize(
    ("kind", "subject", "control"),
    [
        (ActionKind.SIGN_IN, "demo", "Signing in"),
        (ActionKind.ENTER_KEY, "demo", "API key"),
        (ActionKind.ENTER_CLIENT_ID, "demo", "Client ID"),
        (ActionKind.CHOOSE_SPACE, "demo", "Spaces"),
        (ActionKind.CHANGE_SETTING, "ca-file", "Extra certificates"),
        (ActionKind.REPAIR, "", "Findings"),
    ],
)
def test_a_dialog_offers_each_kind_of_action(keyspan, provider, browser, app, user, kind, subject, control):
    keyspan.connect(provider)
    browser.action = "stall"
    user.sees("demo, Connected")
    app.hub.request_failed.emit(Problem("It failed.", "Be patient.", Action(kind, subject, "fix it", "keyspan fix")))
    user.sees("It failed.", "Be patient.")
    assert "keyspan fix" not in user.screen()
    user.click("Fix it")
    assert user.control(control).isVisible()


def test_declining_a_dialogs_action_does_nothing(app, user):
    app.hub.request_failed.emit(Problem("It failed.", action=Action.setting("proxy", "none", "do without")))
    user.click("Not now")
    user.no_longer_sees("It failed.")
    assert "Proxy password" not in user.screen()
