"""A legacy server's session: its headers, its loss, and the requests that the server makes in it."""

import pytest

from keyspan.ipc.requests import CallTool
from tests.support.assistant import LEGACY, assert_works, error_of, text_from
from tests.support.server import text_result
from tests.support.waiting import PATIENCE, wait_until

LOSSES = {
    "404": lambda exchange: exchange.reply(404),
    "404 with an error": lambda exchange: exchange.refuse(404, -32001, "Session not found"),
    "400 with -32000": lambda exchange: exchange.refuse(400, -32000, "Bad Request: Server not initialized"),
    "400 in plain text": lambda exchange: exchange.reply(400, b"Invalid or missing session ID"),
}


def question(id, method="roots/list"):
    return {"jsonrpc": "2.0", "id": id, "method": method}


def forget_at(method, server):
    """Have the server forget its sessions whenever `method` comes. Return the list of those requests."""
    tries = []

    def forget(exchange):
        if exchange.what == method:
            tries.append(exchange)
            server.sessions.clear()

    server.before = forget
    return tries


def test_each_assistant_has_a_session_of_its_own_which_ends_with_it(relay, server):
    first, second = relay.assistant(server, name="first"), relay.assistant(server, name="second")
    assert_works(first)
    assert_works(second)
    assert [request.params["clientInfo"]["name"] for request in server.seen("initialize")] == ["first", "second"]
    calls = server.seen("echo")
    assert [(call.session, call.headers["MCP-Protocol-Version"]) for call in calls] == [
        ("session-1", LEGACY),
        ("session-2", LEGACY),
    ]
    first.close()
    assert server.wait_for("DELETE").session == "session-1"
    assert_works(second)


def test_initialized_lands_once_and_before_the_next_request(relay, server):
    relay.assistant(server)
    posted = [exchange.what for exchange in server.exchanges if exchange.verb == "POST"]
    assert posted == ["initialize", "notifications/initialized", "tools/list"]


@pytest.mark.parametrize("loss", LOSSES)
def test_ten_calls_that_meet_a_lost_session_share_one_handshake(relay, server, loss):
    assistant = relay.assistant(server)
    server.lose = LOSSES[loss]
    server.sessions.clear()
    calls = [assistant.start_call("echo", {"text": str(number)}) for number in range(10)]
    assert [text_from(call) for call in calls] == list("0123456789")
    assert (len(server.seen("initialize")), len(server.seen("echo"))) == (2, 10)


@pytest.mark.parametrize(("status", "code"), [(400, -32602), (404, -32602), (404, -32601), (404, -32002)])
def test_an_error_about_the_call_is_not_taken_for_a_lost_session(relay, server, status, code):
    message = "session_name is required" if code == -32602 else "Not found"
    server.on["work"] = lambda exchange: exchange.refuse(status, code, message)
    assert error_of(relay.assistant(server).start_call("work")) == {"code": code, "message": message}
    assert (len(server.seen("initialize")), len(server.seen("work"))) == (1, 1)


@pytest.mark.parametrize(("tool", "sends"), [("echo", 3), ("work", 2)])
def test_a_server_that_forgets_every_session_gets_a_bounded_number_of_tries(relay, server, tool, sends):
    assistant = relay.assistant(server)
    tries = forget_at("tools/call", server)
    assert "keeps forgetting its session" in error_of(assistant.start_call(tool))["message"]
    assert len(tries) == sends


def test_checking_lists_after_a_new_handshake_does_not_feed_on_itself(relay, server):
    assistant = relay.assistant(server)
    tries = forget_at("tools/list", server)
    server.sessions.clear()
    assistant.start_call("echo").result(PATIENCE)
    wait_until(lambda: len(tries) >= 10)  # Up to three probes, and two listings of three tries, come without a pause.
    assert tries[9].time - tries[0].time >= 0.9


