import json
import os
import tomllib

import pytest

from tests.assistants.files import SAMPLES, place, servers
from tests.support.assistant import Assistant, text_of


def call_through(keyspan, entry, tool, arguments):
    """As an assistant would: with the entry's own variables, and nothing useful on PATH."""
    variables = {"HOME": os.environ["HOME"], "PATH": "/nowhere"} | entry["env"]
    assistant = Assistant([entry["command"], *entry["args"]], variables, keyspan.folder / "entry.log")
    try:
        assistant.handshake()
        return text_of(assistant.call(tool, arguments))
    finally:
        assistant.close()


def test_the_entry_that_install_wrote_reaches_the_server_in_its_own_space(keyspan, demo):
    place("codex")

    keyspan.run("install", "codex", "demo", "--space", "personal", "--yes")

    assert json.loads(call_through(keyspan, servers("codex")["demo"], "list_notes", {}))["space"] == "personal"


def test_a_pinned_space_is_written_by_its_id_and_a_mistyped_one_is_refused(keyspan, demo):
    assert "Did you mean 'team'?" in keyspan.run("install", "cursor", "demo", "--space", "taem", "-y", code=1).stderr

    keyspan.run("install", "cursor", "demo", "--space", "Personal", "--yes")

    pasted = json.loads(keyspan.run("snippet", "demo", "--space", "Personal").stdout)["mcpServers"]
    assert pasted["demo"]["args"] == ["demo", "--space", "personal"]
    assert servers("cursor")["demo"]["args"] == ["demo", "--space", "personal", "--as", "cursor"]
    for_cursor = json.loads(keyspan.run("snippet", "demo", "--space", "Personal", "--for", "cursor").stdout)
    assert for_cursor["mcpServers"] == servers("cursor")


def test_a_pinned_entry_never_has_an_unpinned_one_beside_it(keyspan, demo):
    def installed(*arguments):
        keyspan.run("install", "cursor", *arguments, "--yes")
        return [entry["args"][1:-2] for entry in servers("cursor").values()]

    assert installed("demo") == [[]]
    assert installed("demo", "--space", "personal") == installed() == [["--space", "personal"]]
    assert installed("demo", "--space", "team") == [["--space", "personal"], ["--space", "team"]]


def test_with_no_name_each_connection_gets_an_entry_with_its_own_tools(keyspan, demo):
    keyspan.run("add", demo.url, "--name", "second")

    keyspan.run("install", "cursor", "--yes")

    assert list(servers("cursor")) == ["demo", "second"]
    assert call_through(keyspan, servers("cursor")["demo"], "echo", {"text": "hi"}) == "hi"


def test_with_no_name_and_no_connection_install_says_what_to_do(keyspan):
    path = place("cursor")

    assert "keyspan connect URL" in keyspan.run("install", "cursor", "--yes", code=1).stderr
    assert path.read_bytes() == SAMPLES["cursor"].read_bytes()


def test_all_writes_one_entry_for_every_connection(keyspan, demo):
    keyspan.run("install", "Claude Desktop", "--all", "--yes")

    call = {"integration": "demo", "tool": "echo", "arguments": {"text": "hi"}}
    assert call_through(keyspan, servers("claude-desktop")["keyspan"], "call_integration_tool", call) == "hi"


def test_uninstall_takes_out_only_what_it_is_told_to(keyspan, demo):
    place("cursor")
    keyspan.run("install", "cursor", "demo", "--all", "--yes")

    keyspan.run("uninstall", "cursor", "--all", "--yes")
    assert list(servers("cursor")) == ["wiki", "db", "demo"]

    assert "no Keyspan entry for 'wiki'" in keyspan.run("uninstall", "cursor", "wiki", "--yes").stderr
    keyspan.run("uninstall", "cursor", "--yes")
    assert list(servers("cursor")) == ["wiki", "db"]


def test_with_no_terminal_a_change_is_shown_and_not_made(keyspan):
    path = place("cursor")

    done = keyspan.run("install", "cursor", "--all", stdin="y\n", code=1)

    assert '+        "keyspan": {' in done.stdout
    assert "--yes" in done.stderr
    assert keyspan.run("install", "cursor", "--all", "--dry-run", "--yes").stdout == done.stdout
    assert path.read_bytes() == SAMPLES["cursor"].read_bytes()


@pytest.mark.parametrize(("typed", "code"), [("", 1), ("y", 0)])
def test_at_a_terminal_it_asks_first(terminal, typed, code):
    place("cursor")
    screen = terminal("install", "cursor", "--all")

    screen.answer(r"Make this change\?", typed)

    screen.finish(code)
    assert ("keyspan" in servers("cursor")) == (code == 0)


def test_at_a_terminal_import_asks_before_it_swaps(keyspan, terminal):
    place("cursor")
    screen = terminal("import")

    screen.answer(r"Make connections from these\?", "")
    screen.answer(r"at Keyspan\?", "")

    assert "keyspan import cursor --swap" in screen.finish()
    assert "url" in servers("cursor")["wiki"]


def test_a_snippet_works_when_pasted(keyspan, demo):
    entry = json.loads(keyspan.run("snippet", "demo").stdout)["mcpServers"]["demo"]

    assert call_through(keyspan, entry, "echo", {"text": "hi"}) == "hi"
    entry |= {"args": [*entry["args"], "--as", "codex"], "tool_timeout_sec": 900}
    assert tomllib.loads(keyspan.run("snippet", "demo", "--for", "codex").stdout) == {"mcp_servers": {"demo": entry}}
    assert call_through(keyspan, entry, "echo", {"text": "hi"}) == "hi"
