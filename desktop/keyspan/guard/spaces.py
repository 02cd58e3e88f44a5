"""Lists an account's spaces, and points a call at one of them."""

import re
from collections.abc import Mapping

from msgspec import Raw

from keyspan.config.catalog import SpaceSource
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.mcp import codec, results
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import Tool, not_an_object, properties, schema_parts
from keyspan.model import Space
from keyspan.text import one_line

_MOST_NAMED = 50


def source_of(config: ResolvedConnection) -> SpaceSource:
    """Return how a connection's spaces are listed, or raise if it has none."""
    if not config.provider.spaces:
        advice = "If it has them, name its catalog entry with --provider, or write one with a [spaces] table."
        raise Problem(f"Keyspan knows of no spaces for {config.name}.", advice)
    return config.provider.spaces


def read_spaces(answer: Message, source: SpaceSource) -> list[Space]:
    """Return the spaces in the result of the tool that lists them."""
    if (listed := results.items_at(answer, source.items)) is None:
        raise Problem(f"The result of {source.tool} holds no list of spaces.", "Check the provider's catalog entry.")
    names = {results.text_at(item, source.id): results.text_at(item, source.name) for item in listed}
    return [Space(id=space_id, name=name or space_id) for space_id, name in names.items() if space_id]


def space_called(typed: str, spaces: list[Space]) -> Space | None:
    """Return the space with this id, or the only one with this name."""
    found = (
        [space for space in spaces if space.id == typed]
        or [space for space in spaces if space.name == typed]
        or [space for space in spaces if space.name.casefold() == typed.casefold()]
    )
    return found[0] if len(found) == 1 else None


def is_scoped(tool: Tool, arguments: Mapping[str, Raw], source: SpaceSource) -> bool:
    """Whether a call takes or names a space."""
    return source.argument in tool.arguments or bool(_spellings(arguments, source))


def names_another(arguments: Mapping[str, Raw], source: SpaceSource, space: Space) -> bool:
    """Whether a call names any other space than this one."""
    named = (codec.decode(arguments[name]) for name in _spellings(arguments, source))
    return any(value not in (None, "") and str(value) != space.id for value in named)


def fill_in(request: Message, tool: Tool, source: SpaceSource, space: Space) -> Message:
    """Return the call with the space's id as its argument."""
    given = request.params.get("arguments")
    if given and bytes(memoryview(given)[:1]) not in (b"{", b"n"):
        raise not_an_object()
    arguments = codec.members(given)
    for name in _spellings(arguments, source):
        del arguments[name]
    is_number = re.fullmatch(r"0|[1-9][0-9]*", space.id) and _takes_numbers(tool, source.argument)
    return request.with_params(arguments={**arguments, source.argument: Raw(space.id) if is_number else space.id})


def optional_schema(tool: Tool, source: SpaceSource) -> object:
    """Return the tool's input schema with the space no longer required."""
    schema = tool.field("inputSchema")
    for part in schema_parts(schema):
        if isinstance(required := part.get("required"), list) and source.argument in required:
            part["required"] = [name for name in required if name != source.argument]
    return schema


def label(space: Space) -> str:
    """Return a space's name and id, for a message."""
    return one_line(space.id if space.name == space.id else f"{space.name} ({space.id})")


def candidates(spaces: list[Space] | None) -> str:
    """Return the sentence that names an account's spaces."""
    if not spaces:
        return "The account has no space."
    more = f", and {len(spaces) - _MOST_NAMED} more" if len(spaces) > _MOST_NAMED else ""
    return f"The spaces are: {', '.join(map(label, spaces[:_MOST_NAMED]))}{more}."


def _spellings(arguments: Mapping[str, Raw], source: SpaceSource) -> list[str]:
    """Return the keys that name the space. Some servers match keys whatever their case."""
    return [name for name in arguments if name.casefold() == source.argument.casefold()]


def _takes_numbers(tool: Tool, argument: str) -> bool:
    described = [properties(part).get(argument) for part in schema_parts(tool.field("inputSchema"))]
    return any(isinstance(schema, dict) and schema.get("type") in ("integer", "number") for schema in described)
