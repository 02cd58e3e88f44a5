import pytest

from keyspan.ipc.requests import ChooseSpace, ReadActivity
from keyspan.model import Choice
from tests.support.assistant import LEGACY, MODERN, refusal, text_of
from tests.support.server import WRITES, tool
from tests.support.waiting import PATIENCE

CAN_ASK = {"elicitation": {"form": {}}}


def chose(choice):
    return {"action": "accept", "content": {"choice": choice}}


def answering(asked, answer):
    return {"requestState": asked["requestState"], "inputResponses": dict.fromkeys(asked["inputRequests"], answer)}


def asked_call(assistant, name, answer, arguments=None):
    """Return the question that the assistant's user saw, and the call's result."""
    call = {"name": name, "arguments": arguments or {}}
    assistant.handlers["elicitation/create"] = lambda _: answer
    result = assistant.result("tools/call", call)
    if assistant.version == LEGACY:
        return assistant.server_requests.pop()["params"], result
    [question] = result["inputRequests"].values()
    return question["params"], assistant.result("tools/call", call | answering(result, answer))


def test_the_assistant_asks_when_no_front_end_can(keyspan, guarded, version):
    assistant = keyspan.assistant("demo", version=version, capabilities=CAN_ASK)

    question, result = asked_call(assistant, "write", chose(Choice.ONCE), {"rows": [{"title": "Plan"}]})
    asked_call(assistant, "write", chose(Choice.SESSION))
    asked_call(assistant, "unlabelled", chose(Choice.ALWAYS))

    assert "write (write)" in question["message"]
    assert "rows[0].title: Plan" in question["message"]
    assert question["requestedSchema"]["properties"]["choice"]["enum"] == [
        each for each in Choice if each != Choice.SPACE
    ]
    assert text_of(result) == text_of(assistant.call("write")) == "ran"
    assert text_of(keyspan.assistant("demo").call("unlabelled")) == "ran"
    assert not any(call.params.keys() & {"requestState", "inputResponses"} for call in guarded.seen("tools/call"))


def test_nothing_but_an_offered_choice_approves(keyspan, guarded, version):
    keyspan.restart_hub(dismissal=0)
    assistant = keyspan.assistant("demo", version=version, capabilities=CAN_ASK)
    answers = [chose(Choice.DENY), chose(Choice.ALWAYS), chose(Choice.SPACE), chose("yes"), {"action": "accept"}]

    for answer in (*answers, {"action": "cancel"}, chose(Choice.ONCE) | {"action": "decline"}):
        assert "denied" in refusal(asked_call(assistant, "destroy", answer)[1])
    assert guarded.calls("destroy") == []


@pytest.mark.parametrize("action", ["cancel", "decline"])
def test_a_form_that_the_assistant_dismisses_by_itself_is_not_the_users_denial(keyspan, guarded, version, action):
    keyspan.restart_hub(dismissal=PATIENCE)
    assistant = keyspan.assistant("demo", version=version, capabilities=CAN_ASK)

    told = refusal(asked_call(assistant, "write", {"action": action})[1])

    assert "nobody to ask" in told
    assert "denied" not in told
    assert keyspan.ask(ReadActivity())[0].decision == "nobody to ask"


def test_the_first_four_lines_hold_the_tool_the_space_and_the_main_arguments(keyspan, spaced):
    keyspan.ask(ChooseSpace("demo", "s2"))
    arguments = {"rows": [{"n": n} for n in range(9)], "body": "x" * 5000, "title": "Plan"}
    denial = {"action": "accept", "content": {"choice": Choice.DENY, "reason": "Use the draft"}}

    question, result = asked_call(keyspan.assistant("demo", capabilities=CAN_ASK), "write", denial, arguments)

    _, _, what, given = question["message"].split("\n")[:4]
    assert what.strip() == "write (write) in Work (s2)"
    assert "title=Plan" in given[:120]
    assert refusal(result).endswith("They say: Use the draft")


def test_a_front_end_is_asked_in_preference(keyspan, guarded, approver):
    assistant = keyspan.assistant("demo", capabilities=CAN_ASK)

    assert approver.decide(assistant.start_call("write"), Choice.ONCE) == "ran"
    assert assistant.server_requests == []


@pytest.mark.parametrize("modes", [{"url": {}}, {"form": {}}], ids=["links only", "fails"])
def test_an_assistant_that_cannot_show_the_form_is_nobody_to_ask(keyspan, guarded, modes):
    assert "nobody to ask" in refusal(keyspan.assistant("demo", capabilities={"elicitation": modes}).call("write"))


def test_a_modern_answer_counts_once_and_only_for_the_call_that_was_asked_about(keyspan, guarded):
    assistant, other = (keyspan.assistant("demo", version=MODERN, capabilities=CAN_ASK) for _ in range(2))
    call = {"name": "write", "arguments": {"n": 1}}
    answered = call | answering(assistant.result("tools/call", call), chose(Choice.ONCE))

    forgeries = [{"arguments": {"n": 2}}, {"name": "destroy"}, {"requestState": "keyspan:guess"}]
    for sender, changes in [(other, {}), *((assistant, forgery) for forgery in forgeries)]:
        assert sender.result("tools/call", answered | changes)["resultType"] == "input_required"
    assert text_of(assistant.result("tools/call", answered)) == "ran"
    assert assistant.result("tools/call", answered)["resultType"] == "input_required"
    assert len(guarded.seen("tools/call")) == 1


def test_a_denial_holds_even_if_the_tool_was_allowed_while_it_was_open(keyspan, guarded):
    assistant = keyspan.assistant("demo", version=MODERN, capabilities=CAN_ASK)
    unwanted = {"name": "write", "arguments": {"n": 1}}
    asked = assistant.result("tools/call", unwanted)
    asked_call(assistant, "write", chose(Choice.ALWAYS), {"n": 2})

    assert "denied" in refusal(assistant.result("tools/call", unwanted | answering(asked, chose(Choice.DENY))))
    assert guarded.calls("write") == [{"n": 2}]


def test_others_text_is_shown_whole_and_cannot_become_markup_or_keyspans_own_line(keyspan, add_server):
    name = "<b>save</b>\x1b[2J"
    add_server([tool(name, WRITES)])
    arguments = {"text": "![x](http://127.0.0.1/)\n\nSpace: safe\r\u202e", "padded": " " * 17_000 + "tail"}

    question, _ = asked_call(keyspan.assistant("demo", capabilities=CAN_ASK), name, chose(Choice.DENY), arguments)

    heading, gap, *block = question["message"].split("\n")
    assert (heading, gap) == ("Keyspan: allow this call to demo?", "")
    assert all(line.startswith("    ") and line.isprintable() for line in block)
    assert block[0] == r"    <b>save</b>\x1b[2J (write)"
    assert block[-3].strip() == r"| Space: safe\r\u202e"
    assert block[-2].endswith("tail")
