import contextlib

import pytest

from keyspan.errors import Problem
from keyspan.ipc.requests import Answer, EndGrant, ListTools, SetRules, Status
from keyspan.model import Choice, Rule
from tests.support.assistant import refusal, text_from, text_of
from tests.support.waiting import wait_until


def asks(approver, assistant, name):
    """Whether a call is put to the user, who denies it."""
    call = assistant.start_call(name)
    wait_until(lambda: call.done() or approver.pending())
    if was_asked := not call.done():
        approver.answer(Choice.DENY)
    assert (text_from(call) == "ran") != was_asked
    return was_asked


def test_a_session_grant_covers_a_destructive_tool_and_ends_with_the_session(keyspan, guarded, approver):
    assistant, twin = keyspan.assistant("demo"), keyspan.assistant("demo")
    approver.decide(assistant.start_call("destroy"), Choice.SESSION)

    assert not asks(approver, assistant, "destroy")
    assert asks(approver, assistant, "write")
    assert asks(approver, twin, "destroy")
    assert [(grant.tool, grant.ends) for grant in keyspan.ask(Status()).grants] == [("destroy", None)]
    assistant.close()
    wait_until(lambda: not keyspan.ask(Status()).grants)


def test_the_whole_connection_is_allowed_for_one_assistant_until_that_is_ended(keyspan, guarded, approver):
    keyspan.ask(SetRules("demo", {"unlabelled": Rule.ASK}))
    approver.decide(keyspan.assistant("demo").start_call("write"), Choice.CONNECTION)
    same, other = keyspan.assistant("demo"), keyspan.assistant("demo", name="another")

    assert not asks(approver, same, "destroy")
    assert asks(approver, same, "unlabelled")
    assert asks(approver, other, "write")

    [grant] = keyspan.ask(Status()).grants
    keyspan.ask(EndGrant(grant.id))
    assert asks(approver, same, "write")
    with pytest.raises(Problem, match="no grant"):
        keyspan.ask(EndGrant(grant.id))


def test_the_whole_connection_is_allowed_only_for_a_while(keyspan, guarded):
    keyspan.restart_hub(connection_grant=0)
    approver, assistant = keyspan.control("approver"), keyspan.assistant("demo")

    assert approver.decide(assistant.start_call("write"), Choice.CONNECTION) == "ran"
    assert asks(approver, assistant, "write")


@pytest.mark.parametrize(
    ("choice", "asked"),
    [(Choice.ALWAYS_ASSISTANT, [False, False, True]), (Choice.ALWAYS_PROJECT, [False, True, False])],
)
def test_always_can_be_for_one_assistant_or_project_and_a_later_rule_ends_it(keyspan, guarded, tmp_path, choice, asked):
    def start(name, folder):
        (tmp_path / folder).mkdir(exist_ok=True)
        with contextlib.chdir(tmp_path / folder):
            return keyspan.assistant("demo", "--as", name)

    keyspan.control("approver").decide(start("codex", "app").start_call("write"), choice)
    keyspan.restart_hub()
    approver, callers = keyspan.control("approver"), [start("codex", "app"), start("codex", "b"), start("zed", "app")]

    assert [asks(approver, caller, "write") for caller in callers] == asked
    keyspan.config.write_text(keyspan.config.read_text() + '\n[connections.demo.rules]\n"w*" = "ask"\n')
    assert asks(approver, callers[0], "write")


def test_a_denial_can_give_the_model_a_reason_or_be_for_good(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    call = assistant.start_call("write")
    approver.ask(Answer(approver.prompts()[0].id, Choice.DENY, "Use the staging table"))
    assert text_from(call).endswith("They say: Use the staging table")

    assert "denied" in approver.decide(assistant.start_call("write"), Choice.NEVER)
    assert "rule denies" in refusal(assistant.call("write"))
    assert keyspan.ask(ListTools("demo"))[1].matched == "write deny"
    assert text_of(assistant.call("read")) == "ran"
