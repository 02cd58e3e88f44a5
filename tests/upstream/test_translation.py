"""A legacy assistant on a server that is modern only."""

import pytest

from tests.support.assistant import MODERN, assert_works, error_of, text_from
from tests.support.server import WRITES, text_result, tool
from tests.support.waiting import PATIENCE, wait_until

PREFIX = "io.modelcontextprotocol/"
ROOTS = {"method": "roots/list"}


@pytest.fixture
def server(servers):
    return servers("modern")


def needs(**requests):
    return {"resultType": "input_required", "inputRequests": requests, "requestState": "opaque é \ud83d"}


def asks_once(server, **requests):
    server.on["work"] = lambda exchange: (
        text_result("done") if "inputResponses" in exchange.params else needs(**requests)
    )


def test_the_handshake_is_built_from_discovery_and_offers_no_tasks(relay, server):
    server.on["server/discover"] = lambda _: {
        "supportedVersions": [MODERN],
        "capabilities": {"tools": {}, "extensions": {f"{PREFIX}tasks": {}, "other": {}}},
        "instructions": "Be kind",
        "_meta": {f"{PREFIX}serverInfo": {"name": "new", "version": "2"}},
    }
    assistant = relay.bridge(server, "2025-03-26")
    assert assistant.handshake() == {
        "protocolVersion": "2025-03-26",
        "capabilities": {"tools": {"listChanged": True}, "extensions": {"other": {}}},
        "serverInfo": {"name": "new", "version": "2"},
        "instructions": "Be kind",
    }
    assert assistant.result("ping") == {}
    assert server.seen("ping") == []


def test_each_request_carries_the_handshake_and_the_log_level(relay, server):
    assistant = relay.assistant(server, capabilities={"sampling": {}, "tasks": {}})
    assistant.result("logging/setLevel", {"level": "warning"})
    assistant.result("tools/call", {"name": "echo", "arguments": {}, "_meta": {"progressToken": 5}})
    assert server.seen("echo")[0].params["_meta"] == {
        "progressToken": 5,
        f"{PREFIX}protocolVersion": MODERN,
        f"{PREFIX}clientInfo": assistant.info,
        f"{PREFIX}clientCapabilities": {"sampling": {}},
        f"{PREFIX}logLevel": "warning",
    }


def test_required_input_is_asked_of_the_assistant_and_sent_with_the_state_under_a_new_id(relay, server):
    visit = {"method": "elicitation/create", "params": {"mode": "url", "url": server.url, "message": "Go"}}
    asks_once(server, where=ROOTS, visit=visit)
    assistant = relay.assistant(server)
    assistant.handlers |= {"roots/list": lambda _: {"roots": []}, "elicitation/create": lambda _: {"action": "accept"}}
    assert text_from(assistant.start_call("work", {"a": 1})) == "done"
    assert assistant.server_requests[1]["params"]["elicitationId"]
    first, second = server.seen("work")
    assert first.id != second.id
    assert second.params == first.params | {
        "inputResponses": {"where": {"roots": []}, "visit": {"action": "accept"}},
        "requestState": needs()["requestState"],
    }


def test_input_that_the_assistant_refuses_fails_the_call(relay, server):
    asks_once(server, where=ROOTS)
    message = error_of(relay.assistant(server).start_call("work"))["message"]
    assert "needs roots/list, which the assistant refused" in message


def test_a_server_that_never_has_enough_input_is_given_up_on(relay, server):
    server.on["work"] = lambda _: needs()
    assert "after 16 rounds" in error_of(relay.assistant(server).start_call("work"))["message"]


def test_cancelling_a_call_withdraws_its_question(relay, server):
    asks_once(server, where=ROOTS)
    assistant = relay.assistant(server)
    assistant.handlers["roots/list"] = lambda _: None
    call = assistant.start_call("work")
    [question] = wait_until(lambda: assistant.server_requests)
    assistant.cancel(call)
    assert assistant.notified("notifications/cancelled")[0]["params"] == {"requestId": question["id"]}
    assert_works(assistant)
    assert len(server.seen("work")) == 1


def test_one_stream_carries_list_changes_and_every_resource_subscription(relay, server):
    server.capabilities["prompts"] = {"listChanged": True}
    assistant = relay.assistant(server)
    for subscribing in [assistant.start("resources/subscribe", {"uri": uri}) for uri in ("note:1", "note:2", "note:3")]:
        assert subscribing.result(PATIENCE)["result"] == {}
    assistant.result("resources/unsubscribe", {"uri": "note:2"})
    stream = server.stream(5)
    wait_until(lambda: [each for each in server.streams if not each.was_hung_up_on] == [stream])
    assert stream.params["notifications"] == {"promptsListChanged": True, "resourceSubscriptions": ["note:1", "note:3"]}
    stream.notify("notifications/resources/updated", {"uri": "note:1"})
    assert assistant.notified("notifications/resources/updated") == assistant.notifications


def test_a_subscription_that_the_server_ends_is_made_again_and_lists_are_said_to_have_changed(relay, server):
    server.capabilities["tools"] = {"listChanged": True}
    assistant = relay.assistant(server)
    stream = server.stream()
    stream.event(stream.result({})).drop()
    server.stream(2)
    assistant.notified("notifications/tools/list_changed")


def test_output_that_is_not_an_object_is_wrapped_with_its_schema(relay, server):
    schema = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "number"}}}
    server.tools = [tool("work", WRITES, outputSchema=schema)]
    server.on["work"] = lambda _: text_result("") | {"structuredContent": [1, 2]}
    legacy, modern = relay.assistant(server), relay.assistant(server, MODERN)
    moved = schema | {"items": {"$ref": "#/properties/result/$defs/n"}}
    wrapped = {"type": "object", "properties": {"result": moved}, "required": ["result"]}
    assert [each.tools()["work"]["outputSchema"] for each in (legacy, modern)] == [wrapped, schema]
    assert [each.call("work")["structuredContent"] for each in (legacy, modern)] == [{"result": [1, 2]}, [1, 2]]
