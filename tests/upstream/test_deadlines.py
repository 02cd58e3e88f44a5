"""Servers that go silent. The hub's deadlines are shortened."""

import time

import pytest

from keyspan.mcp.protocol import INTERRUPTED
from tests.support.assistant import assert_works, error_of, text_from
from tests.support.server import JSON, Exchange, encoded, text_result

pytestmark = pytest.mark.slow
DEADLINE = 2


@pytest.fixture(scope="module", autouse=True)
def short_limits(installation):
    installation.restart_hub(reply=DEADLINE, stall=0.5)


def test_every_request_to_a_silent_server_has_a_deadline_and_other_connections_carry_on(relay, servers, version):
    silent, healthy = servers(), servers()
    assistant, neighbour = relay.assistant(silent, version), relay.assistant(healthy, version)
    silent.before = Exchange.hang
    methods = ["completion/complete", "resources/read", "prompts/get", "future/method"]
    requests = [assistant.start(method, {"name": "a", "uri": "a:b"}) for method in methods]
    assert_works(neighbour)
    assert not any(request.done() for request in requests)
    for request in requests:
        assert f"did not answer within {DEADLINE} seconds. Check your network" in error_of(request)["message"]


def test_a_server_that_was_never_heard_from_fails_the_first_list_and_call(relay, server):
    server.before = Exchange.hang
    assistant = relay.bridge(server)
    assert assistant.handshake()["serverInfo"]["name"] == relay.name(server)
    for request in [assistant.start("tools/list"), assistant.start_call("echo")]:
        assert "did not answer" in error_of(request)["message"]


def test_work_on_a_live_server_has_no_deadline(relay, server, version):
    server.on["work"] = server.on["resources/read"] = lambda _: time.sleep(DEADLINE * 1.3) or text_result("slow")
    assistant = relay.assistant(server, version)
    requests = [assistant.start_call("work"), assistant.start("resources/read", {"uri": "a:b"})]
    assert [text_from(request) for request in requests] == ["slow", "slow"]


def test_a_ping_is_answered_while_the_server_is_silent(relay, server):
    assistant = relay.assistant(server)
    assert (assistant.result("ping"), len(server.seen("ping"))) == ({}, 1)
    server.before = Exchange.hang
    assert assistant.result("ping") == {}


def test_a_reply_that_stalls_inside_a_message_is_an_error(relay, server):
    server.on["work"] = lambda exchange: exchange.stream(JSON).write(b'{"jsonrpc"').hang()
    error = error_of(relay.assistant(server).start_call("work"))
    assert (error["code"], len(server.seen("work"))) == (INTERRUPTED, 1)
    assert "stalled" in error["message"]


def test_a_stream_that_stalls_inside_an_event_is_resumed(relay, server):
    assistant = relay.assistant(server)
    server.stream()
    server.on["work"] = lambda exchange: exchange.stream().event(b"", id="a", retry=10).write(b"data: {").hang()
    server.on["GET"] = lambda exchange: (
        exchange.stream().event(server.seen("work")[0].result(text_result("resumed"))).end()
    )
    assert text_from(assistant.start_call("work")) == "resumed"


def test_blanks_and_comments_that_keep_a_connection_open_are_no_stall(relay, server):
    def work(exchange):
        is_json = exchange.params["arguments"]["json"]
        exchange.stream(JSON).write(b" \n") if is_json else exchange.stream().write(b": alive\n\n")
        time.sleep(0.8)
        (exchange.write if is_json else exchange.event)(encoded(exchange.result(text_result("late")))).end()

    server.on["work"] = work
    assistant = relay.assistant(server)
    calls = [assistant.start_call("work", {"json": is_json}) for is_json in (True, False)]
    assert [text_from(call) for call in calls] == ["late", "late"]
