"""Properties of the parsers, in-process, where every chunk boundary is sure to be seen."""

import json
import random
import tracemalloc

import pytest

from keyspan.mcp import codec, messages
from keyspan.net.sse import EventParser
from tests.support.random_json import anything, nested, parsed, pieces, spelled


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


@pytest.mark.parametrize("item", [b"1", nested(250)], ids=["flat", "deep"])
def test_a_result_of_very_many_small_parts_is_never_built(item):
    line = b'{"id":1,"result":[%b]}' % b",".join([item] * ((4 << 20) // len(item)))
    tracemalloc.start()
    try:
        assert messages.parse_one(line).is_answer
        assert tracemalloc.get_traced_memory()[1] < 4 * len(line)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("block", [b'{"text":"%b"},{"a":%b}', b'{"data":"%b","text":%b}'], ids=["beside", "within"])
def test_a_long_text_does_not_hide_deep_nesting(block):
    def result(depth):
        return b'{"id":1,"result":{"content":[%b]}}' % (block % (b"[" * 100_000, nested(depth - 4)))

    assert messages.parse(result(256)).is_answer
    with pytest.raises(messages.Malformed, match="nested deeper"):
        messages.parse(result(257))
