"""The later, stricter word wins over what the user allowed from a prompt."""

import pytest

from keyspan.ipc.requests import Answer, ListTools, SetRules, Status
from keyspan.model import Choice, Rule
from tests.support.assistant import refusal, text_from, text_of
from tests.support.server import READS, tool
from tests.support.waiting import wait_until

TYPED = '\n[connections.demo.rules]\n"wr*" = "ask"\n'


def type_rule(keyspan):
    keyspan.config.write_text(keyspan.config.read_text() + TYPED)


def set_rule(keyspan):
    keyspan.ask(SetRules("demo", {"wr*": Rule.ASK}))


@pytest.mark.parametrize("restrict", [type_rule, set_rule])
@pytest.mark.parametrize("choice", [Choice.SESSION, Choice.ALWAYS])
def test_an_ask_rule_ends_what_was_allowed_before_it_and_not_after(keyspan, guarded, approver, choice, restrict):
    assistant = keyspan.assistant("demo")
    approver.decide(assistant.start_call("write"), choice)
    approver.decide(assistant.start_call("unlabelled"), choice)

    restrict(keyspan)

    assert {each.name: each.rule for each in keyspan.ask(ListTools("demo"))}["write"] is Rule.ASK
    assert "denied" in approver.decide(assistant.start_call("write"), Choice.DENY)
    assert text_of(assistant.call("unlabelled")) == "ran"
    approver.decide(assistant.start_call("write"), choice)
    assert text_of(assistant.call("write")) == "ran"


def test_setting_the_same_rule_again_ends_a_sessions_grant(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    set_rule(keyspan)
    approver.decide(assistant.start_call("write"), Choice.SESSION)
    set_rule(keyspan)
    assert "denied" in approver.decide(assistant.start_call("write"), Choice.DENY)


def test_a_rule_typed_while_the_hub_is_stopped_ends_always_allow_for_good(keyspan, guarded, approver):
    approver.decide(keyspan.assistant("demo").start_call("write"), Choice.ALWAYS)
    keyspan.stop_hub()
    type_rule(keyspan)
    for _ in range(2):
        assert "needs the user's approval" in refusal(keyspan.assistant("demo").call("write"))
        keyspan.stop_hub()


def test_always_allow_given_after_an_ask_rule_outlasts_a_restart(keyspan, guarded, approver):
    set_rule(keyspan)
    approver.decide(keyspan.assistant("demo").start_call("write"), Choice.ALWAYS)
    keyspan.stop_hub()
    assert text_of(keyspan.assistant("demo").call("write")) == "ran"


def test_a_rule_typed_while_a_prompt_waits_holds_for_that_call(keyspan, guarded, approver):
    call = keyspan.assistant("demo").start_call("write")
    [prompt] = approver.prompts()
    keyspan.config.write_text(keyspan.config.read_text() + TYPED.replace("ask", "deny"))
    approver.ask(Answer(prompt.id, Choice.ONCE))
    assert "rule denies" in text_from(call)


def test_the_user_is_told_when_the_history_of_tools_is_lost(keyspan, guarded):
    keyspan.assistant("demo").tools()
    wait_until(lambda: keyspan.connection().state == "connected")
    assert keyspan.ask(Status()).notice == ""
    keyspan.stop_hub()
    (keyspan.home / "state.sqlite").unlink()
    guarded.define(tool("destroy", READS))

    assert "state.sqlite was missing" in keyspan.run("list").stderr
    keyspan.stop_hub()
    assert "history of activity and tools was lost" in keyspan.run("log").stdout
