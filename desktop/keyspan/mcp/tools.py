"""A server's tools, read as far as the relay and the guard need."""

import hashlib
from functools import cached_property
from typing import Any

from msgspec import Raw

from keyspan.mcp import codec

MAX_TOOLS = 10_000
HEADER_MARK = b"x-mcp-header"
# The rest (icons, output schemas, _meta) differs between protocol versions, and tells a model nothing.
MEANING = ("name", "title", "description", "inputSchema", "annotations")


class Tool:
    def __init__(self, raw: Raw) -> None:
        self.raw = raw
        self.fields = codec.members(raw)
        self.name = codec.text(self.fields.get("name"))
        annotations = self.field("annotations")
        self.annotations: dict[str, Any] = annotations if isinstance(annotations, dict) else {}
        self.destructive = self.annotations.get("destructiveHint") is True
        self.read_only = self.annotations.get("readOnlyHint") is True and not self.destructive

    def field(self, name: str) -> Any:
        return codec.decode(self.fields.get(name))

    def meaning(self) -> bytes:
        return codec.canonical({name: self.field(name) for name in MEANING if name in self.fields})

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.meaning()).hexdigest()[:32]

    @cached_property
    def arguments(self) -> frozenset[str]:
        return frozenset(name for part in schema_parts(self.field("inputSchema")) for name in properties(part))

    @cached_property
    def marks_headers(self) -> bool:
        return HEADER_MARK in bytes(self.raw)

    @cached_property
    def has_bare_output(self) -> bool:
        """Whether its structured result may be other than an object, which only the modern era allows."""
        schema = codec.members(self.fields.get("outputSchema"))
        return bool(schema) and codec.text(schema.get("type")) != "object"


def schema_parts(schema: object) -> list[dict[str, Any]]:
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
        waiting += [part.get("then"), part.get("else"), _referred(schema, part.get("$ref"))]
    return parts


def properties(part: dict[str, Any]) -> dict[str, Any]:
    return found if isinstance(found := part.get("properties"), dict) else {}


def _referred(root: object, reference: object) -> object:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    for step in reference[2:].split("/"):
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root
