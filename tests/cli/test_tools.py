import json

import pytest

from keyspan.demo.notes import READ_ONLY
from keyspan.demo.store import Account
from tests.support.programs import linux_only

NOTE = '{"title": "Plan"}'
MARKED_UP = "[bold red]x[/] \x1b]0;title\x07\x1b[2J \x9b2J \u202e"


def rules(keyspan):
    return {tool["name"]: tool["rule"] for tool in keyspan.json("tools", "demo")}


def test_tools_are_listed_with_their_kind_and_rule(keyspan, demo):
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in keyspan.run("tools", "demo").stdout.splitlines()}

    assert rows["list_notes"].startswith("allow read-only")
    assert "destructive" in rows["delete_note"]
    assert rows["sort_notes"].startswith("ask not labelled")


def test_one_tool_is_shown_with_its_parameters(keyspan, demo):
    assert "title" in keyspan.run("tools", "demo", "add_note").stdout
    assert "Did you mean 'add_note'?" in keyspan.run("tools", "demo", "addnote", code=1).stderr


def test_call_prints_the_result_alone(keyspan, demo):
    assert keyspan.run("call", "demo", "echo", '{"text": "héllo 世界"}').stdout == "héllo 世界\n"
    assert keyspan.run("call", "demo", "echo", "-", stdin='\ufeff{"text": "piped"}\r\n').stdout == "piped\n"
    assert keyspan.json("call", "demo", "list_notes")["structuredContent"]["space"] == "team"


def test_a_tools_error_and_bad_json_are_failures(keyspan, demo):
    assert "text" in keyspan.run("call", "demo", "echo", code=1).stderr
    assert json.loads(keyspan.run("call", "demo", "echo", "--json", code=1).stdout)["isError"]
    assert "JSON" in keyspan.run("call", "demo", "echo", "{text: hi}", code=1).stderr


@linux_only
def test_text_in_another_encoding_is_refused_not_mangled(keyspan, demo):
    latin = b'{"text": "caf\xe9"}'.decode(errors="surrogateescape")

    assert "not UTF-8" in keyspan.run("call", "demo", "echo", latin, code=1).stderr
    assert demo.calls("echo") == []


def test_with_no_terminal_a_write_is_refused_until_a_rule_allows_it(keyspan, demo):
    refusal = keyspan.run("call", "demo", "add_note", NOTE, stdin="o\n", code=1).stderr
    assert "nobody to ask" in refusal
    assert "keyspan rule" not in refusal  # A model may be what runs the command.
    assert demo.calls("add_note") == []

    keyspan.run("rule", "demo", "add_*", "allow")
    assert "Added 'Plan' to team" in keyspan.run("call", "demo", "add_note", NOTE).stdout


def test_rules_are_listed_and_removed(keyspan, demo):
    keyspan.run("rule", "demo", "list_*", "deny")
    assert keyspan.run("rule", "demo").stdout.split() == ["TOOLS", "RULE", "list_*", "deny"]
    assert rules(keyspan)["list_notes"] == "deny"

    assert "Did you mean 'list_*'?" in keyspan.run("rule", "demo", "list*", "--remove", code=1).stderr
    keyspan.run("rule", "demo", "list_*", code=2)
    keyspan.run("rule", "demo", "list_*", "--remove")
    assert rules(keyspan)["list_notes"] == "allow"


@pytest.mark.parametrize("rule", ["deny", "ask"])
def test_the_asking_switch_leaves_a_stricter_rule_for_every_tool_alone(keyspan, demo, rule):
    keyspan.run("rule", "demo", "*", rule)
    keyspan.run("rule", "demo", "--asking", "on")
    keyspan.run("rule", "demo", "--asking", "off")
    assert set(rules(keyspan).values()) == {rule}
    assert keyspan.json("rule", "demo") == {"*": rule}


def test_the_asking_switch_does_not_lift_a_ceiling(keyspan, demo):
    keyspan.run("access", "demo", "read")

    assert "would replace the access 'read'" in keyspan.run("rule", "demo", "--asking", "off", code=1).stderr


def test_asking_is_turned_off_and_on_in_one_step(keyspan, demo):
    before = rules(keyspan)

    keyspan.run("rule", "demo", "--asking", "off")
    assert set(rules(keyspan).values()) == {"allow"}
    assert keyspan.json("access", "demo")["access"] == "trust"

    keyspan.run("rule", "demo", "--asking", "on")
    assert rules(keyspan) == before


def test_a_servers_text_never_drives_the_terminal(keyspan, providers, terminal):
    provider = providers(accounts=[Account(id="you", email=MARKED_UP, spaces={"team": MARKED_UP})])
    provider.mcp.add_tool(lambda: MARKED_UP, name="shout", description=MARKED_UP, annotations=READ_ONLY)
    keyspan.add_to_catalog(provider)

    for line in (
        *("connect demo", "list", "list --json", "space demo", "tools demo", "tools demo shout"),
        *("call demo shout", "call demo shout --json", "call demo add_note {}"),
    ):
        screen = terminal(*line.split(), COLUMNS="400")
        if "add_note" in line:
            screen.answer("Deny", "d")
        assert "[bold red]x[/]" in screen.finish(int("add_note" in line)), line
        assert not [control for control in ("\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e") if control in screen.raw]
    assert keyspan.json("call", "demo", "shout")["content"][0]["text"] == MARKED_UP


def test_at_a_terminal_a_rule_that_applies_to_no_tool_is_pointed_out(demo, terminal):
    assert "Did you mean 'delete_note'?" in terminal("rule", "demo", "delete_notes", "deny").finish()
    assert "applies to none" not in terminal("rule", "demo", "delete_*", "deny").finish()
