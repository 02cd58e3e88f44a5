"""JSON-RPC messages, read only as far as their envelope."""

import functools
import itertools
import re
import secrets
from typing import Any

import msgspec
from msgspec import UNSET, Raw, UnsetType

from keyspan.errors import Problem
from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.mcp import codec
from keyspan.mcp.protocol import (
    CANCELLED,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    TOO_LARGE,
    TOO_MANY,
    VERSION_KEY,
)

MAX_IN_FLIGHT = 1024

_ID = rb'"id"\s*:\s*("(?:[^"\\\x00-\x1f\x80-\xff]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"|-?(?:0|[1-9]\d*))'
_SIMPLE_MEMBER = rb'"\w+"\s*:\s*"[^"]*"'
_ID_FIRST = re.compile(rb"\s*\{\s*(?:%b\s*,\s*)*%b\s*," % (_SIMPLE_MEMBER, _ID))
_ID_LAST = re.compile(rb"%b\s*(?:,\s*%b\s*)*\}\s*$" % (_ID, _SIMPLE_MEMBER))
_END = 4096
_OWN_PREFIX = f"keyspan-{secrets.token_hex(3)}-"
_own_numbers = itertools.count(1)


class _Block(msgspec.Struct, gc=False):
    text: Raw = Raw()
    data: Raw = Raw()


class _Blocks(msgspec.Struct, array_like=True, gc=False):
    first: _Block | None = None


class _Result(msgspec.Struct, rename="camel", gc=False):
    is_error: Raw = Raw()
    result_type: Raw = Raw()
    structured_content: Raw = Raw()
    content: _Blocks | None = None


class _Array(msgspec.Struct, array_like=True, gc=False):
    """Its items are skipped, since a list of tiny ones would take thirty times their size."""


class _Envelope(msgspec.Struct, gc=False):
    id: Raw = Raw()
    method: str | None = None
    params: dict[str, Raw] | _Array | None = None
    result: _Result | UnsetType = UNSET
    error: dict[str, Raw] | None = None


class _OddEnvelope(_Envelope, gc=False):
    """For a result that is not shaped as a tool's is."""

    result: Raw = Raw()  # type: ignore[assignment]


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_ODD_ENVELOPE = msgspec.json.Decoder(_OddEnvelope)
_ANY_JSON = msgspec.json.Decoder(Raw)


class Message:
    """An immutable JSON-RPC message. `line` is what is sent."""

    __slots__ = ("_meta", "_result", "error", "id", "line", "method", "params")

    def __init__(self, line: bytes) -> None:
        try:
            envelope = codec.decode_as(_ENVELOPE, line)
        except msgspec.ValidationError:
            envelope = codec.decode_as(_ODD_ENVELOPE, line)
        self.line = line
        self.id = bytes(envelope.id)
        """As written; empty for a notification."""
        self.method = envelope.method
        self.params = envelope.params if isinstance(envelope.params, dict) else {}
        self.error = envelope.error
        self._result = envelope.result
        self._meta: dict[str, Raw] | None = None

    @property
    def is_answer(self) -> bool:
        """Whether it is a response."""
        return self.method is None and (self.error is not None or self._result is not UNSET)

    @property
    def meta(self) -> dict[str, Raw]:
        """The members of `params._meta`."""
        if self._meta is None:
            self._meta = codec.members(self.params.get("_meta"))
        return self._meta

    @property
    def modern_version(self) -> str:
        """The protocol version that a modern request names; empty for a legacy one."""
        return codec.text(self.meta.get(VERSION_KEY)) if "_meta" in self.params else ""

    @property
    def cancels(self) -> bytes:
        """The key of the request that it cancels; empty if it is no cancellation."""
        return key(self.params.get("requestId", b"")) if self.method == CANCELLED else b""

    @property
    def error_code(self) -> object:
        """The code of an error response, or None."""
        return codec.decode(self.error.get("code")) if self.error else None

    @property
    def tool_failed(self) -> bool:
        """Whether it is a tool result with `isError`."""
        return isinstance(self._result, _Result) and bytes(self._result.is_error) == b"true"

    @property
    def needs_input(self) -> bool:
        """Whether it is an `input_required` result."""
        return isinstance(self._result, _Result) and codec.text(self._result.result_type) == "input_required"

    @property
    def structured_content(self) -> Raw:
        """A tool result's `structuredContent`; empty if it has none."""
        return self._result.structured_content if isinstance(self._result, _Result) else Raw()

    @property
    def size_in_strings(self) -> int:
        """How many of its bytes, at least, are inside strings. Most large results are one long text or file."""
        match self._result:
            case _Result(content=_Blocks(first=_Block(text=text, data=data))):
                return sum(len(raw) for raw in (text, data) if raw and memoryview(raw)[0] == ord('"'))
        return 0

    def result(self) -> dict[str, Raw]:
        """Return the members of a response's result."""
        return codec.members(codec.members(self.line).get("result"))

    def replace(self, **fields: object) -> "Message":
        """Return a copy with other top-level members."""
        return Message(codec.encode(codec.members(self.line) | fields))

    def with_params(self, **changes: object) -> "Message":
        """Return a copy with other parameters. None removes one."""
        params = {name: value for name, value in (self.params | changes).items() if value is not None}
        return self.replace(params=params)

    def unambiguous(self) -> "Message":
        """Return it without repeated keys, so that the server cannot read it otherwise than Keyspan did."""
        fields = _without_lookalikes(codec.members(self.line), ("id", "method", "params"))
        if self.params:
            read = ("name", "arguments") if self.method == "tools/call" else ()
            fields["params"] = _without_lookalikes(self.params, read)
        return Message(codec.encode(fields))

    def answering(self, request: "Message") -> "Message":
        """Return this answer under the id of `request`, exactly as that was written."""
        return self if self.id == request.id else self.replace(id=Raw(request.id))