def test_an_idle_assistant_gets_its_log_level_and_subscriptions_back_after_a_restart(relay, server):
    assistant = relay.assistant(server)
    assistant.result("logging/setLevel", {"level": "error"})
    for method, uri in [("subscribe", "note:kept"), ("subscribe", "note:dropped"), ("unsubscribe", "note:dropped")]:
        assistant.result(f"resources/{method}", {"uri": uri})
    server.stream()
    server.stop()
    server.start()
    assert server.wait_for("resources/subscribe", 3).params == {"uri": "note:kept"}
    assert server.wait_for("logging/setLevel", 2).params == {"level": "error"}
    server.stream(2).notify("notifications/resources/updated", {"uri": "note:kept"})
    assistant.notified("notifications/resources/updated")
    assert len(server.seen("resources/subscribe")) == 3


def test_a_request_on_the_get_stream_is_answered_in_its_session(relay, server):
    assistant = relay.assistant(server)
    assistant.handlers["roots/list"] = lambda _: {"roots": []}
    server.stream().event(question("r"))
    answer = server.wait_for("answer")
    assert (answer.session, answer.message) == ("session-1", {"jsonrpc": "2.0", "id": "r", "result": {"roots": []}})


def test_an_answer_for_a_lost_session_does_not_reach_the_next(relay, server):
    assistant = relay.assistant(server)
    assistant.handlers["roots/list"] = lambda _: None
    server.stream().event(question(0))
    wait_until(lambda: assistant.server_requests)
    server.sessions.clear()
    assert_works(assistant)
    assistant.send({"jsonrpc": "2.0", "id": 0, "result": {"roots": []}})
    assistant.notify("notifications/roots/list_changed")
    server.wait_for("notifications/roots/list_changed")
    assert server.seen("answer") == []


def test_a_call_that_outlives_its_session_still_gets_the_assistants_answer(relay, server):
    def work(exchange):
        exchange.stream().event(question(0))
        exchange.event(exchange.result(text_result(server.wait_for("answer").session))).end()

    server.on["work"] = work
    assistant = relay.assistant(server)
    assistant.handlers["roots/list"] = lambda _: None
    call = assistant.start_call("work")
    wait_until(lambda: assistant.server_requests)
    assistant.handshake()
    assert_works(assistant)
    assistant.send({"jsonrpc": "2.0", "id": 0, "result": {"roots": []}})
    assert text_from(call) == "session-1"
    assert server.wait_for("DELETE").session == "session-1"


def test_an_answer_whose_connection_breaks_is_sent_again(relay, server):
    server.on["answer"] = lambda exchange: exchange.drop() if len(server.seen("answer")) == 1 else exchange.reply(202)
    relay.assistant(server)
    server.stream().event(question(7, "ping"))
    assert server.wait_for("answer", 2).id == 7


def test_a_servers_ping_is_answered_when_the_caller_is_the_command_line(relay, server):
    def work(exchange):
        exchange.stream().event(question(0, "ping"))
        exchange.event(exchange.result(text_result(str(server.wait_for("answer").message["result"])))).end()

    server.on["work"] = work
    assert relay.keyspan.ask(CallTool(relay.name(server), "work")).text == "{}"


@pytest.mark.parametrize("status", [404, 405])
def test_a_server_may_have_no_get_stream(relay, server, status):
    server.on["GET"] = lambda exchange: exchange.reply(status)
    assistant = relay.assistant(server)
    server.wait_for("GET")
    assert_works(assistant)
    assert (len(server.seen("GET")), len(server.seen("initialize"))) == (1, 1)


def test_a_tool_that_fails_with_a_lost_sessions_error_runs_once(relay, server):
    server.on["work"] = lambda exchange: exchange.refuse(400, -32000, "The payment session was declined")
    error = error_of(relay.assistant(server).start_call("work"))
    assert len(server.seen("work")) == 1
    assert error == {"code": -32000, "message": "The payment session was declined"}


@pytest.mark.slow
def test_an_idle_session_keeps_reconnecting_through_a_503_and_shows_offline_meanwhile(relay, server):
    assistant = relay.assistant(server)
    server.stream()
    server.on["initialize"] = lambda exchange: exchange.reply(503)
    server.stop()
    server.start()
    server.wait_for("initialize", 2)
    wait_until(lambda: "503" in relay.keyspan.connection(relay.name(server)).detail, "the outage to show")
    assert relay.keyspan.connection(relay.name(server)).state == "offline"

    del server.on["initialize"]

    server.stream(2).notify("notifications/message")
    assistant.notified("notifications/message")
    assert relay.keyspan.connection(relay.name(server)).state == "connected"
