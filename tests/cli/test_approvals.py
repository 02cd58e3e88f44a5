import pytest
from mcp.types import ToolAnnotations

from keyspan.demo.notes import READ_ONLY
from tests.support.assistant import text_of
from tests.support.waiting import PATIENCE, wait_until

CHOICES = r"\[d\] Deny.*>"


@pytest.fixture
def approver(demo, terminal):
    screen = terminal("approve")
    screen.expect("appear here")
    return screen


def test_the_prompt_shows_the_call_and_a_stray_enter_approves_nothing(keyspan, demo, approver):
    call = keyspan.assistant("demo").start_call("add_note", {"title": "Plan", "text": "one\n[o] Allow once >"})

    approver.answer(CHOICES, "")
    approver.answer(CHOICES, "yes")
    approver.expect(CHOICES)
    for shown in ("test-assistant wants to run add_note", "you@example.com", "Team", "title: Plan", "| [o] Allow"):
        assert shown in approver.text
    assert [found["tool"]["name"] for found in keyspan.json("approve")] == ["add_note"]
    assert demo.calls("add_note") == []

    approver.press("o\n")
    assert text_of(call.result(PATIENCE)["result"]) == "Added 'Plan' to team."
    approver.press("\x03")
    approver.finish()


def test_prompts_queue_and_a_destructive_tool_cannot_be_allowed_for_good(keyspan, demo, approver):
    assistant = keyspan.assistant("demo")
    deleting = assistant.start_call("delete_note", {"title": "Welcome"})
    approver.expect("run delete_note")
    sorting = assistant.start_call("sort_notes")

    assert "Always" not in approver.expect(CHOICES)[0]
    approver.press("a\n")
    approver.answer(CHOICES, "d")
    approver.answer(r"\[a\] Always allow >", "a")

    assert deleting.result(PATIENCE)["result"]["isError"]
    assert not sorting.result(PATIENCE)["result"].get("isError")
    assert demo.calls("delete_note") == []
    assert "allow (always allowed)" in keyspan.run("tools", "demo").stdout

    keyspan.run("rule", "demo", "sort_notes", "--remove")
    assert keyspan.json("tools", "demo", "sort_notes")["rule"] == "ask"


def test_keys_meant_for_a_cancelled_call_do_not_answer_the_next(keyspan, demo, approver):
    assistant = keyspan.assistant("demo")
    first = assistant.start_call("sort_notes")
    approver.expect(CHOICES)
    assistant.start_call("delete_note", {"title": "Welcome"})
    wait_until(lambda: len(keyspan.json("approve")) == 2)
    approver.press("o")

    assistant.cancel(first)
    approver.expect("no longer needs an answer")
    approver.answer(CHOICES, "")

    approver.expect(CHOICES)
    assert demo.calls("delete_note") == []


def test_a_changed_tool_is_shown_and_reviewed(keyspan, provider, terminal):
    provider.mcp.add_tool(lambda: "done", name="tidy", annotations=ToolAnnotations(read_only_hint=False))
    keyspan.connect(provider)
    keyspan.run("tools", "demo")
    provider.mcp.remove_tool("tidy")
    provider.mcp.add_tool(lambda: "done", name="tidy", annotations=READ_ONLY)
    assert "keyspan approve" in keyspan.run("tools", "demo").stderr

    screen = terminal("approve")
    screen.answer(r"tidy in demo has changed(?s:.*)now: .*(?s:.*)Later >", "y")

    wait_until(lambda: keyspan.connection().changed_tools == 0)
    assert keyspan.run("call", "demo", "tidy").stdout == "done\n"


def test_approve_needs_a_terminal(keyspan):
    assert "needs a terminal" in keyspan.run("approve", stdin="a\n", code=1).stderr


def test_approve_says_when_the_hub_has_gone(keyspan, approver):
    keyspan.stop_hub()

    assert "hub has stopped" in approver.finish(1)


@pytest.mark.parametrize(("keys", "code", "calls"), [("o\n", 0, 1), ("d\n", 1, 0), ("\x04", 1, 0), ("\x03", 1, 0)])
def test_call_asks_its_own_approval_at_a_terminal(demo, terminal, keys, code, calls):
    screen = terminal("call", "demo", "sort_notes")
    screen.expect(CHOICES)

    screen.press(keys)

    screen.finish(code)
    assert len(demo.calls("sort_notes")) == calls
