"""Lines that are not what they should be, from either side, and batches."""

import pytest

from tests.support.assistant import assert_works, error_of, text_from
from tests.support.server import text_result
from tests.support.waiting import wait_until

FROM_THE_ASSISTANT = [
    (b"words", -32700, None),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping"', -32700, None),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping"} {}', -32700, None),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"\xff"}}', -32700, None),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":"\r"}}', -32700, None),
    (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":NaN}}', -32700, None),
    (b"\x00\x00", -32700, None),
    (b"null", -32600, None),
    (b"42", -32600, None),
    (b"[]", -32600, None),
    (b"{}", -32600, None),
    (b'{"jsonrpc":"2.0","id":"a"}', -32600, "a"),
    (b'{"jsonrpc":"2.0","id":"a","method":7}', -32600, "a"),
    (b'{"jsonrpc":"2.0","id":"a","method":"ping","params":"text"}', -32600, "a"),
    (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600, None),
    (b'{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600, None),
]
FROM_THE_SERVER = [
    b"",
    b"<html>",
    b"[]",
    b"7",
    b'{"id":ID}',
    b'{"id":ID,"result":{"a":"\xff"}}',
    b'{"id":ID,"result":{',
]


def ping(id):
    return {"jsonrpc": "2.0", "id": id, "method": "ping"}


def test_each_malformed_line_gets_its_error_and_reaches_no_server(relay, server):
    assistant = relay.assistant(server)
    for line, code, id in FROM_THE_ASSISTANT:
        assistant.send_raw(line + b"\n")
        answer = assistant.next_unclaimed()
        assert (answer["error"]["code"], answer["id"]) == (code, id), line
        assert_works(assistant)
    assert server.seen("ping") == []


@pytest.mark.parametrize("params", [None, [], {}, {"name": 7}, {"name": None, "arguments": []}, {"_meta": 1}])
def test_odd_parameters_get_an_answer_for_every_method_that_keyspan_reads(relay, servers, params):
    assistant = relay.assistant(servers("modern"))
    methods = "tools/call tools/list server/discover logging/setLevel resources/subscribe initialize"
    for method in methods.split():
        assistant.notify("notifications/cancelled", params)
        assert assistant.request(method, params).get("error", {}).get("code") != -32603
    assert_works(assistant)


@pytest.mark.parametrize("streamed", [False, True], ids=["body", "event"])
def test_each_malformed_reply_fails_its_call_and_the_next_works(relay, server, version, streamed):
    def work(exchange):
        reply = FROM_THE_SERVER[exchange.params["arguments"]["case"]].replace(b"ID", b"%d" % exchange.id)
        exchange.stream().event(reply).end() if streamed else exchange.reply(200, reply)

    server.on["work"] = work
    assistant = relay.assistant(server, version)
    for case in range(len(FROM_THE_SERVER)):
        assert "may have run" in error_of(assistant.start_call("work", {"case": case}))["message"]
        assert_works(assistant)
    assert (assistant.unclaimed, len(server.seen("work"))) == ([], len(FROM_THE_SERVER))


def test_noise_and_strangers_answers_before_an_answer_are_passed_over(relay, server):
    def work(exchange):
        exchange.stream().event(b"[DONE").event(b"tick", event="heartbeat").event({"id": "other", "result": {}})
        exchange.event(exchange.result(text_result("first"))).event(exchange.result(text_result("second"))).end()

    server.on["work"] = work
    assistant = relay.assistant(server)
    assert text_from(assistant.start_call("work")) == "first"
    server.stream().event(b"{").event({"id": 1, "result": {}}).notify("notifications/message")
    assistant.notified("notifications/message")
    assert assistant.unclaimed == []


def test_a_malformed_answer_reaches_the_server_as_an_error(relay, server):
    assistant = relay.assistant(server)
    assistant.handlers["ping"] = lambda _: assistant.send_raw(b'{"jsonrpc":"2.0","id":"p","result":{oops}}\n')
    server.stream().event(ping("p"))
    assert server.wait_for("answer").message["error"]["code"] == -32700


def test_a_malformed_request_from_the_server_gets_an_error(relay, server):
    relay.assistant(server)
    server.stream().event(ping("p") | {"params": "text"})
    answer = server.wait_for("answer")
    assert (answer.id, answer.message["error"]["code"]) == ("p", -32600)


def test_an_id_that_is_in_flight_is_refused_and_leaves_the_first_request_alone(relay, server):
    server.on["work"] = lambda _: text_result(server.wait_for("echo").what)
    assistant = relay.assistant(server)
    for _ in range(2):
        assistant.notify("tools/call", {"name": "work"}, id="twice")
    assert assistant.next_unclaimed()["error"]["code"] == -32600
    assert_works(assistant)
    assert "result" in assistant.next_unclaimed()
    assert len(server.seen("work")) == 1


def test_a_batch_gets_one_answer_for_each_request_in_one_line(relay, server):
    server.on["work"] = lambda exchange: exchange.hang()
    assistant = relay.assistant(server, "2025-03-26")
    call = {"jsonrpc": "2.0", "id": "work", "method": "tools/call", "params": {"name": "work"}}
    assistant.send([ping("a"), {"jsonrpc": "2.0", "method": "notifications/future"}, 1, [], call, ping("b")])
    server.wait_for("work")
    assistant.send([{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "work"}}])
    answers = [(str(each["id"]), each.get("error", {}).get("code")) for each in assistant.next_unclaimed()]
    assert sorted(answers) == [("None", -32600), ("None", -32600), ("a", None), ("b", None)]
    server.wait_for("notifications/future")
    assert_works(assistant)
    assert assistant.unclaimed == []


@pytest.mark.parametrize("streamed", [False, True], ids=["body", "event"])
def test_a_servers_batch_arrives_as_single_messages(relay, server, streamed):
    def work(exchange):
        batch = [{"jsonrpc": "2.0", "method": "notifications/progress"}, exchange.result(text_result("batched"))]
        exchange.stream().event(batch).end() if streamed else exchange.reply(200, batch)

    server.on["work"] = work
    assistant = relay.assistant(server, "2025-03-26")
    assert text_from(assistant.start_call("work")) == "batched"
    wait_until(lambda: assistant.notifications)
