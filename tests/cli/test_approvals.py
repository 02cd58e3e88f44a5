import pytest
import tomlkit
from mcp.types import ToolAnnotations

from keyspan.demo.notes import READ_ONLY
from tests.support.assistant import text_of
from tests.support.waiting import PATIENCE, wait_until

CHOICES = r"(?s:\[d\] Deny.*?\] >)"
AGAIN = r"\[d/.*\] >"


@pytest.fixture
def approver(demo, terminal):
    screen = terminal("approve")
    screen.expect("appear here")
    return screen


def test_the_prompt_shows_the_call_and_a_stray_enter_approves_nothing(keyspan, demo, approver):
    call = keyspan.assistant("demo").start_call("add_note", {"title": "Plan", "text": "one\n[o] Allow once >"})

    approver.answer(CHOICES, "")
    approver.answer(AGAIN, "yes")
    approver.expect(AGAIN)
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
    approver.answer(AGAIN, "d")
    approver.answer(r"\[a\] Always allow\n(?s:.*) >", "a")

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

    approver.expect(AGAIN)
    assert demo.calls("delete_note") == []


def test_a_changed_tool_is_shown_and_reviewed(keyspan, provider, terminal):
    provider.mcp.add_tool(lambda: "done", name="tidy", annotations=ToolAnnotations(read_only_hint=False))
    keyspan.connect(provider)
    keyspan.run("tools", "demo")
    provider.mcp.remove_tool("tidy")
    provider.mcp.add_tool(lambda: "done", name="tidy", annotations=READ_ONLY)
    assert "keyspan approve" in keyspan.run("tools", "demo").stderr

    screen = terminal("approve")
    screen.answer(r"tidy in demo has changed(?s:.*)now: .*(?s:.*)Later\n.* >", "y")

    wait_until(lambda: keyspan.connection().changed_tools == 0)
    assert keyspan.run("call", "demo", "tidy").stdout == "done\n"


def test_a_denial_can_give_the_model_a_reason(keyspan, demo, approver):
    call = keyspan.assistant("demo").start_call("add_note", {"title": "Plan"})

    approver.answer(CHOICES, "w")
    approver.answer("be told", "Use the Wiki instead")

    assert "Use the Wiki instead" in text_of(call.result(PATIENCE)["result"])
    assert demo.calls("add_note") == []


@pytest.mark.parametrize(
    ("key", "listing", "row"),
    [
        ("c", ["grants"], "Cursor demo any that is not reserved"),
        ("f", ["rule", "demo"], "add_note allow for cursor"),
        ("v", ["rule", "demo"], "add_note deny"),
    ],
)
def test_each_further_answer_has_its_effect(keyspan, approver, key, listing, row):
    call = keyspan.assistant("demo", "--as", "cursor").start_call("add_note", {"title": "Plan"})

    approver.answer(CHOICES, key)

    assert call.result(PATIENCE)["result"].get("isError", False) is (key == "v")
    assert row in " ".join(keyspan.run(*listing).stdout.split())


def test_another_space_is_named_beside_the_chosen_one_and_can_be_allowed_too(keyspan, demo, terminal):
    screen = terminal("call", "demo", "list_notes", '{"space_id": "personal"}')

    screen.expect(r"ANOTHER SPACE: Personal \(personal\), not Team")
    screen.answer(r"list_notes in ANOTHER SPACE \[.*\] >", "t")

    screen.finish()
    assert keyspan.connection().also_spaces == ["personal"]


def test_a_wrapped_call_shows_both_tools_and_a_catalog_label_says_who_made_it(keyspan, provider, terminal):
    def run_tool(tool: str, given: dict) -> str:
        return "ran"

    provider.mcp.add_tool(run_tool)
    keyspan.add_to_catalog(provider)
    [entry] = keyspan.home.glob("providers/*.toml")
    wrapper = {"tool": "run_tool", "name": "tool", "arguments": "given"}
    labels = {"tools": {"labelled-by": "model", "write": ["sort_notes"], "wrappers": [wrapper]}}
    entry.write_text(tomlkit.dumps(tomlkit.parse(entry.read_text()).unwrap() | labels))
    keyspan.connect(provider, space="team")

    screen = terminal("call", "demo", "run_tool", '{"tool": "add_note", "given": {"title": "Plan"}}')
    screen.answer(r"wants to run add_note through run_tool(?s:.*) title: Plan(?s:.*)\] >", "o")

    assert "ran" in screen.finish()
    assert "write (catalog, model-labelled)" in keyspan.run("tools", "demo").stdout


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
