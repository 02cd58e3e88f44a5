import shlex

import pytest

from keyspan.errors import Problem
from keyspan.ipc.requests import Answer, ListTools, Remove, Role, SetRules
from keyspan.ipc.views import Argument
from keyspan.model import Choice, Rule, Space
from tests.support.assistant import MODERN, refusal, text_from, text_of
from tests.support.server import text_result
from tests.support.waiting import wait_until


def test_the_prompt_says_who_wants_what_and_where(keyspan, provider, approver):
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")
    call = keyspan.assistant("demo", name="Cursor").start_call("add_note", {"title": "Plan"})

    prompt = approver.answer(Choice.ONCE)

    assert (prompt.assistant, prompt.connection, prompt.account) == ("Cursor", "demo", "you@example.com")
    assert (prompt.space, prompt.tool.name) == (Space(id="team", name="Team"), "add_note")
    assert (prompt.tool.badges, prompt.tool.annotations["readOnlyHint"]) == (["write"], False)
    assert prompt.arguments == [Argument(path="title", value="Plan"), Argument(path="space_id", value="team")]
    assert text_from(call) == "Added 'Plan' to team."


def test_deny_and_allow_once_decide_one_call(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")

    assert "user denied" in approver.decide(assistant.start_call("write"), Choice.DENY)
    assert approver.decide(assistant.start_call("write"), Choice.ONCE) == "ran"
    assert "user denied" in approver.decide(assistant.start_call("write"), Choice.DENY)
    assert len(guarded.calls("write")) == 1


def test_allow_until_exit_covers_one_tool_for_one_running_assistant(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    approver.decide(assistant.start_call("write"), Choice.SESSION)

    assert text_of(assistant.call("write", {"other": "arguments"})) == "ran"
    assert "denied" in approver.decide(assistant.start_call("unlabelled"), Choice.DENY)
    assert "denied" in approver.decide(keyspan.assistant("demo").start_call("write"), Choice.DENY)


def test_always_allow_outlives_the_hub_until_a_later_rule_ends_it(keyspan, guarded, approver):
    approver.decide(keyspan.assistant("demo").start_call("unlabelled"), Choice.ALWAYS)
    keyspan.stop_hub()
    assistant = keyspan.assistant("demo")
    assert text_of(assistant.call("unlabelled")) == "ran"

    keyspan.ask(SetRules("demo", {"un*": Rule.ASK}))

    assert "needs the user's approval" in refusal(assistant.call("unlabelled"))


def test_always_allow_is_listed_and_removed_like_a_rule(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    approver.decide(assistant.start_call("write"), Choice.ALWAYS)
    assert keyspan.json("rule", "demo") == {"write": "allow"}

    keyspan.run("rule", "demo", "write", "--remove")

    assert "denied" in approver.decide(assistant.start_call("write"), Choice.DENY)


def test_prompts_queue_and_a_destructive_tool_is_only_ever_allowed_once(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    for name in ("write", "unlabelled", "destroy"):
        assistant.start_call(name)
    prompts = {prompt.tool.name: prompt for prompt in approver.prompts(3)}

    assert prompts["write"].choices == prompts["unlabelled"].choices == list(Choice)
    assert prompts["destroy"].choices == [Choice.DENY, Choice.ONCE]
    for choice in (Choice.SESSION, Choice.ALWAYS):
        with pytest.raises(Problem, match="not offered"):
            approver.ask(Answer(prompts["destroy"].id, choice))
    assert text_of(assistant.call("read")) == "ran"
    assert guarded.calls("destroy") == []


@pytest.mark.parametrize(("choice", "left"), [(Choice.ONCE, 2), (Choice.SESSION, 0), (Choice.ALWAYS, 0)])
def test_a_remembered_answer_settles_the_other_prompts_for_that_tool(keyspan, guarded, approver, choice, left):
    assistant = keyspan.assistant("demo")
    for _ in range(3):
        assistant.start_call("write")

    approver.ask(Answer(approver.prompts(3)[0].id, choice))

    wait_until(lambda: len(guarded.calls("write")) == 3 - left)
    assert len(approver.pending()) == left


def test_denying_a_tool_or_removing_the_connection_refuses_the_calls_that_wait(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    writing, destroying = assistant.start_call("write"), assistant.start_call("destroy")
    approver.prompts(2)

    keyspan.ask(SetRules("demo", {"write": Rule.DENY}))
    assert "rule denies" in text_from(writing)
    keyspan.ask(Remove("demo"))

    assert text_from(destroying).startswith("Keyspan")
    assert (approver.pending(), guarded.seen("tools/call")) == ([], [])


def test_with_nobody_to_ask_the_refusal_names_a_command_that_works(keyspan, guarded):
    assistant = keyspan.assistant("demo")

    told = refusal(assistant.call("write"))
    keyspan.run(*shlex.split(told.partition("allow it with: keyspan ")[2]))

    assert "nobody to ask" in told
    assert text_of(assistant.call("write")) == "ran"


@pytest.mark.parametrize("ending", ["cancel", "exit"])
def test_a_call_that_was_given_up_never_runs(keyspan, guarded, approver, ending):
    assistant = keyspan.assistant("demo")
    call = assistant.start_call("write")
    [prompt] = approver.prompts()

    assistant.cancel(call) if ending == "cancel" else assistant.close()
    wait_until(lambda: not approver.pending())

    with pytest.raises(Problem, match="no longer waiting"):
        approver.ask(Answer(prompt.id, Choice.ALWAYS))
    assert (guarded.calls("write"), keyspan.ask(ListTools("demo"))[1].rule) == ([], Rule.ASK)


class TestTimingOut:
    @pytest.fixture(autouse=True)
    def _no_waiting(self, keyspan):
        keyspan.restart_hub(user_wait=0)

    def test_a_late_approval_lets_only_the_identical_retry_through_and_only_once(self, keyspan, guarded, approver):
        assistant, other = keyspan.assistant("demo"), keyspan.assistant("demo", name="another")
        assert "repeat the identical call" in refusal(assistant.call("write", {"a": 1, "b": 2}))

        assert approver.answer(Choice.ONCE).timed_out

        refusal(assistant.call("write", {"a": 1, "b": 3}))
        refusal(other.call("write", {"a": 1, "b": 2}))
        assert guarded.calls("write") == []
        assert text_of(assistant.call("write", {"b": 2, "a": 1})) == "ran"
        refusal(assistant.call("write", {"a": 1, "b": 2}))

    def test_retries_share_one_prompt(self, keyspan, guarded, approver):
        assistant = keyspan.assistant("demo")
        for _ in range(3):
            refusal(assistant.call("write"))

        assert len(approver.pending()) == 1

    def test_an_assistants_own_prompt_is_withdrawn(self, keyspan, guarded):
        assistant = keyspan.assistant("demo", capabilities={"elicitation": {}})
        assistant.handlers["elicitation/create"] = lambda _: None

        assert "not approved" in refusal(assistant.call("write"))
        [withdrawal] = assistant.notified("notifications/cancelled")
        late = {"action": "accept", "content": {"choice": Choice.ALWAYS}}
        assistant.send({"jsonrpc": "2.0", "id": withdrawal["params"]["requestId"], "result": late})

        refusal(assistant.call("write"))
        assert guarded.calls("write") == []


def test_a_timed_out_prompt_goes_in_the_end(keyspan, add_server):
    keyspan.restart_hub(user_wait=0, late_approval=0)
    add_server()
    approver = keyspan.control(Role.APPROVER)

    assert "not approved" in refusal(keyspan.assistant("demo").call("write"))

    wait_until(lambda: not approver.pending())


def test_bringing_input_that_the_server_asked_for_needs_no_second_approval(keyspan, guarded, approver):
    needed = {"resultType": "input_required", "requestState": "step-1"}
    guarded.on["write"] = lambda call: text_result("done") if "requestState" in call.params else needed
    assistant = keyspan.assistant("demo", version=MODERN)
    call = {"name": "write", "arguments": {"n": 1}}
    first = assistant.start("tools/call", call)
    approver.answer(Choice.ONCE)
    assert first.result(30)["result"] == needed
    continued = call | {"requestState": "step-1", "inputResponses": {}}

    for forged in (continued | {"arguments": {"n": 2}}, continued | {"requestState": "another"}, call):
        assert "denied" in approver.decide(assistant.start("tools/call", forged), Choice.DENY)
    assert text_of(assistant.result("tools/call", continued)) == "done"
    assert "denied" in approver.decide(assistant.start("tools/call", continued), Choice.DENY)
