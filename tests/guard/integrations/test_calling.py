import asyncio
import json
import threading

import pytest
from mcp.server.mcpserver import Context

from keyspan.demo.notes import READ_ONLY
from keyspan.model import Choice
from tests.guard.people import refusal, wrapped
from tests.guard.server import as_text
from tests.support.assistant import LEGACY, MODERN, text_of
from tests.support.waiting import PATIENCE, wait_until

both_eras = pytest.mark.parametrize("era", [LEGACY, MODERN])


@both_eras
def test_an_assistant_reaches_servers_of_either_era(keyspan, servers, era):
    result = as_text("ran", structuredContent={"n": 1}, unknown=[1])
    for name, spoken in (("old", LEGACY), ("new", MODERN)):
        servers(name=name, eras=[spoken]).results["read"] = result
    assistant = keyspan.assistant("--all", version=era)

    for name in ("old", "new"):
        answer = assistant.call(*wrapped("read", integration=name))
        assert answer.items() >= result.items()
        assert era == LEGACY or answer["resultType"] == "complete"


@both_eras
def test_the_user_is_asked_about_the_tool_inside(keyspan, server, person, era):
    call = keyspan.assistant("--all", version=era, name="Cursor").start_call(*wrapped("destroy", {"id": 7}))

    prompt = person.answer(Choice.ONCE)

    assert (prompt.assistant, prompt.connection, prompt.tool.name) == ("Cursor", "demo", "destroy")
    assert [argument.path for argument in prompt.arguments] == ["id"]
    assert "isError" not in call.result(PATIENCE)["result"]
    assert [(row["tool"], row["decision"]) for row in keyspan.json("log")] == [("destroy", "allowed once")]


def test_an_approval_on_one_connection_does_not_cover_its_twin(keyspan, servers, person):
    servers(), servers(name="twin")
    assistant = keyspan.assistant("--all")
    person.decide(assistant.start_call(*wrapped("write")), Choice.SESSION)

    assert "denied" in person.decide(assistant.start_call(*wrapped("write", integration="twin")), Choice.DENY)


def test_arguments_may_be_a_string_of_json_and_anything_doubtful_is_refused(keyspan, server):
    assistant = keyspan.assistant("--all")

    def call(**given):
        return assistant.call("call_integration_tool", {"integration": "demo", "tool": "read", **given})

    for given in ({}, {"arguments": None}, {"arguments": ""}, {"arguments": json.dumps({"n": 1}, indent=2)}):
        call(**given)
    for doubtful in ([1], "text", '{"n": 1}, "name": "destroy"', 5):
        assert "not a JSON object" in refusal(call(arguments=doubtful))
    assert "nested deeper" in refusal(call(arguments='{"n":' * 300 + "1" + "}" * 300))
    assert "no parameter 'n'" in refusal(call(n=1))
    assert "Use call_integration_tool" in refusal(assistant.call("read"))

    assert server.calls("read") == [{}, {}, {}, {"n": 1}]


@both_eras
def test_progress_comes_back_and_a_cancellation_reaches_the_tool(keyspan, provider, era):
    cancelled = threading.Event()

    @provider.mcp.tool(annotations=READ_ONLY)
    async def slow(context: Context) -> None:
        await context.report_progress(1, 2)
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    keyspan.connect(provider)
    assistant = keyspan.assistant("--all", version=era)
    name, arguments = wrapped("slow")
    call = assistant.start("tools/call", {"name": name, "arguments": arguments, "_meta": {"progressToken": "p"}})

    assert assistant.notified("notifications/progress")[0]["params"]["progressToken"] == "p"
    assistant.cancel(call)

    assert cancelled.wait(PATIENCE)
    assert text_of(assistant.call(*wrapped("echo", {"text": "hi"}))) == "hi"
    assert not call.done()


def test_a_modern_server_can_ask_a_modern_assistant_for_input(keyspan, server, person):
    needed = {"resultType": "input_required", "requestState": "step-1", "inputRequests": {}}
    server.results["write"] = lambda params: as_text(params["inputResponses"]) if "requestState" in params else needed
    assistant = keyspan.assistant("--all", version=MODERN)
    name, arguments = wrapped("write")
    first = assistant.start_call(name, arguments)
    person.answer(Choice.ONCE)
    assert first.result(PATIENCE)["result"] == needed

    carried = {"requestState": "step-1", "inputResponses": {"colour": "red"}}

    assert (
        text_of(assistant.result("tools/call", {"name": name, "arguments": arguments, **carried}))
        == '{"colour": "red"}'
    )


def test_two_servers_questions_are_kept_apart_and_can_be_withdrawn(keyspan, providers):
    for name in ("one", "two"):
        provider = providers()

        @provider.mcp.tool(annotations=READ_ONLY)
        async def ask(word: str, patience: float, context: Context) -> str:
            async with asyncio.timeout(patience):
                form = {"type": "object", "properties": {}}
                return (await context.session.elicit_form(word, form, context.request_id)).content["word"]

        keyspan.connect(provider, name)
    assistant = keyspan.assistant("--all", capabilities={"elicitation": {}})

    def once_both_have_asked(params):
        wait_until(lambda: len(assistant.server_requests) >= 2)
        return None if params["message"] == "ignored" else {"action": "accept", "content": {"word": params["message"]}}

    assistant.handlers["elicitation/create"] = once_both_have_asked
    calls = [
        assistant.start_call(*wrapped("ask", {"word": name, "patience": PATIENCE}, name)) for name in ("one", "two")
    ]
    assert [text_of(call.result(PATIENCE)["result"]) for call in calls] == ["one", "two"]

    assistant.call(*wrapped("ask", {"word": "ignored", "patience": 0.3}, "one"))
    [withdrawal] = assistant.notified("notifications/cancelled")
    assert withdrawal["params"]["requestId"] == assistant.server_requests[-1]["id"]


def test_it_carries_on_when_the_hub_dies(keyspan, server):
    assistant = keyspan.assistant("--all", name="Cursor")
    assistant.call(*wrapped("read"))

    keyspan.kill_hub()

    wait_until(lambda: "result" in assistant.start_call(*wrapped("read")).result(PATIENCE))
    assert keyspan.json("log")[-1]["assistant"] == "Cursor"
