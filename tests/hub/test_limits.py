"""Each limit, just under and far over. The hub runs under a cap on memory."""

import functools
import threading
import zlib
from contextlib import suppress
from pathlib import Path

import pytest

from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.ipc.requests import Role, SetRules
from keyspan.mcp.protocol import TOO_LARGE, TOO_MANY
from keyspan.model import Choice, Rule
from tests.support.assistant import assert_works, error_of, text_from, text_of
from tests.support.random_json import nested
from tests.support.server import EVENTS, JSON, encoded, text_result, tool
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.process
MIB = 1 << 20


@pytest.fixture(scope="module", autouse=True)
def capped_hub(installation):
    installation.restart_hub()
    pid = installation.hub_pid()
    yield
    assert installation.hub_pid() == pid


def call_of(value):
    return b'{"jsonrpc":"2.0","id":"raw","method":"tools/call","params":{"name":"work","arguments":{"a":%b}}}' % value


@functools.cache
def bomb(start, filler):
    """A gzip stream that unpacks to 16 GiB."""
    packer = zlib.compressobj(wbits=31)
    head = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    return head + (packer.compress(filler * (MIB // len(filler))) + packer.flush(zlib.Z_FULL_FLUSH)) * 16384


def test_a_request_of_exactly_the_limit_passes(relay, server):
    server.on["work"] = lambda exchange: text_result(str(len(exchange.body)))
    assistant = relay.assistant(server)
    assistant.send_raw(call_of(b'"%b"' % (b"x" * (MAX_MESSAGE - len(call_of(b'""'))))) + b"\r\n")
    assert assistant.next_unclaimed()["result"] == text_result(str(MAX_MESSAGE))


@pytest.mark.parametrize("excess", [1, 1024 * MIB])
def test_a_request_over_the_limit_is_refused_under_its_id(relay, server, excess):
    assistant = relay.assistant(server)
    head, tail = call_of(b'"|"').split(b"|")
    whole, rest = divmod(MAX_MESSAGE + excess - len(head + tail), MIB)
    for piece in [head, *[b"x" * MIB] * whole, b"x" * rest, tail + b"\n"]:
        assistant.send_raw(piece)
    answer = assistant.next_unclaimed()
    assert (answer["id"], answer["error"]["code"]) == ("raw", TOO_LARGE)
    assert_works(assistant)
    assert server.seen("work") == []


@pytest.mark.parametrize("streamed", [False, True], ids=["body", "event"])
def test_a_result_of_exactly_the_limit_passes_and_a_byte_more_does_not(relay, server, streamed):
    def work(exchange):
        size = exchange.params["arguments"]["size"] - len(encoded(exchange.result(text_result(""))))
        reply = encoded(exchange.result(text_result("|"))).replace(b"|", b"x" * size)
        exchange.stream().event(reply).end() if streamed else exchange.reply(200, reply)

    server.on["work"] = work
    assistant = relay.assistant(server)
    assistant.call("work", {"size": MAX_MESSAGE})
    assert len(assistant.lines.pop()) == MAX_MESSAGE + 1
    assert "limit of 64 MiB" in error_of(assistant.start_call("work", {"size": MAX_MESSAGE + 1}))["message"]


@pytest.mark.parametrize(
    ("headers", "start", "filler"),
    [
        (JSON, b'{"result":"', b"x"),
        (JSON, b"", b" "),
        (EVENTS, b"data: ", b"x"),
        (EVENTS, b"", b"data: " + b"x" * 25 + b"\n"),
        (EVENTS, b": ", b"x"),
    ],
    ids=["body", "blanks", "event", "lines", "comment"],
)
def test_a_decompression_bomb_is_refused_before_its_end(relay, server, headers, start, filler):
    def all_but_the_last_byte(exchange):
        with suppress(OSError):
            exchange.reply(200, packed, headers | {"Content-Encoding": "gzip", "Content-Length": len(packed) + 1})
        exchange.hang()

    packed, server.on["work"] = bomb(start, filler), all_but_the_last_byte
    assistant = relay.assistant(server)
    assert "limit of 64 MiB" in error_of(assistant.start_call("work"))["message"]
    wait_until(lambda: server.wait_for("work").was_hung_up_on)
    assert_works(assistant)


def test_many_bombs_at_once_fit_in_memory(relay, server):
    packed = bomb(b'{"result":"', b"x")[:MIB]
    server.on["work"] = lambda call: call.reply(
        call.params["arguments"]["status"], packed, {"Content-Encoding": "gzip"}
    )
    assistant = relay.assistant(server)
    calls = [assistant.start_call("work", {"status": status}) for status in [200] * 20 + [500] * 50]
    assert all(map(error_of, calls))
    assert_works(assistant)


def test_an_endless_stream_of_nothing_does_not_hold_up_other_calls(relay, server):
    packed = bomb(b"", b":\n")
    server.on["work"] = lambda exchange: exchange.reply(200, packed, EVENTS | {"Content-Encoding": "gzip"})
    assistant = relay.assistant(server)
    call = assistant.start_call("work")
    server.wait_for("work")
    for _ in range(3):
        assert_works(assistant)
    assert not call.done()
    assistant.cancel(call)


def test_a_compressed_result_within_the_limit_passes(relay, server):
    def work(exchange):
        packed = zlib.compress(encoded(exchange.result(text_result("x" * 60 * MIB))), 1, wbits=31)
        exchange.reply(200, packed, {"Content-Encoding": "gzip"})

    server.on["work"] = work
    assert len(text_from(relay.assistant(server).start_call("work"))) == 60 * MIB


@pytest.mark.parametrize("blanks", [0, MIB])
def test_a_large_result_of_announced_length_arrives_whole(relay, server, blanks):
    text = "".join(map(str, range(300_000)))
    server.on["work"] = lambda exchange: exchange.reply(
        200, b" " * blanks + encoded(exchange.result(text_result(text)))
    )
    assert text_from(relay.assistant(server).start_call("work")) == text


@pytest.mark.parametrize(("depth", "passes"), [(256, True), (257, False), (10_000_000, False)])
def test_nesting_is_limited_both_ways(relay, server, depth, passes):
    server.on["work"] = lambda _: text_result("done")
    server.on["deep"] = lambda call: call.reply(200, b'{"id":%d,"result":{"a":%b}}' % (call.id, nested(depth - 2)))
    assistant = relay.assistant(server)
    assistant.send_raw(call_of(nested(depth - 3)) + b"\n")
    answers = [assistant.next_unclaimed(), assistant.request("deep")]
    assert (answers[0]["id"], len(server.seen("work"))) == ("raw", passes)
    for answer in answers:
        assert "result" in answer if passes else "limit of 256" in answer["error"]["message"]
    assert_works(assistant)


def test_ten_thousand_tools_pass(relay, server):
    server.tools, server.page_size = [tool(f"tool-{number}") for number in range(10_000)], 1000
    assistant = relay.assistant(server)
    assert len(assistant.tools()) == 10_000
    assert text_from(assistant.start_call("tool-9999")) == "ran"


@pytest.mark.parametrize(("size", "endless"), [(10_001, False), (300_000, False), (1000, True)])
def test_more_tools_are_refused_at_the_page_that_passes_the_limit(relay, server, size, endless):
    tools = [{"name": str(number)} for number in range(size)]

    def number(page):
        return int(page.params.get("cursor", 1))

    server.on["tools/list"] = lambda page: {"tools": tools} | ({"nextCursor": str(number(page) + 1)} if endless else {})
    assert "limit of 10,000 tools" in error_of(relay.bridge(server).start("tools/list"))["message"]
    assert max(map(number, server.seen("tools/list"))) == (11 if endless else 1)


def test_requests_in_flight_are_limited_for_each_bridge(relay, server):
    release = threading.Event()
    server.on["work"] = lambda _: release.wait(2 * PATIENCE) and text_result("done")
    assistant, neighbour = relay.assistant(server), relay.assistant(server)
    calls = [assistant.start_call("work") for _ in range(10_000)]
    assert {error_of(call)["code"] for call in calls[1024:]} == {TOO_MANY}
    assert_works(neighbour)
    release.set()
    assert {text_from(call) for call in calls[:1024]} == {"done"}
    assert_works(assistant)


def test_a_batch_is_limited_in_requests_and_in_the_size_of_its_answers(relay, server):
    server.on["large"] = lambda _: text_result("x" * 24 * MIB)
    assistant = relay.assistant(server, "2025-03-26")
    assistant.send([{"jsonrpc": "2.0", "method": "tools/list", "id": number} for number in range(1024)])
    assert [answer["result"] for answer in assistant.next_unclaimed()] == [{"tools": server.tools}] * 1024
    for size in (1025, 30_000_000):
        assistant.send_raw(b"[%b1]\n" % (b"1," * (size - 1)))
        assert assistant.next_unclaimed()["error"]["code"] == TOO_MANY
    assistant.send([{"jsonrpc": "2.0", "id": number, "method": "large"} for number in range(3)])
    assert [answer.get("error", {}).get("code") for answer in assistant.next_unclaimed()] == [None, None, TOO_LARGE]


@pytest.mark.parametrize(
    "bulk",
    [lambda: b"[%b1]" % (b"1," * (30 << 20)), lambda: b'"%b"' % (b"x" * (60 << 20))],
    ids=["small values", "one text"],
)
def test_a_huge_call_gets_its_prompt_in_bounded_memory(relay, server, bulk):
    Path(f"/proc/{relay.keyspan.hub_pid()}/clear_refs").write_text("5")  # Forget other tests' peak.
    assistant, approver = relay.assistant(server), relay.keyspan.control(Role.TRAY)
    relay.keyspan.ask(SetRules(relay.name(server), {"work": Rule.ASK}))
    arguments = b'{"purge":false,"rows":%b,"purge":true}' % bulk()
    params = b'{"name":"work","arguments":%b}' % arguments
    assistant.send_raw(b'{"jsonrpc":"2.0","id":"big","method":"tools/call","params":%b}\n' % params)

    shown = {each.path: each.value for each in approver.answer(Choice.DENY).arguments}

    assert shown["purge"] == "true"
    assert "more characters are not shown" in shown["rows"]
    assert "denied" in text_of(assistant.next_unclaimed()["result"])
    assert relay.peak_memory() < 600


def test_a_call_with_countless_arguments_is_refused(relay, server):
    assert "10,000 arguments" in text_of(relay.assistant(server).call("work", dict.fromkeys(map(str, range(10_001)))))
    assert server.seen("work") == []
