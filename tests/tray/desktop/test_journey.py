import json

import pytest

from tests.support.assistant import Assistant, text_of
from tests.support.waiting import PATIENCE, wait_until


@pytest.mark.parametrize("panel", ["trayer", "xfce4-panel"])
def test_real_clicks_lead_from_first_launch_to_a_call_and_then_a_revoke(
    keyspan, provider, desktop, cursor_config, panel
):
    keyspan.add_to_catalog(provider)
    desktop.start_panel(panel)
    app = desktop.launch()

    desktop.click("Connect a service…")
    desktop.click("Search, or paste*")
    desktop.xdotool("type", "demo notes")
    desktop.click("Demo Notes, *")
    desktop.click("Sign in")
    desktop.click("Team, team")
    desktop.click("Use this space")
    desktop.click("Add to my assistants")
    desktop.click("Done")

    [entry] = json.loads(cursor_config.read_text())["mcpServers"].values()
    environment = keyspan.bare_environment() | entry.get("env", {})
    cursor = Assistant([entry["command"], *entry["args"]], environment, keyspan.folder / "cursor.log", name="Cursor")
    desktop.callback(cursor.close)
    cursor.handshake()
    assert "Welcome" in text_of(cursor.call("list_notes"))

    writing = cursor.start_call("add_note", {"title": "From Cursor"})
    desktop.click("Allow once")
    assert not writing.result(PATIENCE)["result"].get("isError")
    assert "From Cursor" in provider.notes.by_space["team"]

    desktop.open_menu()
    desktop.click("demo — Connected to Team")
    desktop.click("Revoke…")
    desktop.find("Revoke “demo”?")
    desktop.click("Revoke")
    wait_until(lambda: provider.seen("/revoke"), "the revocation")
    desktop.find("Access is revoked.")
    assert "revoked" in text_of(cursor.call("list_notes")).lower()
    assert len(keyspan.browser.tabs) == 1

    desktop.open_menu()
    desktop.click("Quit (assistants stay connected)")
    assert app.wait(PATIENCE) == 0
    assert keyspan.hub_pid()