class Malformed(Problem):
    """A line that cannot be passed on. `what` completes "The message…"."""

    def __init__(self, code: int, what: str, line: bytes) -> None:
        super().__init__(what)
        self.code = code
        found = _ID_FIRST.match(line[:_END]) or _ID_LAST.search(line[-_END:])
        self.id = found[1] if found else b""
        """Found at either end of the line, so that whoever waits for it can be told."""
        has_method = b'"method"' in line[:_END] + line[-_END:]
        self.is_request = has_method and bool(self.id)
        self.is_answer = not has_method and bool(re.search(rb'"(result|error)"', line[:_END]))

    def error(self, message_id: bytes) -> Message:
        """Return the error response that refuses the line."""
        return error(message_id, self.code, f"Keyspan: the message {self.what}.")


def too_large(ends: bytes) -> Malformed:
    """Return the failure for an overlong line, given its two ends."""
    return Malformed(TOO_LARGE, f"is larger than Keyspan's limit of {MAX_MESSAGE >> 20} MiB", ends)


def parse(line: bytes) -> Message | list[bytes]:
    """Return a message, or the members of a batch. Raises Malformed."""
    if b"\n" in line or b"\r" in line:  # Outside a string they are only spacing, and inside one they are invalid.
        line = line.strip().replace(b"\n", b"\t").replace(b"\r", b"\t")
    line = line.removeprefix(b"\xef\xbb\xbf")
    if len(line) > MAX_MESSAGE:
        raise too_large(line)
    try:
        codec.check_encoding(line)
        parsed: Message | list[bytes]
        if line[:64].lstrip().startswith(b"["):
            parsed = [bytes(member) for member in msgspec.structs.astuple(codec.decode_as(_batch(), line)) if member]
        else:
            parsed = Message(line)
        if codec.too_deep(line, parsed.size_in_strings if isinstance(parsed, Message) and len(line) > _END else 0):
            raise RecursionError
    except RecursionError:
        raise Malformed(TOO_LARGE, f"is nested deeper than Keyspan's limit of {codec.MAX_DEPTH}", line) from None
    except msgspec.ValidationError:
        raise Malformed(INVALID_REQUEST if is_json(line) else PARSE_ERROR, "is not JSON-RPC", line) from None
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise Malformed(PARSE_ERROR, "is not valid JSON", line) from None
    if isinstance(parsed, list) and len(parsed) > MAX_IN_FLIGHT:
        raise Malformed(TOO_MANY, f"is a batch of more than Keyspan's limit of {MAX_IN_FLIGHT:,}", b"")
    if not parsed or (isinstance(parsed, Message) and not _is_json_rpc(parsed)):
        raise Malformed(INVALID_REQUEST, "is not JSON-RPC", line)
    return parsed


def parse_all(line: bytes) -> list[Message]:
    """Return the messages of a line that may be a batch."""
    parsed = parse(line)
    return [parsed] if isinstance(parsed, Message) else [parse_one(member) for member in parsed]


def parse_one(line: bytes) -> Message:
    """Return the message of a line that must not be a batch."""
    parsed = parse(line)
    if isinstance(parsed, list):
        raise Malformed(INVALID_REQUEST, "is a batch inside a batch", line)
    return parsed


def key(message_id: bytes | Raw) -> bytes:
    """Return what is equal for two spellings of one id. 1 and "1" differ."""
    written = bytes(message_id)
    return codec.encode(codec.decode(written)) if written.startswith(b'"') else written


def own_id() -> str:
    """Return a request id that no assistant uses."""
    return f"{_OWN_PREFIX}{next(_own_numbers)}"


def request(method: str, params: object = None) -> Message:
    """Build a request of Keyspan's own."""
    return _build(id=own_id(), method=method, params=params or {})


def notification(method: str, params: object = None) -> Message:
    """Build a notification."""
    return _build(method=method, params=params) if params else _build(method=method)


def cancellation(of: Message) -> Message:
    """Build the notification that cancels a request."""
    return notification(CANCELLED, {"requestId": Raw(of.id)})


def result(to: Message, value: object) -> Message:
    """Build the response to a request."""
    return _build(id=Raw(to.id), result=value)


def error(message_id: bytes, code: int, text: str) -> Message:
    """Build an error response."""
    return _build(id=Raw(message_id or b"null"), error={"code": code, "message": text})


def unknown_method(request: Message) -> Message:
    """Build the response to a request that is not supported."""
    return error(request.id, METHOD_NOT_FOUND, "Method not found")


def _without_lookalikes(fields: dict[str, Raw], names: tuple[str, ...]) -> dict[str, object]:
    """Drop keys that differ from `names` only in case, since Go reads "Name" as "name"."""
    return {name: value for name, value in fields.items() if name in names or name.casefold() not in names}


@functools.cache
def _batch() -> "msgspec.json.Decoder[Any]":
    """Return a decoder that reads no more members than show a batch to be too long."""
    members = [(f"member_{index}", Raw, Raw()) for index in range(MAX_IN_FLIGHT + 1)]
    return msgspec.json.Decoder(msgspec.defstruct("Batch", members, array_like=True))


def _build(**fields: Any) -> Message:
    return Message(codec.encode({"jsonrpc": "2.0", **fields}))


def _is_json_rpc(message: Message) -> bool:
    return message.is_answer or (message.method is not None and message.id[:1] in b'"-0123456789')


def is_json(line: bytes) -> bool:
    """Whether a text is one valid JSON value."""
    try:
        return bool(codec.decode_as(_ANY_JSON, line))
    except (msgspec.DecodeError, RecursionError):
        return False
