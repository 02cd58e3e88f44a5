"""Streams that end, break or stall, and calls that are cancelled."""

import socket
import threading

import pytest

from keyspan.ipc.requests import Remove, Role, SetRules
from keyspan.ipc.views import Snapshot
from keyspan.mcp.protocol import INTERRUPTED
from keyspan.model import Rule
from tests.support.assistant import LEGACY, MODERN, assert_works, error_of, text_from
from tests.support.server import JSON, Exchange, text_result
from tests.support.waiting import wait_until

PROGRESS = "notifications/progress"
BREAKS = {
    "before the headers": Exchange.drop,
    "a clean end": lambda exchange: exchange.stream().end(),
    "between events": lambda exchange: exchange.stream().notify(PROGRESS).drop(),
    "inside an event": lambda exchange: exchange.stream().write(b'data: {"jsonrpc"').drop(),
    "inside a body": lambda exchange: exchange.stream(JSON).write(b'{"jsonrpc"').drop(),
}


def on_resume(server, resume):
    server.on["GET"] = lambda exchange: (resume if "Last-Event-ID" in exchange.headers else server.usual)(exchange)


def in_one_packet(exchange):
    """So that the hub learns of the bytes and of their end at once."""
    exchange.socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, "TCP_CORK", socket.TCP_NODELAY), 1)
    return exchange


@pytest.mark.parametrize("where", BREAKS)
def test_a_reply_that_cannot_be_resumed_is_an_error_and_the_tool_runs_once(relay, server, version, where):
    server.on["work"] = BREAKS[where]
    assistant = relay.assistant(server, version)
    error = error_of(assistant.start_call("work"))
    assert error["code"] == INTERRUPTED
    assert "may have run" in error["message"]
    assert_works(assistant)
    assert len(server.seen("work")) == 1


def test_an_answer_counts_though_the_connection_breaks_right_behind_it(relay, server):
    server.on["work"] = lambda exchange: (
        in_one_packet(exchange).stream().event(exchange.result(text_result("made it"))).drop()
    )
    assistant = relay.assistant(server)
    assert {text_from(assistant.start_call("work")) for _ in range(20)} == {"made it"}


@pytest.mark.parametrize("stop", [Exchange.end, Exchange.drop])
def test_a_broken_stream_is_resumed_from_its_last_event_after_the_pause_it_asked_for(relay, server, stop):
    def resume(exchange):
        if exchange.headers["Last-Event-ID"] == "a":
            stop(exchange.stream().notify(PROGRESS, {"progress": 1}, id="b"))
        else:
            exchange.stream().event(server.seen("work")[0].result(text_result("resumed")), id="c").end()

    server.on["work"] = lambda exchange: stop(in_one_packet(exchange).stream().event(b"", id="a", retry=100))
    on_resume(server, resume)
    assistant = relay.assistant(server)
    assert text_from(assistant.start_call("work")) == "resumed"
    [call], resumes = server.seen("work"), [get for get in server.seen("GET") if "Last-Event-ID" in get.headers]
    assert [get.headers["Last-Event-ID"] for get in resumes] == ["a", "b"]
    assert resumes[0].time - call.time >= 0.09
    assert len(assistant.notified(PROGRESS)) == 1


@pytest.mark.parametrize("status", [400, 404, 405, 503])
def test_a_refused_resumption_is_an_error_and_the_call_is_not_repeated(relay, server, status):
    server.on["work"] = lambda exchange: exchange.stream().event(b"", id="a", retry=10).end()
    on_resume(server, lambda exchange: exchange.reply(status))
    assert error_of(relay.assistant(server).start_call("work"))["code"] == INTERRUPTED
    assert len(server.seen("work")) == 1


def test_the_get_stream_is_resumed_or_else_begun_anew(relay, server):
    on_resume(server, lambda exchange: exchange.reply(400))
    assistant = relay.assistant(server)
    server.stream().event(b"", id="a", retry=10).drop()
    server.stream(2).notify("notifications/message")
    assistant.notified("notifications/message")
    assert [get.headers["Last-Event-ID"] for get in server.seen("GET")] == [None, "a", None]


def test_long_lived_streams_leave_room_for_calls(relay, server):
    assistant = relay.assistant(server, MODERN)
    for _ in range(150):
        assistant.start("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    server.stream(150)
    assert_works(assistant)


@pytest.mark.parametrize(("version", "era"), [(LEGACY, "legacy"), (MODERN, "modern"), (LEGACY, "modern")])
def test_a_cancellation_reaches_the_server_in_its_own_eras_way(relay, servers, version, era):
    server = servers(era)
    server.on["work"] = lambda exchange: exchange.stream().hang()
    assistant = relay.assistant(server, version)
    call = assistant.start_call("work")
    running = server.wait_for("work")
    assistant.notify("notifications/cancelled", {"requestId": call.id, "reason": "Bored"})
    wait_until(lambda: running.was_hung_up_on)
    if era == "legacy":
        assert server.wait_for("notifications/cancelled").params == {"requestId": call.id, "reason": "Bored"}
    assert_works(assistant)
    assert not call.done()
    assert len(server.seen("notifications/cancelled")) == (era == "legacy")


def test_cancelling_1_leaves_the_request_whose_id_is_the_string(relay, server):
    server.on["work"] = lambda exchange: text_result(str(server.wait_for("notifications/cancelled").params))
    assistant = relay.assistant(server)
    number, text = (assistant.start("tools/call", {"name": "work"}, id=id) for id in (100, "100"))
    server.wait_for("work", 2)
    assistant.cancel(number)
    assert text_from(text) == "{'requestId': 100}"
    assert not number.done()


def test_a_call_cancelled_while_it_awaits_approval_never_runs(relay, server, version):
    assistant = relay.assistant(server, version)
    with relay.keyspan.control(Role.APPROVER) as approver:
        approver.ask(SetRules(relay.name(server), {"work": Rule.ASK}))
        call = assistant.start_call("work")
        approver.approval()
        assistant.cancel(call)
        wait_until(lambda: not approver.received(Snapshot)[-1].approvals, "the prompt to be withdrawn")
    assert_works(assistant)
    assert server.seen("work") == []


def test_removing_a_connection_answers_its_calls_in_flight(relay, server, version):
    server.on["work"] = lambda exchange: exchange.stream().notify(PROGRESS).hang()
    assistant = relay.assistant(server, version)
    call = assistant.start_call("work")
    assistant.notified(PROGRESS)
    relay.keyspan.ask(Remove(relay.name(server)))
    assert error_of(call)["code"] == INTERRUPTED


def test_a_server_cannot_ask_to_be_reconnected_to_in_a_tight_loop(relay, server):
    server.on["GET"] = lambda exchange: exchange.stream().event(b"", id="a", retry=1).end()
    relay.assistant(server)
    assert server.wait_for("GET", 5).time - server.wait_for("GET").time >= 0.15


def test_a_call_does_not_overtake_the_stream_on_which_the_server_would_ask(relay, server):
    called = threading.Event()

    def work(_):
        has_stream = bool(server.streams)
        called.set()
        return text_result(str(has_stream))

    def open_late(exchange):
        called.wait(0.3)
        server.streams.append(exchange)
        exchange.stream().hang()

    server.on = {"GET": open_late, "work": work}
    assert text_from(relay.assistant(server).start_call("work")) == "True"


def test_a_stream_whose_headers_never_come_does_not_stop_calls(relay, server):
    server.on["GET"] = Exchange.hang
    assert_works(relay.assistant(server))
