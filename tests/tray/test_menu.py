import json

from PySide6.QtGui import QGuiApplication
from starlette.responses import Response

from keyspan.ipc.requests import Add
from keyspan.ipc.views import State
from keyspan.model import Options
from keyspan.tray.widgets.icons import IconState
from tests.support.assistant import text_of
from tests.tray.support.user import item_of


def texts(menu):
    return [action.text() for action in menu.actions() if not action.isSeparator()]


def test_it_shows_each_connection_with_its_state_account_and_scopes(demo, icon):
    menu = icon.contextMenu()
    assert texts(menu)[:3] == ["1 connected", "demo — Connected to Team", "Connect…"]
    assert texts(item_of(menu, "demo").menu())[:4] == ["you@example.com", "Access: mcp", "Personal", "Team"]
    assert item_of(menu, "demo", "Team").isChecked()
    assert icon.state is IconState.NORMAL


def test_a_running_assistant_follows_a_switch_of_space(keyspan, demo, icon, user):
    cursor = keyspan.assistant("demo")
    user.choose(icon.contextMenu(), "demo", "Personal")
    user.wait(lambda: item_of(icon.contextMenu(), "demo — Connected to Personal"))
    assert json.loads(text_of(cursor.call("list_notes")))["space"] == "personal"


def test_revoke_asks_first_and_sign_in_brings_the_connection_back(keyspan, demo, icon, user):
    user.choose(icon.contextMenu(), "demo", "Revoke…")
    user.click("Cancel")
    assert keyspan.connection().state is State.CONNECTED
    user.choose(icon.contextMenu(), "demo", "Revoke…")
    user.click("Revoke")
    user.choose(icon.contextMenu(), "demo — Revoked", "Sign in…")
    user.wait(lambda: item_of(icon.contextMenu(), "demo — Connected"))
    assert demo.seen("/revoke")


def test_the_user_is_told_if_the_server_did_not_hear_of_a_revoke(demo, icon, user):
    demo.fail("/revoke", Response(status_code=503))
    user.choose(icon.contextMenu(), "demo", "Revoke…")
    user.click("Revoke")
    user.sees("The provider may still accept this sign-in.")


def test_copy_assistant_config_gives_an_entry_for_the_bridge(demo, icon, user):
    QGuiApplication.clipboard().clear()
    user.choose(icon.contextMenu(), "demo", "Copy assistant config")
    assert json.loads(user.wait(QGuiApplication.clipboard().text))["mcpServers"]["demo"]["args"] == ["demo"]


def test_the_icon_is_busy_during_a_sign_in_which_the_menu_can_cancel(keyspan, provider, browser, icon, user):
    browser.action = "stall"
    keyspan.ask(Add(provider.url, Options(name="demo")))
    user.choose(icon.contextMenu(), "demo", "Sign in…")
    user.wait(lambda: icon.state is IconState.BUSY)
    user.choose(icon.contextMenu(), "demo", "Cancel sign-in")
    user.wait(lambda: item_of(icon.contextMenu(), "demo — Not signed in"))


def test_an_ended_sign_in_notifies_once_and_the_click_leads_to_it(keyspan, demo, app, icon, user, monkeypatch):
    shown = []
    monkeypatch.setattr(icon, "showMessage", lambda title, *_: shown.append(title))
    keyspan.ask(Add(demo.origin + "/other", Options(name="another")))
    app.window.hide()
    demo.fail("/mcp", Response(status_code=401))
    demo.fail("refresh_token", Response('{"error": "invalid_grant"}', 400, media_type="application/json"))
    keyspan.run("tools", "demo", code=None)
    user.wait(lambda: shown)
    keyspan.ask(Add(demo.origin + "/third", Options(name="third")))
    user.wait(lambda: item_of(icon.contextMenu(), "third"))
    assert (shown, icon.state) == (["demo needs you"], IconState.ALERT)
    icon.messageClicked.emit()
    user.sees("Sign in again to keep using it.")
