"""`keyspan-bridge --all`: two tools that search and call every connection."""

import asyncio
import json
import subprocess
import threading

import pytest
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import Context
from mcp.types import ElicitResult

from keyspan.demo.notes import READ_ONLY
from keyspan.ipc.requests import Remove, Revoke, SetRules
from keyspan.model import Choice, Rule
from keyspan.system.programs import executable
from tests.support.assistant import LEGACY, MODERN, refusal, text_of, wrapped
from tests.support.programs import NODE_FOLDER, node
from tests.support.server import READS, Exchange, requiring, text_result, tool
from tests.support.waiting import PATIENCE, wait_until


def test_an_assistant_reaches_servers_of_either_era(keyspan, add_server, version):
    result = text_result("ran", structuredContent={"n": 1}, unknown=[1])
    for name, era in (("old", "legacy"), ("new", "modern")):
        add_server(name=name, eras=[era]).on["read"] = result
    assistant = keyspan.assistant("--all", version=version)

    for name in ("old", "new"):
        answer = assistant.call(*wrapped("read", integration=name))
        assert answer.items() >= result.items()
        assert version == LEGACY or answer["resultType"] == "complete"


def test_the_user_is_asked_about_the_tool_inside(keyspan, guarded, approver, version):
    call = keyspan.assistant("--all", version=version, name="Cursor").start_call(*wrapped("destroy", {"id": 7}))

    prompt = approver.answer(Choice.ONCE)

    assert (prompt.assistant, prompt.connection, prompt.tool.name) == ("Cursor", "demo", "destroy")
    assert [argument.path for argument in prompt.arguments] == ["id"]
    assert "isError" not in call.result(PATIENCE)["result"]
    assert [(row["tool"], row["decision"]) for row in keyspan.json("log")] == [("destroy", "allowed once")]


def test_an_approval_on_one_connection_does_not_cover_its_twin(keyspan, add_server, approver):
    add_server(), add_server(name="twin")
    assistant = keyspan.assistant("--all")
    approver.decide(assistant.start_call(*wrapped("write")), Choice.SESSION)

    assert "denied" in approver.decide(assistant.start_call(*wrapped("write", integration="twin")), Choice.DENY)


def test_arguments_may_be_a_string_of_json_and_anything_doubtful_is_refused(keyspan, guarded):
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

    assert guarded.calls("read") == [{}, {}, {}, {"n": 1}]


def test_progress_comes_back_and_a_cancellation_reaches_the_tool(keyspan, provider, version):
    cancelled = threading.Event()

    @provider.mcp.tool(annotations=READ_ONLY)
    async def slow(context: Context) -> None:
        await context.report_progress(1, 2)
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    keyspan.connect(provider)
    assistant = keyspan.assistant("--all", version=version)
    name, arguments = wrapped("slow")
    call = assistant.start("tools/call", {"name": name, "arguments": arguments, "_meta": {"progressToken": "p"}})

    assert assistant.notified("notifications/progress")[0]["params"]["progressToken"] == "p"
    assistant.cancel(call)

    assert cancelled.wait(PATIENCE)
    assert text_of(assistant.call(*wrapped("echo", {"text": "hi"}))) == "hi"
    assert not call.done()


def test_a_modern_server_can_ask_a_modern_assistant_for_input(keyspan, guarded, approver):
    needed = {"resultType": "input_required", "requestState": "step-1", "inputRequests": {}}
    guarded.on["write"] = lambda call: (
        text_result(call.params["inputResponses"]) if "requestState" in call.params else needed
    )
    assistant = keyspan.assistant("--all", version=MODERN)
    name, arguments = wrapped("write")
    first = assistant.start_call(name, arguments)
    approver.answer(Choice.ONCE)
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


@pytest.mark.process
def test_it_carries_on_when_the_hub_dies(keyspan, guarded):
    assistant = keyspan.assistant("--all", name="Cursor")
    assistant.call(*wrapped("read"))

    keyspan.kill_hub()

    wait_until(lambda: "result" in assistant.start_call(*wrapped("read")).result(PATIENCE))
    assert keyspan.json("log")[-1]["assistant"] == "Cursor"


def found(assistant, **search):
    return json.loads(text_of(assistant.call("list_integration_tools", search)))


def names(result):
    return [f"{each['integration']}/{each['name']}" for each in result["tools"]]


def test_three_tools_stand_for_every_connection(keyspan, add_server):
    add_server([tool("list_issues", READS, "List the issues.", requiring("team"))], "tracker")
    add_server([tool("list_pages", READS), tool("list_hidden_issues", READS)], "wiki")
    keyspan.ask(SetRules("wiki", {"*hidden*": Rule.DENY}))
    assistant = keyspan.bridge("--all")

    assert "tracker, wiki" in assistant.handshake()["instructions"]
    assert list(assistant.tools()) == ["list_integration_tools", "read_integration_tool", "call_integration_tool"]
    wait_until(lambda: names(found(assistant)) == ["tracker/list_issues", "wiki/list_pages"], "both first lists")
    assert found(assistant, query="issues")["tools"] == [
        {"integration": "tracker", **tool("list_issues", READS, "List the issues.", requiring("team"))}
    ]
    assert names(found(assistant, integration="wiki")) == ["wiki/list_pages"]
    assert "No tool matches" in found(assistant, query="zebra")["note"]
    assert "Did you mean 'wiki'?" in refusal(assistant.call("list_integration_tools", {"integration": "wikis"}))


