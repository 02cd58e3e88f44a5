import json

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from starlette.responses import JSONResponse

from keyspan.demo.store import Account
from keyspan.ipc.views import State
from keyspan.model import AuthMethod
from tests.support.programs import linux_only

TWO_ACCOUNTS = [
    Account(id="you", email="you@example.com", spaces={"team": "Team"}),
    Account(id="work", email="work@example.com", spaces={"office": "Office"}),
]


@pytest.fixture
def browser_on_second_account(keyspan, providers, browser):
    """One account is connected, and the browser is signed in to the other."""
    provider = providers(accounts=TWO_ACCOUNTS)
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider)
    browser.account = "work"


def paste(user, url):
    user.click("Connect…")
    user.type("Search, or paste a server's address", url)
    user.click("Continue")


def test_the_keyboard_alone_leads_from_first_run_to_an_entry_in_an_assistant(
    keyspan, provider, cursor_config, app, user
):
    keyspan.add_to_catalog(provider)
    user.button("Connect a service…")
    user.press(Qt.Key.Key_Space)
    user.type("Search, or paste a server's address", "demo no")
    user.button("Continue")
    user.press(Qt.Key.Key_Return)
    user.sees("Read, change and share your notes")
    user.press(Qt.Key.Key_Return)
    user.sees("Choose a space", "Personal, personal")
    user.press(Qt.Key.Key_Down)
    for step in "Use this space", "Add to my assistants", "Done":
        user.button(step)
        user.press(Qt.Key.Key_Return)
    user.no_longer_sees("All set")
    user.switch_to(app.window)
    user.sees("Connected to Personal", "you@example.com", "Added to Cursor")
    assert json.loads(cursor_config.read_text())["mcpServers"]["demo"]["args"] == ["demo", "--as", "cursor"]
    assert len(keyspan.browser.tabs) == 1


def test_a_pasted_address_offers_its_scopes_and_asks_for_the_ticked_ones(providers, browser, app, user):
    provider = providers(scopes={"mcp": "Use it", "export": "Export it"})
    paste(user, f" {provider.url} ")
    if user.button("export").isChecked():
        user.click("export")
    user.click("export")
    user.click("Sign in")
    user.sees("found no assistant", "Copy config for another assistant")
    assert set(browser.tab().query["scope"].split()) >= {"mcp", "export"}


def test_waiting_shows_a_countdown_and_a_link_and_cancel_ends_the_sign_in(keyspan, provider, browser, app, user):
    browser.action = "stall"
    paste(user, provider.url)
    user.click("Sign in")
    user.sees("Signing in to 127.0.0.1", "The link works for another")
    user.click("Copy link")
    assert QGuiApplication.clipboard().text() == browser.tab().url
    user.click("Cancel")
    user.button("Sign in")
    user.wait(lambda: all(view.state is State.NEW for view in app.hub.snapshot.connections), "the sign-in to end")


def test_a_denied_sign_in_says_so_and_can_be_tried_again(provider, browser, app, user):
    browser.action = "deny"
    paste(user, provider.url)
    user.click("Sign in")
    user.sees("denied in the browser")
    browser.action = "consent"
    user.click("Sign in")
    user.sees("in your assistants")
    user.wait(lambda: [view.state for view in app.hub.snapshot.connections] == [State.CONNECTED])


def test_something_that_is_not_an_mcp_server_is_explained(provider, app, user):
    paste(user, provider.origin + "/nothing-here")
    user.click("Sign in")
    user.sees("MCP")
    user.button("Back")


def test_a_key_is_asked_for_unseen_and_a_wrong_one_can_be_corrected(keyspan, providers, browser, app, user):
    provider = providers(keys=["the-right-key-0123456789"])
    paste(user, provider.url)
    user.control("Sign in with").setCurrentText("An API key")
    user.click("Connect")
    user.sees("The API key is missing.")
    user.type("API key", "wrong")
    user.click("Connect")
    user.sees("it was not kept")
    user.type("API key", " the-right-key-0123456789 ")
    assert "right" not in user.control("API key").displayText()
    user.click("Connect")
    user.sees("in your assistants")
    user.wait(lambda: [view.way for view in app.hub.snapshot.connections] == [AuthMethod.KEY])
    assert not browser.tabs


