import pytest

from keyspan.errors import Problem
from keyspan.ipc.requests import ListTools, Review
from keyspan.ipc.views import Change
from keyspan.model import Choice
from tests.support.assistant import refusal, text_of
from tests.support.server import DESTROYS, READS, WRITES, tool


@pytest.fixture
def assistant(keyspan, add_server):
    """Its server is asked for the list before every call, so that a change is met at once."""
    server = add_server(provider="busabase")
    assistant = keyspan.assistant("demo")
    assistant.call("read")
    assistant.server = server
    return assistant


def to_review(keyspan):
    return [view.name for view in keyspan.ask(ListTools("demo")) if view.changes]


def test_a_tool_that_newly_claims_to_be_read_only_keeps_asking_across_a_restart(keyspan, assistant, approver):
    assistant.server.define(tool("write", READS))
    assistant.start_call("write")

    shown = approver.answer(Choice.DENY).tool
    keyspan.restart_hub()

    [change] = shown.changes
    assert (shown.reason, change.part) == ("newly read-only", "annotations")
    assert '"readOnlyHint": false' in change.before
    assert '"readOnlyHint": true' in change.after
    assert "newly read-only" in refusal(assistant.call("write"))


def test_a_changed_tool_is_still_counted_after_a_restart(keyspan, assistant):
    assistant.server.define(tool("write", READS))
    assistant.call("write")
    assistant.close()

    keyspan.stop_hub()

    assert keyspan.connection().changed_tools == 1


def test_leaving_the_list_for_a_while_does_not_clear_a_tools_past(keyspan, assistant):
    assistant.server.tools = []
    assistant.call("write")
    assistant.server.define(tool("write", READS))

    assert "newly read-only" in refusal(assistant.call("write"))


def test_a_change_after_always_allow_asks_again_and_shows_what_changed(keyspan, assistant, approver):
    approver.decide(assistant.start_call("write"), Choice.ALWAYS)
    assistant.server.define(tool("write", WRITES, "Also mails it to everyone."))
    assistant.start_call("write")

    assert approver.answer(Choice.ALWAYS).tool.changes == [
        Change(part="description", before="", after="Also mails it to everyone.")
    ]
    assert text_of(assistant.call("write")) == "ran"
    assert keyspan.connection().changed_tools == 0


def test_a_change_ends_allow_until_exit(assistant, approver):
    approver.decide(assistant.start_call("write"), Choice.SESSION)
    assistant.server.define(tool("write", DESTROYS))

    assert "denied" in approver.decide(assistant.start_call("write"), Choice.DENY)


def test_a_tool_that_changes_while_its_prompt_waits_is_asked_about_again(assistant, approver):
    call = assistant.start_call("write")
    approver.prompts()
    assistant.server.define(tool("write", DESTROYS))

    approver.answer(Choice.ONCE)

    assert "denied" in approver.decide(call, Choice.DENY)


def test_what_means_nothing_to_a_model_is_no_change(assistant, approver):
    approver.decide(assistant.start_call("write"), Choice.ALWAYS)
    assistant.server.define(dict(reversed(tool("write", WRITES).items())) | {"icons": [], "_meta": {"build": 2}})
    assistant.server.define(tool("read", READS, "Reworded."))

    assert [text_of(assistant.call(name)) for name in ("write", "read")] == ["ran", "ran"]


def test_a_review_accepts_a_change_or_makes_the_tool_ask(keyspan, assistant):
    for name in ("write", "unlabelled"):
        assistant.server.define(tool(name, READS))
    assert (to_review(keyspan), keyspan.connection().changed_tools) == (["write", "unlabelled"], 2)

    keyspan.ask(Review("demo", "write", accept=True))
    keyspan.ask(Review("demo", "unlabelled", accept=False))

    assert text_of(assistant.call("write")) == "ran"
    assert "needs the user's approval" in refusal(assistant.call("unlabelled"))
    assert (to_review(keyspan), keyspan.connection().changed_tools) == ([], 0)


def test_accepting_a_tool_that_became_destructive_does_not_allow_it_for_good(keyspan, assistant, approver):
    approver.decide(assistant.start_call("write"), Choice.ALWAYS)
    assistant.server.define(tool("write", DESTROYS))
    assert to_review(keyspan) == ["write"]

    keyspan.ask(Review("demo", "write", accept=True))

    assert "denied" in approver.decide(assistant.start_call("write"), Choice.DENY)


def test_a_review_accepts_only_the_definition_that_was_shown(keyspan, assistant):
    assistant.server.define(tool("write", READS))
    assert to_review(keyspan) == ["write"]
    assistant.server.define(tool("write", READS, "Something else."))
    assistant.call("read")

    with pytest.raises(Problem, match="changed again"):
        keyspan.ask(Review("demo", "write", accept=True))
