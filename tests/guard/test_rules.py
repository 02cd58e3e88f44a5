import json

import pytest
from msgspec import Raw

from keyspan.config.catalog import Provider, ToolPolicy
from keyspan.config.file import ConnectionConfig
from keyspan.config.resolve import ResolvedConnection
from keyspan.guard import decide as guard
from keyspan.guard.caller import Caller
from keyspan.guard.kinds import Invocation
from keyspan.ipc.requests import ListTools, SetRules
from keyspan.mcp.tools import Tool
from keyspan.model import Choice, Rule
from tests.support.assistant import refusal, text_from, text_of
from tests.support.server import DESTROYS, READS, WRITES, tool

ALLOW, ASK, DENY = Rule.ALLOW, Rule.ASK, Rule.DENY


def decide(name, annotations=None, rules=None, reserved=()):
    entry, provider = ConnectionConfig(url="", rules=rules or {}), Provider(tools=ToolPolicy(reserved=reserved))
    call = Invocation(Tool(Raw(json.dumps(tool(name, annotations)))), {})
    return guard.decide(guard.Policy(ResolvedConnection("demo", entry, None, provider)), Caller(), [call]).rule


@pytest.mark.parametrize(
    ("annotations", "rule"),
    [
        (READS, ALLOW),
        (WRITES, ASK),
        (DESTROYS, ASK),
        (None, ASK),
        ({"readOnlyHint": True, "destructiveHint": True}, ASK),
        ({"readOnlyHint": "true"}, ASK),
        ({"readOnlyHint": 1}, ASK),
        ({"destructiveHint": False, "idempotentHint": True}, ASK),
        (["readOnlyHint"], ASK),
    ],
)
def test_only_a_tool_that_is_plainly_read_only_runs_unasked(annotations, rule):
    assert decide("any", annotations) is rule


@pytest.mark.parametrize(
    ("rules", "rule"),
    [
        ({"*": DENY, "notes_*": ALLOW}, ALLOW),
        ({"notes_*": ALLOW, "notes_del*": DENY}, DENY),
        ({"notes_delete*": DENY, "notes_delete": ALLOW}, ALLOW),
        ({"notes_*": ALLOW, "*_delete": DENY}, DENY),
        ({"notes_*": DENY, "*_delete": ALLOW}, ALLOW),
        ({"notes_*": ALLOW, "*delete": DENY}, DENY),
        ({"*notes_*": DENY, "notes_*": ALLOW}, ALLOW),
        ({"notes_delet?": ALLOW, "notes_delet*": DENY}, ALLOW),
        ({"[mn]otes_*": ALLOW}, ALLOW),
        ({"NOTES_*": ALLOW, "notes": ALLOW, "notes_[": ALLOW}, ASK),
    ],
)
def test_the_most_specific_rule_wins_in_any_order_and_a_tie_goes_to_the_stricter(rules, rule):
    assert decide("notes_delete", rules=rules) is rule
    assert decide("notes_delete", rules=dict(reversed(rules.items()))) is rule


def test_a_rule_for_a_tool_named_like_a_glob_covers_that_tool_alone():
    assert [decide(name, rules={"[*]": ALLOW}) for name in ("*", "other")] == [ALLOW, ASK]


@pytest.mark.parametrize(
    ("rules", "rule"),
    [({}, ASK), ({"*": ALLOW}, ASK), ({"merg?": ALLOW}, ASK), ({"merge": ALLOW}, ALLOW), ({"*": DENY}, DENY)],
)
def test_only_its_exact_name_allows_a_reserved_tool(rules, rule):
    assert decide("merge", READS, rules, reserved=["merge"]) is rule


def test_of_a_realistic_list_only_the_read_only_tools_run_unasked(keyspan, add_server):
    reads = ["row_query", "file_read", "guide"]
    others = [tool("row_propose", WRITES), tool("row_purge"), tool("rows_list"), tool("publish", DESTROYS)]
    server = add_server([*(tool(name, READS) for name in reads), *others])
    assistant = keyspan.assistant("demo")

    for name in assistant.tools():
        assistant.call(name)

    assert [call.params["name"] for call in server.seen("tools/call")] == reads


def test_rules_override_the_defaults_at_once_and_a_denied_tool_is_hidden(keyspan, guarded):
    assistant = keyspan.assistant("demo")
    assert "destroy" in assistant.tools()

    keyspan.ask(SetRules("demo", {"read": ASK, "w*": ALLOW, "de*": DENY}))

    assistant.notified("notifications/tools/list_changed")
    assert list(assistant.tools()) == ["read", "write", "unlabelled"]
    assert "destroy" not in str(assistant.result("tools/list", {"cursor": "1"}))
    assert "destroy" not in refusal(assistant.call("destro"))
    assert "needs the user's approval" in refusal(assistant.call("read"))
    assert "rule denies" in refusal(assistant.call("destroy"))
    assert text_of(assistant.call("write")) == "ran"
    assert [view.rule for view in keyspan.ask(ListTools("demo"))] == [ASK, ALLOW, DENY, ASK]


def test_a_rule_typed_into_the_config_holds_from_the_next_call(keyspan, guarded):
    assistant = keyspan.assistant("demo")
    assistant.call("read")

    keyspan.config.write_text(keyspan.config.read_text() + '\n[connections.demo.rules]\nread = "deny"\n')

    assert "rule denies" in refusal(assistant.call("read"))


def test_with_asking_off_busabases_decisions_still_belong_to_a_person(keyspan, add_server, approver):
    reserved = ["change_request_merge", "change_request_review", "change_requests_close"]
    add_server([tool("destroy", DESTROYS), *(tool(name, WRITES) for name in reserved)], provider="busabase")
    assistant = keyspan.assistant("demo")
    keyspan.run("rule", "demo", "--asking", "off")

    assert text_of(assistant.call("destroy")) == "ran"
    calls = [assistant.start_call(name) for name in reserved]
    assert [prompt.choices for prompt in approver.prompts(3)] == [[Choice.DENY, Choice.ONCE, Choice.NEVER]] * 3

    keyspan.ask(SetRules("demo", dict.fromkeys(reserved, ALLOW)))
    assert [text_from(call) for call in calls] == ["ran"] * 3


@pytest.mark.parametrize(
    "written",
    [
        "",
        '[connections.demo.rules]\nread = "ask" # Mine',
        '[connections.demo.rules]\nread = "ask"\n\n# Mine\n[connections.next]\nurl = "http://127.0.0.1/"\n',
        'rules = { read = "ask" }\n',
        'rules.read = "ask"\n',
    ],
    ids=["none yet", "no final newline", "before another table", "inline", "dotted"],
)
def test_hundreds_of_rules_are_added_however_the_others_were_written(keyspan, guarded, written):
    keyspan.config.write_text(f'[connections.demo]\nurl = "{guarded.url}"\n{written}')
    many = {f"tool.{number}_*": DENY for number in range(300)}

    keyspan.ask(SetRules("demo", many))

    assert keyspan.connection().rules == many | ({"read": ASK} if written else {})
    assert ("# Mine" in keyspan.config.read_text()) == ("# Mine" in written)
