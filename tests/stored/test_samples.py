"""Homes of format version 1 open whole, whatever has changed since."""

import json

from starlette.responses import Response

from keyspan.assistants import read_setups
from keyspan.demo.notes import READ_ONLY
from keyspan.ipc.requests import Connect, ReadActivity, Status
from tests.stored.sample import USER_HOME, Sample
from tests.support.waiting import wait_until


def test_a_home_with_a_key_file_keeps_its_connections_rules_and_sign_ins(keyspan, sample):
    sample.assert_nothing_is_lost()
    assert not keyspan.ask(Status()).notice


def test_a_home_in_the_keychain_keeps_them_too(server, keyspan, keychain):
    from keyring.backends.SecretService import Keyring

    sample = Sample("keychain", keyspan, server)
    for entry in json.loads((sample.folder / "keychain.json").read_text()):
        Keyring().set_password(*entry)

    sample.assert_nothing_is_lost()


def test_saved_lists_spaces_and_activity_are_there_with_the_server_away(keyspan, sample, server):
    server.fail(lambda _: True, Response(status_code=503))

    assert {"list_notes", "add_note"} <= keyspan.assistant("demo").tools().keys()
    demo = keyspan.connection()
    assert (demo.title, [space.name for space in demo.spaces]) == ("Demo Notes", ["Personal", "Team"])
    calls = [row for row in keyspan.ask(ReadActivity()) if row.tool]
    assert [row.tool for row in calls] == ["stamp", "list_notes"]


def test_reviewed_definitions_still_show_up_a_changed_tool(keyspan, sample, server):
    server.mcp.remove_tool("sort_notes")
    server.mcp.tool("sort_notes", annotations=READ_ONLY)(lambda: "Now it claims only to read.")

    keyspan.run("tools", "demo")

    wait_until(lambda: keyspan.connection().changed_tools == 1, "the changed tool")


def test_the_desktop_is_remembered(keyspan, sample):
    keyspan.run("hub", "start")

    assert json.loads((keyspan.home / "desktop.json").read_text())["local"]["XDG_CURRENT_DESKTOP"] == "GNOME"


def test_an_entry_that_an_assistant_has_dropped_is_remembered(keyspan, sample):
    config = keyspan.user_home / ".cursor" / "mcp.json"
    config.parent.mkdir()
    config.write_text("{}")
    reminders = keyspan.home / "assistants.json"
    reminders.write_text(reminders.read_text().replace(f'"{USER_HOME}/.cursor/mcp.json"', json.dumps(str(config))))

    assert [setup.assistant.id for setup in read_setups() if setup.dropped] == ["cursor"]


def test_a_new_sign_in_uses_the_stored_client(keyspan, sample, server):
    keyspan.browser.action = "stall"
    keyspan.control().submit(Connect("demo"))

    assert keyspan.browser.tab().query["client_id"] == sample.issued["client_id"]
