"""Any valid message survives the trip, however it is spaced, escaped or split."""

import random

import pytest

from tests.support.assistant import LEGACY, MODERN
from tests.support.random_json import Number, anything, parsed, pieces, spelled
from tests.support.server import JSON
from tests.support.waiting import wait_until

CASES = 150
STAMP = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}


def as_events(chance, messages):
    newline = chance.choice([b"\n", b"\r\n", b"\r"])
    lines = [chance.choice([b"", b"\xef\xbb\xbf"]) + b": comment"]
    for message in messages:
        lines += chance.sample([b"event: message", b":", b"other: field"], chance.randrange(3))
        for line in spelled(chance, message, " \t\n").split(b"\n"):
            lines.append(chance.choice([b"data:", b"data: "]) + line)
        lines.append(b"")
    return newline.join([*lines, b""])


def play(chance, exchange, notification, answer):
    """Return what was sent."""
    if chance.random() < 0.5:
        sent, data = [answer], spelled(chance, answer, " \t\r\n")
        exchange.stream(JSON)
    else:
        sent, data = [notification, answer], as_events(chance, [notification, answer])
        exchange.stream()
    for piece in pieces(chance, data):
        exchange.write(piece)
    exchange.end()
    return sent


def members(chance):
    return {f"x{number}{anything(chance, 0)}": anything(chance) for number in range(chance.randrange(3))}


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("version", "era"), [(LEGACY, "legacy"), (MODERN, "modern"), (LEGACY, "modern")])
def test_a_message_arrives_as_it_was_sent(relay, servers, version, era, seed):
    chance, server = random.Random(f"{version} {era} {seed}"), servers(era)
    assistant = relay.assistant(server, version)
    for case in range(CASES):
        id = chance.choice([Number(str(chance.randint(-(10**30), 10**30))), f"{case}{anything(chance, 0)}"])
        meta = {"_meta": members(chance) | (STAMP if version == MODERN else {})}
        method, params = chance.choice([("tools/call", {"name": "work", "arguments": members(chance)}), ("a/b", {})])
        request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params | meta | members(chance)}
        request |= members(chance)
        outcome = chance.choice([{"result": members(chance)}, {"error": {"code": Number("-5"), **members(chance)}}])
        answer = {"jsonrpc": "2.0", "id": id} | outcome | members(chance)
        notification = {"jsonrpc": "2.0", "method": "notifications/new", "params": members(chance)} | members(chance)
        sent, servers_chance = [], random.Random(chance.random())

        def respond(exchange, script=(servers_chance, notification, answer), sent=sent):
            sent += [parsed(exchange.body), *play(script[0], exchange, *script[1:])]

        server.on["work"] = server.on["a/b"] = respond
        assistant.lines.clear()
        for piece in pieces(chance, spelled(chance, request, " \t\r") + b"\n"):
            assistant.send_raw(piece)
        assistant.next_unclaimed()
        arrived, *replied = wait_until(sent.copy)
        if version != MODERN and era == "modern":
            meta = arrived["params"]["_meta"]
            arrived["params"]["_meta"] = {name: meta[name] for name in meta if not name.startswith("io.model")}
        assert arrived == request, case
        assert [parsed(line) for line in assistant.lines] == replied, case
        assert not any(b"\r" in line for line in assistant.lines)
