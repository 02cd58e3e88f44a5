import contextlib
import json

import pytest

from keyspan.errors import Problem
from keyspan.guard.arguments import Match, match
from keyspan.ipc.requests import GetConnection, ListTools, ReadActivity, SetRules
from keyspan.mcp import codec
from keyspan.model import Choice, Rule
from tests.support.assistant import refusal, text_of

SURE, DOUBTFUL, NO = Match.SURE, Match.DOUBTFUL, Match.NO


@pytest.mark.parametrize(
    ("condition", "arguments", "expected"),
    [
        ("path=/tmp/*", {"path": "/tmp/a"}, SURE),
        ("path=/tmp/*", {"path": "/tmp/a..b"}, SURE),
        ("path=/tmp/*", {"path": ["/tmp/a", "/tmp/b"]}, SURE),
        ("path=/tmp/*", {"path": "/etc/a"}, NO),
        ("path=/tmp/*", {"path": None}, NO),
        ("path=/tmp/*", {}, NO),
        ("path=/tmp/*", {"path": "/tmp/../etc/passwd"}, DOUBTFUL),
        ("path=/tmp/*", {"path": "/tmp/%2e%2e/etc"}, DOUBTFUL),
        ("path=/tmp/*", {"path": "/tmp/..\\etc"}, DOUBTFUL),
        ("path=/tmp/*", {"path": "/var/../tmp/a"}, DOUBTFUL),
        ("path=/tmp/*", {"path": "//tmp/./a"}, DOUBTFUL),
        ("path=/tmp/*", {"path": " /TMP/a"}, DOUBTFUL),
        ("path=/tmp/*", {"path": ["/tmp/a", "/etc/b"]}, DOUBTFUL),
        ("path=/tmp/*", {"path": []}, DOUBTFUL),
        ("path=/tmp/*", {"path": {"$ne": ""}}, DOUBTFUL),
        ("path=/tmp/*", {"path": "/tmp/a", "Path": "/etc/b"}, DOUBTFUL),
        ("path=/tmp/*", {"PATH": "/tmp/a"}, DOUBTFUL),
        ("rows.to=a", {"rows": [{"to": "a"}, {"to": "a"}]}, SURE),
        ("rows.to=a", {"rows": [{"to": "a"}, {}]}, DOUBTFUL),
        ("rows.to=a", {"rows": '{"to": "a"}'}, DOUBTFUL),
        ("rows.to=a", {"rows": {"to": "a"}, "rows.to": "b"}, DOUBTFUL),
        ("dry=true", {"dry": True}, SURE),
        ("dry=true", {"dry": False}, NO),
        ("dry=true", {"dry": 1}, DOUBTFUL),
        ("dry=false", {"dry": "false"}, DOUBTFUL),
        ("id=10", {"id": 10}, SURE),
        ("id=10", {"id": 10.0}, DOUBTFUL),
    ],
)
def test_a_condition_is_sure_only_if_every_server_would_read_it_so(condition, arguments, expected):
    assert match(codec.decode(json.dumps(arguments).encode()), dict([condition.split("=")])) is expected


def test_a_repeated_key_reaches_the_server_only_as_it_was_judged(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"write": Rule.ALLOW}, when={"to.name": "me"}))
    assistant = keyspan.assistant("demo")
    params = b'{"name":"write","arguments":{"to":{"name":"all"},"to":{"name":"all","name":"me"}}}'

    assistant.send_raw(b'{"jsonrpc":"2.0","id":"raw","method":"tools/call","params":%b}\n' % params)

    assert text_of(assistant.next_unclaimed()["result"]) == "ran"
    assert b'"all"' not in guarded.seen("tools/call")[0].body


def test_a_doubtful_call_is_denied_and_the_tool_stays_listed(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"read": Rule.DENY}, when={"path": "/etc/*"}))
    assistant = keyspan.assistant("demo")

    assert "read" in assistant.tools()
    assert text_of(assistant.call("read", {"path": "/tmp/a"})) == "ran"
    assert "rule denies this call" in refusal(assistant.call("read", {"path": "/tmp/../etc/a"}))
    assert keyspan.ask(ReadActivity())[0].rule == "read deny when path=/etc/*"