def test_a_result_suits_a_models_context_however_many_tools_there_are(keyspan, add_server):
    add_server([tool(f"report_{number}", READS, "words " * 1000) for number in range(600)])
    assistant = keyspan.assistant("--all")

    for search in ({"integration": "demo"}, {"query": "report"}):
        assert len(text_of(assistant.call("list_integration_tools", search))) < 40_000
    result = found(assistant)
    assert result["more"]["demo"][0] == f"report_{len(result['tools'])}"
    assert result["note"].startswith(f"{600 - len(result['tools'])} more")
    assert names(found(assistant, query="report_599"))[0] == "demo/report_599"


def test_connections_come_and_go_while_the_assistant_runs(keyspan, add_server):
    assistant = keyspan.assistant("--all")
    assert found(assistant) == {"tools": [], "integrations": []}

    add_server([tool("first", READS)])
    wait_until(lambda: names(found(assistant)) == ["demo/first"])
    keyspan.ask(Remove("demo"))
    assert "no integration" in refusal(assistant.call(*wrapped("first")))
    add_server([tool("second", READS)])

    wait_until(lambda: names(found(assistant)) == ["demo/second"])
    assert text_of(assistant.call(*wrapped("second"))) == "ran"


def test_dead_servers_hold_up_neither_a_search_nor_anothers_call(keyspan, add_server):
    _, silent, stopped = (add_server([tool("read", READS)], name) for name in ("demo", "silent", "stopped"))
    silent.before = Exchange.hang
    stopped.stop()
    assistant = keyspan.assistant("--all")
    stuck = assistant.start_call(*wrapped("read", integration="silent"))

    assert text_of(assistant.call(*wrapped("read"))) == "ran"
    result = found(assistant, query="read")

    assert names(result) == ["demo/read"]
    assert [each["name"] for each in result["integrations"] if "problem" in each] == ["silent", "stopped"]
    assert not stuck.done()


def test_a_dead_servers_last_list_stands_in(keyspan, guarded):
    found(keyspan.assistant("--all"), integration="demo")
    guarded.stop()

    assistant = keyspan.assistant("--all", capabilities={"roots": {}})

    assert names(found(assistant, query="destroy")) == ["demo/destroy"]
    assert "Keyspan (demo)" in str(assistant.start_call(*wrapped("read")).result(30)["error"])


def test_a_search_opens_no_sign_in_and_shows_nothing_of_a_revoked_connection(keyspan, provider):
    keyspan.run("add", provider.url, "--name", "unused")
    keyspan.connect(provider)
    keyspan.ask(Revoke("demo"))
    visits = len(provider.seen("/authorize"))

    result = found(keyspan.assistant("--all"))

    assert (result["tools"], [each["state"] for each in result["integrations"]]) == ([], ["not signed in", "revoked"])
    assert len(provider.seen("/authorize")) == visits > 0


CALLS = [
    ("list_integration_tools", {"query": "create a note"}),
    wrapped("echo", {"text": "héllo"}),
    wrapped("add_note", {"title": "Plan"}),
]


@pytest.fixture
def check(keyspan, provider):
    """Checks that an official client searched, read, and approved a write in its own prompt."""
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")

    def check(texts, *, modern):
        best = json.loads(texts[0])["tools"][0]
        assert (best["name"], best["inputSchema"]["required"]) == ("add_note", ["title"])
        assert texts[1:] == ["héllo", "Added 'Plan' to team."]
        assert keyspan.json("log")[-1]["decision"] == "allowed once"
        assert ("Mcp-Method" in provider.seen("tools/call")[-1].headers) == modern

    return check


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_python_client_searches_reads_and_approves(keyspan, check, mode):
    async def approve(context, params):
        return ElicitResult(action="accept", content={"choice": Choice.ONCE})

    bridge = StdioServerParameters(command=executable("keyspan-bridge"), args=["--all"], env=keyspan.bare_environment())
    async with Client(bridge, mode=mode, elicitation_callback=approve) as client:
        await client.list_tools()
        texts = [(await client.call_tool(*call)).content[0].text for call in CALLS]

    check(texts, modern=mode == "auto")


@pytest.mark.parametrize("kind", ["v1", "v2", "v2-auto"])
@pytest.mark.slow
def test_the_typescript_clients_search_read_and_approve(check, kind):
    command = node("aggregate-tour.mjs", NODE_FOLDER, kind, executable("keyspan-bridge"), json.dumps(CALLS))

    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout

    check(json.loads(printed), modern=kind == "v2-auto")
