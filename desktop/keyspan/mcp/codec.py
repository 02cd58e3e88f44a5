"""JSON that comes out as it went in. Whatever Keyspan has no need to read stays `Raw`."""

import codecs
import itertools
import re
import secrets
from typing import Any, TypeVar

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

Value = TypeVar("Value")

MAX_DEPTH = 256
MAX_MEMBERS = 10_000
_BUDGET = 1024 * 1024

# msgspec refuses half a surrogate pair, which is valid JSON and which JavaScript writes when it cuts a string short.
# Such an escape is hidden behind a mark that no sender can guess, and put back by `encode`.
_MARK = b"~" + secrets.token_hex(12).encode()  # Not a digit at first, which could complete a broken escape.
_ESCAPES = re.compile(rb"\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|\\u((?i:d[89a-f][0-9a-f]{2}))")

_EVERYTHING = Decoder(float_hook=Raw)  # A float would lose digits.
_WITH_FLOATS = Decoder(float_hook=float)
_MEMBERS = Decoder(dict[str, Raw])
_ITEMS = Decoder(list[Raw])
_ENCODER = msgspec.json.Encoder()
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # As signed bytes: one down, or one up.
_USUAL_DEPTH = 8
_PIECE = 64 * 1024
_ALL_BUT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'[]{}"')


class _Key(str):
    """An object's key, as a type of its own so that a decoder's hook sees each one."""


def decode_as(decoder: "Decoder[Value]", data: bytes | Raw) -> Value:
    """Decode with a typed decoder, accepting lone surrogates."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return decoder.decode(_ESCAPES.sub(_hidden, bytes(data)))


def decode(data: bytes | Raw | None) -> Any:
    """Return the whole value, with fractions left raw; None if there is none to be had."""
    return _lenient(_EVERYTHING, data)


def decode_numbers(data: bytes | Raw | None) -> Any:
    """Like `decode`, for a value that is to be read and not sent on."""
    return _lenient(_WITH_FLOATS, data)


def decode_within_budget(data: Raw, budget: int = _BUDGET, depth: int = 3) -> Any:
    """Like `decode`, but leave parts raw once so many bytes are decoded, since values take thirty times their size.

    An object's smallest members are decoded first, so that a long list hides no flag beside it.
    """
    if len(data) <= budget:
        return decode(data)
    if not depth or not (found := few_members(data)):
        return data
    decoded = {}
    for name in sorted(found, key=lambda name: len(found[name])):
        value = decode_within_budget(found[name], budget, depth - 1)
        decoded[name] = found[name] if value is None else value
        budget = max(budget - len(found[name]), 0)
        depth = depth if budget else 1
    return {name: decoded[name] for name in found}


def few_members(data: Raw) -> dict[str, Raw] | None:
    """Like `members`, but return None as soon as there are more than MAX_MEMBERS."""
    count = itertools.count(1)

    def key(_: type, name: str) -> _Key:
        if next(count) > MAX_MEMBERS:
            raise OverflowError
        return _Key(name)

    try:
        found = _lenient(Decoder(dict[_Key, Raw], dec_hook=key), data) or {}
    except OverflowError:
        return None
    return {str(name): value for name, value in found.items()}


def members(data: bytes | Raw | None) -> dict[str, Raw]:
    """Return an object's members; none if it is not an object."""
    return _lenient(_MEMBERS, data) or {}


def items(data: bytes | Raw | None) -> list[Raw]:
    """Return an array's items; none if it is not an array."""
    return _lenient(_ITEMS, data) or []


def text(data: bytes | Raw | None) -> str:
    """Return a JSON string, or an empty one if it is something else."""
    value = decode(data)
    return value if isinstance(value, str) else ""


def encode(value: object) -> bytes:
    """Return JSON, with `Raw` parts exactly as they came."""
    return _ENCODER.encode(value).replace(_MARK, b"\\u")


def canonical(value: object) -> bytes:
    """Return the same bytes for equal decoded values."""
    return msgspec.json.encode(value, order="sorted").replace(_MARK, b"\\u")


def check_encoding(data: bytes) -> None:
    """Raise UnicodeDecodeError for invalid UTF-8, which msgspec does not look for in what it leaves raw."""
    if not data.isascii():
        pieces = (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
        for _ in codecs.iterdecode(pieces, "utf-8"):  # As one text, it would take up to four times its size.
            pass


def too_deep(data: bytes, size_in_strings: int = 0) -> bool:
    """Whether valid JSON nests beyond MAX_DEPTH. It works on the bytes, so that a large result is never built."""
    if len(data) - size_in_strings <= 2 * MAX_DEPTH or _count(data, b"[") + _count(data, b"{") <= MAX_DEPTH:
        return False
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_STEPS, _ALL_BUT_STRUCTURE)
    steps = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    for _ in range(_USUAL_DEPTH):  # Each pass takes off the innermost level, far faster than counting does.
        steps = steps.replace(b"\x01\xff", b"")
    return max(itertools.accumulate(memoryview(steps).cast("b")), default=0) + _USUAL_DEPTH > MAX_DEPTH


def _hidden(escape: re.Match[bytes]) -> bytes:
    return _MARK + escape[1].lower() if escape[1] else escape[0]


def _count(data: bytes, bracket: bytes) -> int:
    """Count no further than matters. `find` is many times faster than `count` on a long text."""
    position = -1
    for found in range(MAX_DEPTH + 1):
        if (position := data.find(bracket, position + 1)) < 0:
            return found
    return MAX_DEPTH + 1


def _lenient(decoder: "Decoder[Value]", data: bytes | Raw | None) -> Value | None:
    try:
        return decode_as(decoder, data) if data else None
    except (msgspec.DecodeError, RecursionError):
        return None
