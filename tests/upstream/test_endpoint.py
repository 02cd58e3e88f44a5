"""Redirects, rate limits, cookies and HTTP errors."""

import asyncio
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from keyspan.limits import Limits
from keyspan.mcp.protocol import UNREACHABLE
from keyspan.net.auth import RequestAuth
from keyspan.net.route import Route
from keyspan.upstream.endpoint import Endpoint
from tests.support.assistant import assert_works, error_of, text_from
from tests.support.server import READS, text_result, tool


def redirect(server, status, location):
    """Move /mcp, and return the list of requests that came there."""
    moved = []

    def before(exchange):
        if exchange.path == "/mcp":
            moved.append(exchange)
            exchange.reply(status, headers={"Location": location})

    server.before = before
    return moved


def test_the_url_is_used_as_typed_and_no_origin_is_sent(relay, server, version):
    assert_works(relay.assistant(f"{server.url}/?team=a%2Fb&x", version))
    assert {exchange.path for exchange in server.exchanges} == {"/mcp/?team=a%2Fb&x"}
    assert not any("Origin" in exchange.headers for exchange in server.exchanges)


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_within_the_origin_is_followed_with_its_body_and_remembered(relay, server, version, status):
    moved = redirect(server, status, "/mcp/")
    assert_works(relay.assistant(server, version))
    assert len(moved) == 1
    assert server.seen("echo")[0].path == "/mcp/"


def test_a_redirect_to_a_maintenance_page_is_not_remembered(relay, server, version):
    def maintenance(exchange):
        if exchange.path == "/back-soon":
            return exchange.reply(200, b"<h1>Back soon</h1>", {"Content-Type": "text/html"})
        return exchange.reply(307, headers={"Location": "/back-soon"})

    assistant = relay.assistant(server, version)
    usual, server.before = server.before, maintenance
    assert "not valid JSON" in error_of(assistant.start_call("work"))["message"]
    server.before = usual
    assert_works(assistant)
    assert server.seen("echo")[0].path == "/mcp"


def test_a_redirect_to_another_origin_is_named_and_not_followed(relay, servers):
    server, other = servers(), servers()
    assistant = relay.assistant(server)
    redirect(server, 307, f"{other.url}?key=hidden")
    message = error_of(assistant.start_call("work"))["message"]
    assert f"redirects to {other.url}," in message
    assert other.exchanges == []


@pytest.mark.parametrize(
    ("status", "target", "words"), [(302, "/b", "does not follow"), (307, "/mcp", "kept redirect")]
)
def test_a_redirect_that_loops_or_drops_the_body_is_an_error(relay, server, status, target, words):
    assistant = relay.assistant(server)
    redirect(server, status, target)
    assert words in error_of(assistant.start_call("work"))["message"]
    assert server.seen("work") == []


@pytest.mark.parametrize(
    "when", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)], ids=["seconds", "date"]
)
def test_a_rate_limited_read_is_sent_again_after_retry_after(relay, server, when):
    def look(exchange):
        return text_result("done") if server.seen("look")[1:] else exchange.reply(429, headers={"Retry-After": when()})

    server.define(tool("look", READS))
    server.on["look"] = look
    assert text_from(relay.assistant(server).start_call("look")) == "done"
    first, second = server.seen("look")
    assert second.time - first.time > 0.9


@pytest.mark.parametrize(("retry_after", "sends"), [("3600", 1), ("soon", 1), (None, 1), ("0", 6)])
def test_a_rate_limit_that_cannot_be_waited_out_is_an_error_and_stops_no_other_call(relay, server, retry_after, sends):
    server.define(tool("look", READS))
    server.on["look"] = lambda exchange: exchange.reply(429, headers=retry_after and {"Retry-After": retry_after})
    assistant = relay.assistant(server)
    assert "limiting requests" in error_of(assistant.start_call("look"))["message"]
    assert_works(assistant)
    assert len(server.seen("look")) == sends


