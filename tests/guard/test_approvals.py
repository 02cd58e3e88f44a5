import time

import pytest

from keyspan.errors import Problem
from keyspan.ipc.requests import Answer, ListTools, Remove, Role, SetRules, Status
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


def test_prompts_queue_and_a_destructive_tool_is_never_allowed_always(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo")
    for name in ("write", "unlabelled", "destroy"):
        assistant.start_call(name)
    prompts = {prompt.tool.name: prompt for prompt in approver.prompts(3)}

    assert (
        prompts["write"].choices == prompts["unlabelled"].choices == [each for each in Choice if each != Choice.SPACE]
    )
    assert prompts["destroy"].choices == [Choice.DENY, Choice.ONCE, Choice.SESSION, Choice.CONNECTION, Choice.NEVER]
    with pytest.raises(Problem, match="not offered"):
        approver.ask(Answer(prompts["destroy"].id, Choice.ALWAYS))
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


def test_with_nobody_to_ask_the_model_is_given_no_command(keyspan, guarded):
    told = refusal(keyspan.assistant("demo").call("write"))

    assert "nobody to ask" in told
    assert "keyspan " not in told


def test_a_waiting_call_sends_progress_and_waits_longer_only_for_an_assistant_that_holds_on(keyspan, guarded):
    keyspan.restart_hub(user_wait=0, progress=0.01)
    approver = keyspan.control(Role.APPROVER)
    holds, unknown = keyspan.assistant("demo", name="claude-code"), keyspan.assistant("demo")
    call = {"name": "write", "arguments": {}, "_meta": {"progressToken": "p"}}

    assert "not approved within 0 s" in refusal(unknown.result("tools/call", call))
    assert "not approved within 0 s" in refusal(holds.call("unlabelled"))
    waiting = holds.start("tools/call", call)
    wait_until(lambda: len(holds.notified("notifications/progress")) > 3)
    [prompt] = [each for each in approver.prompts(3) if not each.timed_out]
    approver.ask(Answer(prompt.id, Choice.ONCE))

    assert text_from(waiting) == "ran"
    assert prompt.assistant == "Claude Code"
    assert 500 < prompt.deadline - time.time() <= 600
    steps = [each["params"]["progress"] for each in holds.notified("notifications/progress")]
    assert steps == sorted(set(steps))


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

    def test_a_late_answer_to_an_assistants_own_form_lets_the_retry_through_once(self, keyspan, guarded):
        assistant = keyspan.assistant("demo", capabilities={"elicitation": {}})
        assistant.handlers["elicitation/create"] = lambda _: None

        assert "not approved" in refusal(assistant.call("write"))
        [form] = wait_until(lambda: assistant.server_requests)
        late = {"action": "accept", "content": {"choice": Choice.ONCE}}
        assistant.send({"jsonrpc": "2.0", "id": form["id"], "result": late})
        wait_until(lambda: not keyspan.ask(Status()).approvals)

        assert guarded.calls("write") == []
        assert text_of(assistant.call("write")) == "ran"
        refusal(assistant.call("write"))


def test_an_assistants_own_form_says_when_it_is_too_late_and_is_then_withdrawn(keyspan, guarded):
    keyspan.restart_hub(user_wait=0, late_approval=0)
    assistant = keyspan.assistant("demo", capabilities={"elicitation": {}})
    assistant.handlers["elicitation/create"] = lambda _: None

    assert "not approved" in refusal(assistant.call("write"))
    [withdrawal] = assistant.notified("notifications/cancelled")
    late = {"action": "accept", "content": {"choice": Choice.ALWAYS}}
    assistant.send({"jsonrpc": "2.0", "id": withdrawal["params"]["requestId"], "result": late})

    assert "is too late" in assistant.server_requests[0]["params"]["message"]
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
