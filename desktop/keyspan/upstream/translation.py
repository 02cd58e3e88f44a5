"""Turns a legacy assistant's messages into modern ones, and a modern server's results into legacy ones."""

import secrets
from typing import Any

from msgspec import Raw

from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import (
    CAPABILITIES_KEY,
    CLIENT_KEY,
    FEATURES,
    IDENTITY,
    LEGACY_VERSIONS,
    MODERN_VERSION,
    SERVER_KEY,
    VERSION_KEY,
)
from keyspan.mcp.tools import Tool


def legacy_version(hello: Message) -> str:
    """Return the version to agree on when there is no legacy server to ask."""
    asked = codec.text(hello.params.get("protocolVersion"))
    return asked if asked in LEGACY_VERSIONS else LEGACY_VERSIONS[-1]


def request_meta(hello: Message) -> dict[str, object]:
    return {
        VERSION_KEY: MODERN_VERSION,
        CLIENT_KEY: hello.params.get("clientInfo", IDENTITY),
        CAPABILITIES_KEY: _without_tasks(hello.params.get("capabilities")),
    }


def welcome(hello: Message, discovered: dict[str, Raw]) -> Message:
    result = {
        "protocolVersion": legacy_version(hello),
        "capabilities": _without_tasks(discovered.get("capabilities")),
        "serverInfo": codec.members(discovered.get("_meta")).get(SERVER_KEY, IDENTITY),
    }
    return messages.result(hello, result | {name: discovered[name] for name in ["instructions"] if name in discovered})


def wanted_notifications(capabilities: dict[str, Raw], resources: set[str]) -> dict[str, object]:
    """Return the filter for `subscriptions/listen`; empty if there is nothing to hear."""
    wanted: dict[str, object] = {
        f"{feature}ListChanged": True
        for feature in FEATURES
        if codec.decode(codec.members(capabilities.get(feature)).get("listChanged")) is True
    }
    return wanted | {"resourceSubscriptions": sorted(resources)} if resources else wanted


def input_request(asked: Raw) -> Message:
    fields = codec.members(asked)
    params: dict[str, Any] = codec.members(fields.get("params"))
    if codec.text(params.get("mode")) == "url":
        params.setdefault("elicitationId", secrets.token_hex(16))
    return messages.request(codec.text(fields.get("method")), params)


def legacy_tool_result(answer: Message, tool: Tool | None) -> Message:
    content = answer.structured_content
    if not content or (memoryview(content)[0] == ord("{") and not (tool and tool.has_bare_output)):
        return answer
    return answer.replace(result=answer.result() | {"structuredContent": {"result": content}})


def legacy_output_schema(tool: Tool) -> dict[str, object]:
    """Wrap it as `legacy_tool_result` wraps the value, and move its references with it."""
    schema = codec.encode(tool.field("outputSchema"))
    for end in (b"/", b'"'):
        schema = schema.replace(b'"$ref":"#' + end, b'"$ref":"#/properties/result' + end)
    return {"type": "object", "properties": {"result": Raw(schema)}, "required": ["result"]}


def _without_tasks(capabilities: Raw | None) -> dict[str, object]:
    """The eras' tasks differ too much to translate."""
    kept: dict[str, Any] = codec.members(capabilities)
    kept.pop("tasks", None)
    if extensions := codec.members(kept.get("extensions")):
        extensions.pop("io.modelcontextprotocol/tasks", None)
        kept["extensions"] = extensions
    return kept
