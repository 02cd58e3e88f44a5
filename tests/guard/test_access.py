import pytest

from keyspan.errors import Problem
from keyspan.ipc.requests import GetConnection, ListTools, SetAccess, SetAsking, SetPaused, SetRules
from keyspan.ipc.views import State
from keyspan.model import Access, Reason, Rule
from tests.support.assistant import refusal, text_of, wrapped
from tests.support.waiting import wait_until

EVERY_TOOL = ["read", "write", "destroy", "unlabelled"]


def what_runs(assistant):
    return [name for name in EVERY_TOOL if not assistant.call(name).get("isError")]


@pytest.mark.parametrize(
    ("access", "listed", "runs"),
    [
        (Access.OFF, [], []),
        (Access.READ, ["read"], ["read"]),
        (Access.ASK, EVERY_TOOL, ["read", "write"]),
        (Access.TRUST, EVERY_TOOL, ["read", "write", "unlabelled"]),
    ],
)
def test_a_level_holds_from_a_running_assistants_next_request_and_no_rule_lifts_a_ceiling(
    keyspan, guarded, version, access, listed, runs
):
    keyspan.ask(SetRules("demo", {"write": Rule.ALLOW, "destroy": Rule.ASK}))
    codex = keyspan.assistant("demo", "--as", "codex", version=version)
    other = keyspan.assistant("demo", version=version)
    codex.tools()

    keyspan.ask(SetAccess("demo", access, "Codex"))

    assert (list(codex.tools()), what_runs(codex)) == (listed, runs)
    assert (list(other.tools()), what_runs(other)) == (EVERY_TOOL, ["read", "write"])


def test_an_assistant_is_known_by_its_own_name_and_its_access_replaces_everyones(keyspan, guarded):
    keyspan.ask(SetAccess("demo", Access.OFF))
    keyspan.ask(SetAccess("demo", Access.TRUST, "cursor"))
    cursor = keyspan.assistant("demo", name="cursor-vscode")

    assert what_runs(cursor) == EVERY_TOOL
    assert what_runs(keyspan.assistant("demo")) == []
    assert {view.reason for view in keyspan.ask(ListTools("demo"))} == {Reason.ACCESS_OFF}
    assert keyspan.ask(ListTools("demo", "cursor"))[1].reason is Reason.TRUSTED

    keyspan.ask(SetAccess("demo", None, "cursor"))
    assert "turned demo off for Cursor" in refusal(cursor.call("read"))


def test_off_reaches_nothing_of_the_server_and_turning_it_on_is_announced(keyspan, guarded):
    keyspan.ask(SetAccess("demo", Access.OFF))
    assistant, everything = keyspan.assistant("demo"), keyspan.assistant("--all")

    assert assistant.result("resources/list") == {"resources": []}
    assert "turned demo off" in assistant.request("resources/read", {"uri": "a://b"})["error"]["message"]
    assert "demo" not in text_of(everything.call("list_integration_tools"))
    assert "no integration" in refusal(everything.call(*wrapped("read")))
    assert guarded.seen("initialize") == guarded.seen("server/discover") == guarded.seen("tools/list") == []

    keyspan.ask(SetAccess("demo", Access.ASK))
    assistant.notified("notifications/tools/list_changed")
    assert what_runs(assistant) == ["read"]


def test_lowering_access_refuses_a_call_that_waits(keyspan, guarded, approver):
    waiting = keyspan.assistant("demo").start_call("write")
    approver.prompts()

    keyspan.ask(SetAccess("demo", Access.READ))

    assert "only read" in refusal(waiting.result(30)["result"])
    wait_until(lambda: not approver.pending())


def test_asking_off_is_trust_and_never_lifts_a_ceiling(keyspan, guarded):
    keyspan.ask(SetAsking("demo", asking=False))
    assert keyspan.ask(GetConnection("demo")).access is Access.TRUST

    keyspan.ask(SetAccess("demo", Access.READ))
    with pytest.raises(Problem, match="left on"):
        keyspan.ask(SetAsking("demo", asking=False))


def test_asking_can_be_turned_on_again_where_a_rule_allows_everything(keyspan, guarded):
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    assert not keyspan.ask(GetConnection("demo")).asking

    keyspan.ask(SetAsking("demo", asking=True))

    assert what_runs(keyspan.assistant("demo")) == ["read"]


@pytest.mark.parametrize("name", ["demo", None], ids=["one", "all"])
def test_a_pause_refuses_everything_across_restarts_until_it_is_resumed(keyspan, guarded, add_server, name):
    add_server(name="other")
    keyspan.ask(SetPaused(paused=True, name=name))
    keyspan.restart_hub()
    assistant = keyspan.assistant("demo")

    assert "paused" in (told := refusal(assistant.call("read")))
    assert "keyspan resume" not in told
    assert "paused" in assistant.request("resources/read", {"uri": "a://b"})["error"]["message"]
    assert keyspan.ask(GetConnection("demo")).state is State.PAUSED
    assert what_runs(keyspan.assistant("other")) == (["read"] if name else [])

    keyspan.ask(SetPaused(paused=False))
    assert what_runs(assistant) == ["read"]


def test_the_read_tool_of_all_refuses_anything_but_a_read(keyspan, guarded):
    keyspan.ask(SetAccess("demo", Access.TRUST))
    assistant = keyspan.assistant("--all")

    results = {name: assistant.call("read_integration_tool", wrapped(name)[1]) for name in EVERY_TOOL}

    assert assistant.tools()["read_integration_tool"]["annotations"]["readOnlyHint"] is True
    assert text_of(results.pop("read")) == "ran"
    assert all("not known to be read-only" in refusal(result) for result in results.values())
    assert len(guarded.seen("tools/call")) == 1