@pytest.mark.parametrize("status", [408, 500, 502, 503, 504])
def test_a_call_that_may_have_run_is_not_sent_again(relay, server, version, status):
    server.on["work"] = lambda exchange: exchange.reply(status, b"<html>", {"Retry-After": "0"})
    error = error_of(relay.assistant(server, version).start_call("work"))
    assert f"({relay.name(server)}): The server answered with HTTP {status}." in error["message"]
    assert "may have run" in error["message"]
    assert len(server.seen("work")) == 1


def test_the_error_in_an_http_error_is_kept_and_given_the_requests_id(relay, server, version):
    error = {"code": -32099, "message": "No", "data": {"why": [1]}}
    server.on["resources/read"] = lambda exchange: exchange.reply(422, {"jsonrpc": "2.0", "id": None, "error": error})
    answer = relay.assistant(server, version).request("resources/read", {"uri": "a:b"}, id="mine")
    assert answer == {"jsonrpc": "2.0", "id": "mine", "error": error}


def test_cookies_go_back_to_their_own_connection_and_are_never_stored(relay, servers, version):
    sticky, other = servers(), servers()
    sticky.on["work"] = lambda exchange: exchange.answer(text_result(""), {"Set-Cookie": "node=sticky/b+c==; Path=/"})
    assistant = relay.assistant(sticky, version)
    assistant.call("work")
    assert_works(assistant)
    assert_works(relay.assistant(other, version))
    assert [server.seen("echo")[0].headers["Cookie"] for server in (sticky, other)] == ["node=sticky/b+c==", None]
    assert not any(b"sticky/b" in path.read_bytes() for path in relay.keyspan.home.rglob("*") if path.is_file())


async def test_after_the_machine_sleeps_a_call_takes_a_new_connection_and_keeps_its_cookies(server, time_machine):
    route = Route()
    credentials = SimpleNamespace(authorize=lambda *_: asyncio.sleep(0, RequestAuth(worked=True)))
    endpoint = Endpoint(server.url, credentials, lambda: asyncio.sleep(0, route), Limits())
    arrived = []
    server.before = lambda each: arrived.append(each) or each.reply(204, headers={"Set-Cookie": "node=a/b=="})
    for nap in (0, 0, 60):
        time_machine.move_to(time.time() + nap)
        (await endpoint.send("POST", {}, b"{}")).close()
    await endpoint.close()
    first, second, third = arrived
    assert first.socket is second.socket is not third.socket
    assert third.headers["Cookie"] == "node=a/b=="


def test_a_server_that_is_down_is_named_with_the_next_step_and_works_once_it_is_back(relay, server, version):
    assistant = relay.assistant(server, version)
    server.stop()
    assistant.request("ping")  # The hub has now seen its connections close.
    assert error_of(assistant.start_call("work")) == {
        "code": UNREACHABLE,
        "message": f"Keyspan ({relay.name(server)}): 127.0.0.1:{server.port} cannot be reached: it refused the "
        "connection. Check the URL, your network and VPN, then try again.",
    }
    server.start()
    assert_works(assistant)


@pytest.mark.parametrize("status", [200, 404])
def test_a_web_page_is_said_not_to_be_an_mcp_server(relay, server, status):
    server.before = lambda exchange: exchange.reply(status, b"<html></html>", {"Content-Type": "text/html"})
    message = error_of(relay.bridge(server).start("tools/list"))["message"]
    assert "does not answer as an MCP server" in message
    assert "Check the URL" in message


def test_only_the_answer_with_the_requests_id_is_taken_from_a_json_reply(relay, server, version):
    other = {"jsonrpc": "2.0", "id": 999, "result": text_result("someone else's")}
    assistant = relay.assistant(server, version)
    server.on["work"] = lambda exchange: exchange.reply(200, [other, exchange.result(text_result("mine"))])
    assert text_from(assistant.start_call("work")) == "mine"
    server.on["work"] = lambda exchange: exchange.reply(200, other)
    assert "without answering" in error_of(assistant.start_call("work"))["message"]
