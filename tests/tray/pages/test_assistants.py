import json

from PySide6.QtGui import QGuiApplication

from keyspan.model import AuthMethod

KEY = "plain-text-key-0123456789"


def servers(config):
    return json.loads(config.read_text())["mcpServers"]


def test_connections_are_added_and_taken_out_after_a_preview(demo, cursor_config, app, user):
    user.pick("Sections", "Assistants")
    user.sees("Not using Keyspan yet", "Not found on this computer: Claude Code")
    user.click("Choose connections…")
    user.click("demo")
    user.click("Show the change")
    user.sees('"demo": {')
    assert not cursor_config.exists()
    user.click("Save")
    user.click("Done")
    user.sees("Uses demo")

    user.click("Choose connections…")
    user.click("demo")
    user.click("All my connections")
    user.click("Save")
    user.click("Done")
    user.sees("Uses all your connections")
    assert [entry["args"] for entry in servers(cursor_config).values()] == [["--all", "--as", "cursor"]]


def test_a_file_with_a_mistake_is_named_with_its_line(cursor_config, app, user):
    cursor_config.write_text('{\n"mcpServers": oops')
    user.pick("Sections", "Assistants")
    user.sees("mcp.json", "line 2")
    assert "Choose connections…" not in user.screen()


def test_entries_that_an_assistant_has_lost_are_put_back(keyspan, demo, cursor_config, app, user):
    keyspan.run("install", "cursor", "demo", "--yes")
    cursor_config.write_text("{}")
    user.pick("Sections", "Assistants")
    user.click("Repair…")
    user.click("Repair")
    user.sees("All set")
    assert list(servers(cursor_config)) == ["demo"]


def test_first_run_imports_a_server_with_its_key_and_swaps_the_entry(keyspan, providers, cursor_config, request, user):
    entry = {"url": providers(keys=[KEY]).url, "headers": {"Authorization": f"Bearer {KEY}"}}
    cursor_config.write_text(json.dumps({"mcpServers": {"notes": entry}}))
    request.getfixturevalue("app")
    user.click("Import 1 server…")
    user.click("Import")
    user.click("Show the change")
    user.sees("keyspan-bridge")
    assert KEY not in user.screen()
    user.click("Switch to Keyspan")
    user.sees("backup still holds the keys")
    assert servers(cursor_config)["notes"]["args"] == ["notes", "--as", "cursor"]
    assert keyspan.connection("notes").way is AuthMethod.KEY
    assert "echo" in keyspan.assistant("notes").tools()
    for backup in cursor_config.parent.glob("*.bak"):
        backup.unlink()


def test_the_doctor_finds_a_fault_repairs_it_and_gives_a_report(keyspan, demo, cursor_config, app, user):
    keyspan.run("install", "cursor", "demo", "--yes")
    cursor_config.write_text("{}")
    user.pick("Sections", "Settings")
    user.click("Check for problems…")
    user.sees("Found 1 problem", "✕\tCursor: demo", "To write the entry anew, press Repair")
    user.click("Copy report")
    assert "FAILED Cursor: demo" in QGuiApplication.clipboard().text()
    user.click("Repair")
    user.sees("Everything works")
    assert list(servers(cursor_config)) == ["demo"]
