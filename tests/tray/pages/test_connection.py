from keyspan.ipc.requests import SetAccess, Status
from keyspan.model import Access


def test_the_overview_gives_account_server_access_space_and_last_use(keyspan, demo, app, user):
    user.sees("you@example.com", demo.url, "Read, change and share your notes (mcp)", "Team", "Not used yet")
    keyspan.assistant("demo", name="Cursor").call("list_notes")
    user.sees("Last used by Cursor · ", "Open now: Cursor")


def test_asking_is_turned_off_and_on_in_one_step(keyspan, demo, app, user):
    user.click("Ask before a tool changes anything")
    user.sees("Tools run unasked")
    assert keyspan.connection().access is Access.TRUST
    user.click("Ask before a tool changes anything")
    user.sees("Read-only tools run unasked")
    assert keyspan.connection().access is Access.ASK


def test_a_refusal_to_turn_asking_off_is_explained_and_the_switch_goes_back(keyspan, demo, app, user):
    keyspan.ask(SetAccess("demo", Access.READ))
    user.click("Ask before a tool changes anything")
    user.sees("Asking was left on", "Change the access itself")
    assert user.button("Ask before a tool changes anything").isChecked()
    assert keyspan.connection().access is Access.READ


def test_remove_revokes_forgets_and_returns_to_the_welcome(keyspan, demo, app, user):
    user.choose(user.button("More").menu(), "Remove…")
    user.click("Remove")
    user.sees("Connect a service…")
    assert demo.seen("/revoke")
    assert not keyspan.ask(Status()).connections


def test_a_sign_in_that_an_assistant_starts_opens_one_tab_and_shows_its_progress(keyspan, provider, browser, app, user):
    browser.action = "stall"
    keyspan.bridge(provider.url).handshake()
    user.sees("Continue in your browser")
    user.wait(lambda: browser.tabs)[0].start("consent")
    user.sees("Connected")
    assert len(browser.tabs) == 1


def test_a_locked_keychain_is_shown_as_locked_not_as_signed_out(keyspan, keychain, provider, app, user):
    keyspan.connect(provider)
    keychain.lock()
    keyspan.kill_hub()
    user.sees("demo, Locked", "Your sign-in is safe")
    keychain.unlock()
    user.switch_to(app.window)
    user.sees("demo, Connected")


def test_an_ended_sign_in_offers_a_button_in_place_of_a_command(keyspan, providers, app, user):
    provider = providers(keys=["key-0123456789"])
    keyspan.run("connect", provider.url, "--name", "demo", "--api-key", stdin=provider.keys[0])
    provider.keys.clear()

    keyspan.run("call", "demo", "echo", '{"text": "hi"}', code=1)

    user.sees("The server refused the key.")
    assert "keyspan connect" not in user.screen()
    assert "keyspan connect demo" in keyspan.run("list").stderr


def test_the_note_of_a_denied_second_sign_in_can_be_put_away(keyspan, demo, browser, app, user):
    browser.action = "deny"
    keyspan.run("connect", "demo", code=1)
    user.sees("Connected to Team", "denied in the browser")
    user.click("OK")
    keyspan.assistant("demo", name="Cursor")
    user.sees("Open now: Cursor")
    assert "denied in the browser" not in user.screen()


def test_a_paused_connection_says_so_and_is_resumed_from_its_page(keyspan, demo, app, user):
    keyspan.run("pause", "demo")
    user.sees("Paused", "refused until you resume")
    user.click("Resume")
    user.sees("Connected to Team")


def test_resuming_one_connection_while_everything_is_paused_asks_first(keyspan, demo, app, icon, user):
    keyspan.run("pause")
    user.wait(lambda: "Everything is paused" in icon.toolTip())
    user.choose(icon.contextMenu(), "demo — Paused", "Resume")
    user.click("Resume all")
    user.sees("Connected to Team")


def test_a_connection_whose_catalog_entry_has_gone_can_go_on_without_it(keyspan, demo, app, user):
    next(keyspan.home.glob("providers/*.toml")).unlink()
    app.hub.refresh()
    user.sees("Fix its settings", "refused until this is corrected")
    user.click("Go on without it")
    user.sees("without its catalog entry?")
    user.click("Go on without it")
    user.wait(lambda: keyspan.connection().is_connected)


def test_the_switch_for_prompts_does_not_hide_a_ceiling(keyspan, demo, app, user):
    keyspan.run("access", "demo", "read")
    keyspan.run("access", "demo", "trust", "--for", "zed")
    user.sees("changes are refused", "zed (trust)")
