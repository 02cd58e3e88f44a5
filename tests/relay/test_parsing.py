"""Properties of the parsers, in-process, where every chunk boundary is sure to be seen."""

import json
import random

from keyspan.mcp import codec, messages
from keyspan.net.sse import EventParser
from tests.relay.spelling import anything, parsed, pieces, spelled


def test_events_are_the_same_however_the_stream_is_cut():
    chance = random.Random(1)
    for _ in range(300):
        newline = chance.choice([b"\n", b"\r\n", b"\r"])
        datas = [spelled(chance, anything(chance), " \n") for _ in range(3)]
        lines = [b"\xef\xbb\xbfretry: 250"]
        for number, data in enumerate(datas):
            lines += [b": comment", b"id:%d" % number, *(b"data: " + line for line in data.split(b"\n")), b""]
        stream, parser = newline.join([*lines, b"id: unfinished", b"data: unfinished"]), EventParser()
        for piece in chance.choice([pieces(chance, stream), [bytes([byte]) for byte in stream]]):
            parser.feed(piece)
        assert (list(parser.events), parser.last_id, parser.retry) == (
            [(b"message", data) for data in datas],
            "2",
            0.25,
        )


def test_depth_counts_brackets_but_not_those_in_strings():
    chance = random.Random(2)
    for _ in range(100):
        depth, value = chance.randint(250, 262), b"1"
        for _ in range(depth):
            text = spelled(chance, anything(chance, 0), " ")
            value = chance.choice([b"[%b,%b]", b"{%b:%b}"]) % (text, value)
        assert codec.too_deep(value) == (depth > 256)


def test_the_members_of_an_object_are_kept_exactly():
    chance = random.Random(3)
    for _ in range(500):
        value = {anything(chance, 0): anything(chance) for _ in range(3)}
        assert parsed(codec.encode(codec.members(spelled(chance, value, " \t")))) == value


def test_a_damaged_line_is_accepted_only_if_it_is_still_json():
    chance, accepted = random.Random(4), 0
    for _ in range(3000):
        line = bytearray(spelled(chance, {"id": "1", "method": "m", "params": {"a": anything(chance)}}, " "))
        line[chance.randrange(len(line))] = chance.choice([chance.randrange(256), *b'"\\[]{},:0'])
        try:
            message = messages.parse_one(bytes(line))
        except messages.Malformed as malformed:
            json.loads(malformed.error(malformed.id).line)
        else:
            accepted += 1
            assert parsed(message.line) == parsed(bytes(line))
    assert 100 < accepted < 2900


def test_keys_that_a_server_might_read_otherwise_are_dropped():
    line = b'{"id":1,"method":"ping","method":"tools/call","METHOD":"x","params":{"name":"a","Name":"b","Other":1}}'
    assert messages.parse_one(line).unambiguous().line == (
        b'{"id":1,"method":"tools/call","params":{"name":"a","Other":1}}'
    )