def test_a_key_in_a_pasted_url_moves_to_its_own_field(keyspan, server, app, user):
    paste(user, f"{server.url}?token=pasted-0123")
    assert user.control("API key").text() == "pasted-0123"
    user.click("Connect")
    user.sees("in your assistants")
    assert keyspan.connection("local").url == f"{server.url}?token={{key}}"
    assert {exchange.path for exchange in server.exchanges} == {"/mcp?token=pasted-0123"}


def test_add_account_makes_a_second_connection(keyspan, browser_on_second_account, app, user):
    user.choose(user.button("More").menu(), "Add account…")
    user.click("Sign in")
    user.sees("“demo-2” in your assistants", "work@example.com")
    assert keyspan.connection("demo").account == "you@example.com"


def test_signing_in_as_someone_else_is_confirmed_first(browser_on_second_account, app, user):
    user.choose(user.button("More").menu(), "Sign in again")
    user.sees("You signed in as work@example.com, but this connection belongs to you@example.com.")
    user.click("Switch")
    user.sees("Connected to Office")


def test_the_demo_opens_ready_to_connect_and_ticks_no_real_assistant(keyspan, provider, cursor_config, app, user):
    keyspan.add_to_catalog(provider)
    app.start(provider.id)
    user.click("Sign in")
    user.pick("Spaces", "Team")
    user.click("Use this space")
    assert not user.button("Cursor").isChecked()


def test_a_server_that_is_already_connected_is_named_and_a_new_name_keeps_both(keyspan, provider, app, user):
    keyspan.connect(provider)
    user.sees(provider.url)

    paste(user, provider.url.replace("http", "HTTP") + "/")
    user.sees("You already have this service, as “demo”.")
    user.click("Back")
    paste(user, provider.url)
    user.sees("You already have this service, as “demo”.")
    user.type("Name", "second")
    user.click("Sign in")

    user.sees("Use “second” in your assistants")
    assert [view["name"] for view in keyspan.json("list")] == ["demo", "second"]


def test_tab_reaches_every_option_in_the_order_of_the_page(provider, app, user):
    paste(user, provider.url)
    user.button("mcp")
    user.wait(user.button("Sign in").hasFocus)
    assert user.tab_order() == ["Sign in", "Sign in with", "mcp", "More options", "Back"]


def test_enter_presses_the_button_that_has_the_focus_and_not_the_default(demo, cursor_config, app, user):
    user.click("Add to my assistants…")
    add, decline = user.button("Add to my assistants"), user.button("Not now")
    added = []
    add.clicked.connect(lambda: added.append(True))
    decline.setFocus()
    user.wait(decline.hasFocus)
    user.press(Qt.Key.Key_Return)
    assert not added
    user.no_longer_sees("Not now")


@linux_only
def test_with_no_keychain_the_advice_leads_to_settings_and_not_to_a_terminal(keyspan, provider, app, user):
    keyspan.forget_key_file()
    paste(user, provider.url)
    user.click("Sign in")
    user.sees("No keychain is available.")
    assert "keyspan config" not in user.screen()
    user.click("Keep secrets in an encrypted file instead")
    assert user.control("Key file") is app.window.focusWidget()


def test_a_refused_registration_leads_to_the_client_id_and_not_to_a_terminal(provider, app, user):
    provider.fail("/register", JSONResponse({"error": "access_denied"}, 403))
    paste(user, provider.url)
    user.click("Sign in")
    user.click("Give its client id")
    assert "keyspan connect" not in user.screen()
    user.wait(user.control("Client ID").hasFocus)
