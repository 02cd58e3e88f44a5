import time

import pytest

from keyspan.ipc.requests import ChooseSpace, ReadActivity, Revoke, SetAccess, SetPaused, SetRules, SetSetting
from keyspan.model import Access, Choice, Rule
from tests.support.assistant import MODERN
from tests.support.server import text_result
from tests.support.waiting import wait_until


def test_each_call_is_recorded_with_its_decision_and_outcome(keyspan, spaced, approver):
    assistant = keyspan.assistant("demo", name="Cursor")
    started = time.time()
    assistant.call("read")
    keyspan.ask(ChooseSpace("demo", "s2"))
    for name, arguments in (("read", {}), ("missing", {})):
        assistant.call(name, arguments)
    keyspan.assistant("demo", "--space", "s2", name="Cursor").call("read", {"space": "s1"})
    for choice in (Choice.DENY, Choice.ONCE):
        approver.decide(assistant.start_call("write"), choice)
    given_up = assistant.start_call("write")
    approver.prompts()
    assistant.cancel(given_up)
    wait_until(lambda: not approver.pending())
    keyspan.ask(SetRules("demo", {"write": Rule.ALLOW, "status": Rule.DENY}))
    spaced.on["write"] = text_result("No", isError=True)
    for name in ("write", "status"):
        assistant.call(name)

    rows = [row for row in keyspan.json("log") if row["assistant"] not in ("Keyspan", "")]

    assert [(row["space"], row["tool"], row["decision"], row["outcome"]) for row in rows] == [
        ("", "read", "no space", "did not run"),
        ("Work", "read", "read-only", "ok"),
        ("", "missing", "not offered", "did not run"),
        ("Home", "read", "another space", "did not run"),
        ("Work", "write", "denied by you", "did not run"),
        ("Work", "write", "allowed once", "ok"),
        ("Work", "write", "asked", "cancelled"),
        ("Work", "write", "allowed by rule", "tool error"),
        ("", "status", "denied by rule", "did not run"),
    ]
    assert [row["rule"] for row in rows[-3:]] == ["", "write allow", "status deny"]
    assert {(row["assistant"], row["connection"]) for row in rows} == {("Cursor", "demo")}
    assert all(started <= row["time"] <= time.time() and row["duration_ms"] >= 0 for row in rows)


def test_sign_in_events_are_recorded_and_outlive_the_hub(keyspan, provider):
    keyspan.connect(provider)
    keyspan.ask(Revoke("demo"))
    keyspan.stop_hub()

    assert [row.outcome for row in keyspan.ask(ReadActivity())] == ["revoked", "signed in"]


def test_changes_to_rules_access_and_settings_are_recorded_however_they_are_made(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"w*": Rule.ALLOW}, assistant="Claude Code"))
    keyspan.ask(SetAccess("demo", Access.READ, "codex"))
    keyspan.ask(SetSetting("proxy", "http://me:hunter2@127.0.0.1:9"))
    keyspan.ask(SetPaused(paused=True))
    keyspan.stop_hub()
    keyspan.config.write_text(keyspan.config.read_text().replace('"allow"', '"ask"'))

    assert [row.outcome for row in reversed(keyspan.ask(ReadActivity()))] == [
        "rule added: w* allow for claude-code",
        "access for codex set to read",
        "setting proxy set to http://me@127.0.0.1:9",
        "everything paused",
        "rule removed: w* allow for claude-code",
        "rule added: w* ask for claude-code",
    ]


def test_no_argument_or_result_reaches_the_disk(keyspan, guarded, approver):
    guarded.on = {"read": text_result("private-result"), "write": text_result("private-error", isError=True)}
    assistant = keyspan.assistant("demo")
    assistant.call("read", {"private-key": "private-value"})
    assistant.call("missing", {"text": "private-value"})
    approver.decide(assistant.start_call("write", {"text": "private-value"}), Choice.ALWAYS)
    keyspan.stop_hub()

    stored = b"".join(path.read_bytes() for path in keyspan.user_home.rglob("*") if path.is_file())

    assert b"always allowed" in stored
    assert b"private-" not in stored


def test_the_record_keeps_only_its_newest_rows_and_cuts_long_names(keyspan, add_server):
    keyspan.restart_hub(activity_rows=5)
    add_server()
    assistant = keyspan.assistant("demo", name="n" * 10_000)
    for number in range(12):
        assistant.call(f"{number:02}" + "x" * 10_000)

    rows = keyspan.ask(ReadActivity())

    assert [row.tool[:2] for row in rows] == ["11", "10", "09", "08", "07"]
    assert keyspan.ask(ReadActivity(before=rows[-1].id)) == []
    assert max(len(row.tool + row.assistant) for row in rows) < 300


def outcomes(keyspan):
    return [(row.assistant, row.tool, row.outcome) for row in keyspan.ask(ReadActivity()) if row.tool]


def test_keyspans_own_calls_are_logged_and_are_not_a_use(keyspan, spaced):
    keyspan.ask(SetRules("demo", {"spaces": Rule.DENY}))
    keyspan.ask(ChooseSpace("demo", "s2"))
    assert outcomes(keyspan) == [("Keyspan", "spaces", "ok")]
    keyspan.stop_hub()
    assert keyspan.connection().last_used is None


@pytest.mark.process
@pytest.mark.parametrize("end", ["kill_hub", "stop_hub", "cancel"])
def test_a_write_whose_outcome_is_unknown_is_logged_as_one_that_may_have_run(keyspan, guarded, end):
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    guarded.on["write"] = guarded.ignore
    call = (assistant := keyspan.assistant("demo", name="Cursor")).start_call("write")
    guarded.wait_for("write")
    assert outcomes(keyspan) == []

    assistant.cancel(call) if end == "cancel" else getattr(keyspan, end)()

    assert wait_until(lambda: outcomes(keyspan)) == [("Cursor", "write", "may have run")]


def test_a_write_that_could_not_be_sent_is_logged_as_not_run(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    (assistant := keyspan.assistant("demo", name="Cursor", version=MODERN)).call("write")
    guarded.stop()
    assistant.request("tools/call", {"name": "read"})  # The hub has now seen its connections close.
    assistant.request("tools/call", {"name": "write"})
    assert outcomes(keyspan)[::2] == [("Cursor", "write", "did not run"), ("Cursor", "write", "ok")]
