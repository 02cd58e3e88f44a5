"""Faults of the old HTTP+SSE transport. server-everything shows its features."""

import pytest

from keyspan.ipc.requests import Add
from keyspan.mcp.protocol import INTERRUPTED
from keyspan.model import Secrets
from tests.support.assistant import assert_works, error_of


class OldTransport:
    """Has a scripted server speak HTTP+SSE."""

    def __init__(self, server):
        self.endpoint = "/messages?id=1"
        self.refuse_post = lambda exchange: exchange.reply(405)
        self.work = None
        self._server = server
        server.before = self._serve

    def open(self, exchange):
        self._server.streams.append(exchange)
        exchange.stream().event(self.endpoint.encode(), event="endpoint").hang()

    def _serve(self, exchange):
        if exchange.path == "/mcp":
            return (self.open if exchange.verb == "GET" else self.refuse_post)(exchange)
        self._server.exchanges.append(exchange)
        stream = self._server.streams[-1]
        exchange.reply(202, b"Accepted")
        if exchange.params.get("name") == "work":
            self.work(stream, exchange)
        elif exchange.what == "initialize":
            stream.event(exchange.result({"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}))
        elif exchange.what.startswith("tools/"):
            stream.event(exchange.result(self._server.usual(exchange)))
        return None


@pytest.fixture
def old(server):
    return OldTransport(server)


@pytest.mark.parametrize("status", [400, 404, 405, "a stream"])
def test_an_old_server_is_recognised_however_it_takes_a_post(relay, server, old, status):
    old.refuse_post = old.open if status == "a stream" else lambda exchange: exchange.reply(status)
    assert_works(relay.assistant(server))
    assert {exchange.path for exchange in server.exchanges} == {"/messages?id=1"}


def test_an_endpoint_on_another_origin_gets_nothing(relay, server, servers, old):
    other, arrived = servers(), []
    old.endpoint, other.before = other.url, arrived.append
    assert "another origin" in error_of(relay.bridge(server).start("tools/list"))["message"]
    assert arrived == []


def test_a_stream_that_breaks_fails_its_calls_and_the_next_call_has_a_new_one(relay, server, old):
    old.work = lambda stream, _: stream.drop()
    assistant = relay.assistant(server)
    assert error_of(assistant.start_call("work"))["code"] == INTERRUPTED
    assert_works(assistant)
    assert (len(server.seen("work")), len(server.seen("initialize"))) == (1, 2)


def test_a_malformed_answer_fails_only_its_own_call(relay, server, old):
    old.work = lambda stream, call: stream.event(b'{"jsonrpc":"2.0","id":%d,"result":{oops}}' % call.id)
    assistant = relay.assistant(server)
    assert "not valid JSON" in error_of(assistant.start_call("work"))["message"]
    assert_works(assistant)
    assert len(server.seen("initialize")) == 1


def test_a_key_that_an_answer_quotes_is_hidden(relay, server, old):
    def quote(stream, call):
        error = {"code": -32000, "message": f"Refused {call.headers['X-Key']} today"}
        stream.event({"jsonrpc": "2.0", "id": call.id, "error": error})

    old.work = quote
    with relay.keyspan.control() as control:
        control.ask(Add(relay.name(server), secrets=Secrets(headers={"X-Key": "a-long-enough-secret"})))
    assert error_of(relay.assistant(server).start_call("work"))["message"] == "Refused … today"
