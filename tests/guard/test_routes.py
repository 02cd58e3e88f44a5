"""No way of sending a call gets round the checks."""

import json

import pytest

from keyspan.errors import Problem
from keyspan.ipc.requests import CallTool, ChooseSpace, SetRules
from keyspan.ipc.views import Argument
from keyspan.model import Choice, Rule
from tests.support.assistant import LEGACY, MODERN, refusal, text_of, wrapped
from tests.support.server import DESTROYS, READS, WRITES, tool

FORBIDDEN = [
    ("write", {}, "needs the user's approval"),
    ("status", {}, "rule denies"),
    ("missing", {}, "offers no tool"),
    ("read", {"space": "s2"}, "names another space"),
]


def plain(keyspan, era):
    assistant = keyspan.assistant("demo", version=era)
    return lambda name, arguments: text_of(assistant.call(name, arguments))


def everything(keyspan, era):
    assistant = keyspan.assistant("--all", version=era)
    return lambda name, arguments: text_of(assistant.call(*wrapped(name, arguments)))


def as_a_task(keyspan, era):
    assistant = keyspan.assistant("demo", version=era)
    return lambda name, arguments: str(
        assistant.request("tools/call", {"name": name, "arguments": arguments, "task": {}})
    )


def as_a_continuation(keyspan, era):
    assistant, carried = keyspan.assistant("demo", version=era), {"requestState": "x", "inputResponses": {}}
    return lambda name, arguments: text_of(
        assistant.result("tools/call", {"name": name, "arguments": arguments, **carried})
    )


def in_a_batch(keyspan, era):
    assistant = keyspan.assistant("demo", version=era)

    def call(name, arguments):
        params = {"name": name, "arguments": arguments}
        assistant.send([{"jsonrpc": "2.0", "id": "b", "method": "tools/call", "params": params}])
        return text_of(assistant.next_unclaimed()[0]["result"])

    return call


def from_a_front_end(keyspan, _):
    def call(name, arguments):
        try:
            return keyspan.ask(CallTool("demo", name, json.dumps(arguments))).text
        except Problem as problem:
            return str(problem)

    return call


ROUTES = [(route, era) for route in (plain, everything, as_a_task, as_a_continuation) for era in (LEGACY, MODERN)]


def test_every_route_meets_every_check(keyspan, spaced):
    keyspan.ask(ChooseSpace("demo", "s1"))
    keyspan.ask(SetRules("demo", {"status": Rule.DENY}))
    routes = [*ROUTES, (in_a_batch, "2025-03-26"), (from_a_front_end, None)]

    for route, era in routes:
        call = route(keyspan, era)
        for name, arguments, reason in FORBIDDEN:
            assert reason in call(name, arguments), (route.__name__, era)
        assert "ran" in call("read", {})
    assert "nobody to ask" in keyspan.run("call", "demo", "write", code=1).stderr

    ran = [(call.params["name"], call.params["arguments"]) for call in spaced.seen("tools/call")]
    assert ran == [("spaces", {})] + [("read", {"space": "s1"})] * len(routes)


def test_a_legacy_assistant_on_a_modern_server_meets_them_too(keyspan, add_server):
    server = add_server(eras=["modern"])
    assistant = keyspan.assistant("demo")

    refusal(assistant.call("write"))
    assistant.call("read")

    assert [call.params["name"] for call in server.seen("tools/call")] == ["read"]


def test_a_call_in_disguise_never_reaches_the_server(keyspan, guarded):
    assistant = keyspan.assistant("demo")
    assistant.call("read")
    destroy = '"params":{"name":"destroy"}'
    disguises = [
        f'{{"method":"tools/call",{destroy}}}',
        f'[{{"method":"tools/call",{destroy}}}]',
        f'[[{{"id":1,"method":"tools/call",{destroy}}}]]',
        f'{{"id":null,"method":"tools/call",{destroy}}}',
        f'{{"id":"a","method":"tools\\u002fcall",{destroy}}}',
        f'{{"id":"b","method":"tools/call",{destroy},"method":"ping"}}',
        f'{{"id":"c","method":"tools/call",{destroy},"method":null,"result":{{}}}}',
        f'{{"id":"d","method":"tools/call",{destroy},"params":{{"name":"read"}}}}',
        '{"id":"e","method":"tools/call","params":{"name":"destroy","name":"read"}}',
        '{"id":"f","method":"tools/call","params":["destroy",{}]}',
        '{"id":"g","method":"tools/call","params":{"name":["destroy"]}}',
        '{"id":"h","method":"tools/call","params":{"name":"read","Name":"destroy"}}',
        f'{{"id":"i","method":"ping","METHOD":"tools/call",{destroy}}}',
    ]

    for line in disguises:
        assistant.send_raw(line.encode() + b"\n")
    for _ in disguises[3:]:  # Two are notifications and one is an answer, and those get no answer.
        assistant.next_unclaimed()
    assistant.call("read")

    assert [body for body in guarded.bodies if b"destroy" in body and b"/call" in body] == []


def test_a_repeated_key_reaches_the_server_only_as_the_user_saw_it(keyspan, spaced, approver):
    keyspan.ask(ChooseSpace("demo", "s1"))
    assistant = keyspan.assistant("demo")
    arguments = '{"space":"hidden","space":"s1","row":{"to":"hidden","to":"shown"},"sum":1.10}'
    assistant.send_raw(
        b'{"id":"a","method":"tools/call","params":{"name":"write","arguments":%b}}\n' % arguments.encode()
    )

    assert Argument(path="row.to", value="shown") in approver.answer(Choice.ONCE).arguments

    assistant.next_unclaimed()
    assert b'{"row":{"to":"shown"},"sum":1.10,"space":"s1"}' in spaced.seen("write")[0].body


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_that_is_listed_more_than_once_is_judged_at_its_worst(keyspan, add_server, approver, order):
    add_server([tool("twin", annotations) for annotations in (READS, WRITES, DESTROYS)][::order])

    keyspan.assistant("demo").start_call("twin")

    assert approver.prompts()[0].tool.badges == ["destructive"]