def test_the_pattern_decides_first_then_the_number_of_conditions_then_the_strictest(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"*": Rule.DENY, "unlabelled": Rule.ALLOW}))
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW, "un*": Rule.DENY}, assistant="codex"))
    keyspan.ask(SetRules("demo", {"*": Rule.ASK}, when={"n": "1"}))
    codex = keyspan.assistant("demo", "--as", "codex")

    assert text_of(codex.call("unlabelled")) == text_of(codex.call("write")) == "ran"
    assert "needs the user's approval" in refusal(codex.call("write", {"n": 1}))
    assert "rule denies" in refusal(keyspan.assistant("demo").call("write"))
    view = keyspan.ask(ListTools("demo", "codex"))[1]
    assert (view.matched, view.other_rules) == ("* allow for codex", ["* ask when n=1"])


def test_a_rule_for_a_folder_holds_in_and_under_it(keyspan, guarded, tmp_path):
    for folder in ("app/src", "app-two"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "app")
    keyspan.ask(SetRules("demo", {"write": Rule.ALLOW}, folder=str(tmp_path / "link")))

    def runs_in(folder):
        with contextlib.chdir(tmp_path / folder):
            return not keyspan.assistant("demo").call("write").get("isError")

    assert [runs_in(folder) for folder in ("app", "app/src", "app-two", ".")] == [True, True, False, False]
    with pytest.raises(Problem, match="whole path"):
        keyspan.ask(SetRules("demo", {"write": Rule.ALLOW}, folder="app"))


def test_nothing_that_was_allowed_for_plain_calls_covers_one_that_a_condition_asks_about(keyspan, guarded, approver):
    keyspan.ask(SetRules("demo", {"*": Rule.ASK}, when={"force": "true"}))
    assistant = keyspan.assistant("demo")
    approver.decide(assistant.start_call("write"), Choice.ALWAYS)
    approver.decide(assistant.start_call("destroy"), Choice.CONNECTION)

    assistant.start_call("write", {"force": True})

    assert Choice.ALWAYS not in approver.prompts()[0].choices


def test_rules_with_conditions_are_edited_one_by_one_and_keep_their_comments(keyspan, guarded):
    typed = '\n[[connections.demo.conditional-rules]]\ntool = "a"  # mine\nrule = "Deny"\nfor = "Claude Code"\n'
    keyspan.config.write_text(keyspan.config.read_text() + typed)

    keyspan.ask(SetRules("demo", {"b": Rule.ASK, "c": Rule.ASK}, when={"x.y": "1"}))
    keyspan.ask(SetRules("demo", {"b": Rule.DENY, "c": None, "a": None}, when={"x.y": "1"}))

    assert list(map(str, keyspan.ask(GetConnection("demo")).conditional_rules)) == [
        "a deny for Claude Code",
        "b deny when x.y=1",
    ]
    assert "# mine" in keyspan.config.read_text()
    keyspan.ask(SetRules("demo", {"a": None}, assistant="claude-code"))
    keyspan.ask(SetRules("demo", {"b": None}, when={"x.y": "1"}))
    assert "conditional" not in keyspan.config.read_text()


def test_conditions_may_be_typed_without_quotes_and_a_mistake_names_its_table(keyspan, guarded):
    start = keyspan.config.read_text() + '\n[[connections.demo.conditional-rules]]\ntool = "a"\nrule = "deny"\n'
    keyspan.config.write_text(start + "when = { to.id = 7, force = true }")
    assert keyspan.ask(GetConnection("demo")).conditional_rules[0].when == {"to.id": "7", "force": "true"}

    keyspan.config.write_text(start + 'in = "app"')
    told = refusal(keyspan.assistant("demo").call("read"))
    assert f"line {start.count(chr(10)) - 2}: in `connections.demo.conditional-rules`, `in` needs" in told
