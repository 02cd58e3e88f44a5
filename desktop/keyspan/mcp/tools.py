"""Tools, the lists that they come in, and calls to them."""

import hashlib
from functools import cached_property
from typing import Any

from msgspec import Raw

from keyspan.errors import Refused
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Malformed, Message
from keyspan.mcp.protocol import LISTS

MAX_TOOLS = 10_000
HEADER_MARK = b"x-mcp-header"
# The rest (icons, output schemas, _meta) differs between protocol versions, and tells a model nothing.
MEANING = ("name", "title", "description", "inputSchema", "annotations")


class Tool:
    """A tool's definition, decoded only as far as it is needed."""

    def __init__(self, raw: Raw) -> None:
        self.raw = raw
        self.fields = codec.members(raw)
        self.name = codec.text(self.fields.get("name"))
        annotations = self.field("annotations")
        self.annotations: dict[str, Any] = annotations if isinstance(annotations, dict) else {}
        self.destructive = self.annotations.get("destructiveHint") is True
        self.read_only = self.annotations.get("readOnlyHint") is True and not self.destructive
        hints = map(self.annotations.get, ("readOnlyHint", "destructiveHint"))
        self.is_labelled = any(isinstance(hint, bool) for hint in hints)

    def field(self, name: str) -> Any:
        """Return one decoded member of the definition."""
        return codec.decode(self.fields.get(name))

    def meaning(self) -> bytes:
        """Return, as canonical JSON, the parts of the definition that a model or a user goes by."""
        return codec.canonical({name: self.field(name) for name in MEANING if name in self.fields})

    @cached_property
    def digest(self) -> str:
        """A hash of `meaning`."""
        return hashlib.sha256(self.meaning()).hexdigest()[:32]

    @cached_property
    def input_schema(self) -> object:
        """Its decoded input schema, which is not to be changed."""
        return self.field("inputSchema")

    @cached_property
    def arguments(self) -> frozenset[str]:
        """The names of its parameters."""
        return frozenset(name for part in schema_parts(self.field("inputSchema")) for name in properties(part))

    @cached_property
    def marks_headers(self) -> bool:
        """Whether some argument must also be sent as an HTTP header."""
        return HEADER_MARK in bytes(self.raw)

    @cached_property
    def has_bare_output(self) -> bool:
        """Whether its structured result may be other than an object, which only the modern era allows."""
        schema = codec.members(self.fields.get("outputSchema"))
        return bool(schema) and codec.text(schema.get("type")) != "object"


class ListResult:
    """The result of a list or handshake request, as the server wrote it. By default, an empty list."""

    def __init__(self, method: str, raw: bytes | None = None) -> None:
        self.method = method
        self.raw = raw or codec.encode({LISTS[method]: []})

    @cached_property
    def members(self) -> dict[str, Raw]:
        """The result's top-level members."""
        return codec.members(self.raw)

    @property
    def is_modern(self) -> bool:
        """Whether it came from a modern server."""
        return "resultType" in self.members

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """The tools by name. If a name comes twice, the more cautious definition counts."""
        tools: dict[str, Tool] = {}
        for tool in map(Tool, codec.items(self.members.get("tools"))):
            if tool.name not in tools or tools[tool.name].read_only or tool.destructive:
                tools[tool.name] = tool
        return tools

    def lists_the_same_as(self, other: "ListResult") -> bool:
        """Whether both hold the same items."""
        mine, theirs = (content.members.get(LISTS[self.method]) for content in (self, other))
        return self is other or mine == theirs or codec.decode(mine) == codec.decode(theirs)


def tool_request(tool: str, written: bytes, message_id: bytes = b"") -> Message:
    """Return a call with arguments that a person or a model wrote out, held to the limits of any other message."""
    arguments = b"{}" if written.strip() in (b"", b"null") else written.strip()
    if not arguments.startswith(b"{") or not messages.is_json(arguments):
        raise not_an_object()
    envelope = {"jsonrpc": "2.0", "id": Raw(message_id) or messages.own_id(), "method": "tools/call"}
    try:
        return messages.parse_one(codec.encode(envelope | {"params": {"name": tool, "arguments": Raw(arguments)}}))
    except Malformed as malformed:
        raise Refused(f"The call {malformed.what}.", "Send less.") from None


def arguments_of(call: Message) -> dict[str, Raw]:
    """Return a call's arguments by name, or refuse more of them than any tool takes."""
    given = call.params.get("arguments")
    found = codec.few_members(given) if given and len(given) > 4 * codec.MAX_MEMBERS else codec.members(given)
    if found is None:
        raise Refused(f"The call has more than Keyspan's limit of {codec.MAX_MEMBERS:,} arguments.", "Send fewer.")
    return found


def decoded_arguments(call: Message) -> dict[str, object]:
    """Return a call's arguments, decoded as far as memory allows. Encoded again, they hold no repeated key."""
    if not arguments_of(call):
        return {}
    if not isinstance(found := codec.decode_within_budget(call.params["arguments"]), dict):
        raise Refused("The arguments cannot be read.", "Check their numbers.")
    return found


def not_an_object() -> Refused:
    """Return the refusal of arguments that are not an object."""
    return Refused("The arguments are not a JSON object.", """Write them like this: '{"text": "hello"}'""")


def schema_parts(schema: object, root: object = None) -> list[dict[str, Any]]:
    """Return a schema, and each one that it is composed of or refers to, that describes the same value."""
    parts: list[dict[str, Any]] = []
    seen: set[int] = set()
    waiting = [schema]
    while waiting:
        part = waiting.pop(0)
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        parts.append(part)
        for keyword in ("allOf", "anyOf", "oneOf"):
            waiting += branches if isinstance(branches := part.get(keyword), list) else []
        waiting += [part.get("then"), part.get("else"), _referred(root or schema, part.get("$ref"))]
    return parts


def properties(part: dict[str, Any]) -> dict[str, Any]:
    """Return a schema's own properties."""
    return found if isinstance(found := part.get("properties"), dict) else {}


def _referred(root: object, reference: object) -> object:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    for step in reference[2:].split("/"):
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root
