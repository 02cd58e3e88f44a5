"""Points a call at the chosen space. No I/O."""

import re
from typing import Any

from msgspec import Raw

from keyspan.guard.calls import not_an_object
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import Tool, properties, schema_parts
from keyspan.model import Space
from keyspan.text import one_line

_LISTED = 50


def is_scoped(tool: Tool, request: Message, argument: str) -> bool:
    return argument in tool.arguments or bool(_spellings(request, argument))


def names_another(request: Message, argument: str, space: Space) -> bool:
    named = map(codec.decode, _spellings(request, argument).values())
    return any(value not in (None, "") and str(value) != space.id for value in named)


def fill(tool: Tool, request: Message, argument: str, space: Space) -> Message:
    given = request.params.get("arguments")
    if given and bytes(memoryview(given)[:1]) not in (b"{", b"n"):
        raise not_an_object()
    spellings = _spellings(request, argument)
    arguments: dict[str, Any] = {name: value for name, value in codec.members(given).items() if name not in spellings}
    is_number = re.fullmatch(r"0|[1-9][0-9]*", space.id) and _takes_numbers(tool, argument)
    return request.with_params(arguments=arguments | {argument: Raw(space.id) if is_number else space.id})


def optional_schema(tool: Tool, argument: str) -> object:
    """Return the tool's input schema with the space no longer required."""
    schema = tool.field("inputSchema")
    for part in schema_parts(schema):
        if isinstance(required := part.get("required"), list) and argument in required:
            part["required"] = [name for name in required if name != argument]
    return schema


def label(space: Space) -> str:
    return one_line(space.id if space.name == space.id else f"{space.name} ({space.id})")


def candidates(spaces: list[Space]) -> str:
    more = f", and {len(spaces) - _LISTED} more" if len(spaces) > _LISTED else ""
    return (
        f"The spaces are: {', '.join(map(label, spaces[:_LISTED]))}{more}." if spaces else "The account has no space."
    )


def _spellings(request: Message, argument: str) -> dict[str, Raw]:
    """Some servers match names whatever their case."""
    arguments = codec.members(request.params.get("arguments"))
    return {name: value for name, value in arguments.items() if name.casefold() == argument.casefold()}


def _takes_numbers(tool: Tool, argument: str) -> bool:
    described = [properties(part).get(argument) for part in schema_parts(tool.field("inputSchema"))]
    return any(isinstance(schema, dict) and schema.get("type") in ("integer", "number") for schema in described)
