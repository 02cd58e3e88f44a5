"""Lists an account's spaces, and points a call at one of them."""

import re
from collections.abc import Sequence

from msgspec import Raw

from keyspan.config.catalog import SpaceSource
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.guard.arguments import text_of, values_at
from keyspan.guard.kinds import Invocation
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.mcp.tools import Tool, properties, schema_parts
from keyspan.model import UNREADABLE_SPACE, Space

_MOST_NAMED = 50


def source_of(config: ResolvedConnection) -> SpaceSource:
    """Return how a connection's spaces are listed, or raise if it has none."""
    if not config.provider.spaces:
        advice = "If it has them, name its catalog entry with --provider, or write one with a [spaces] table."
        raise Problem(f"Keyspan knows of no spaces for {config.name}.", advice)
    return config.provider.spaces


def read_spaces(answer: Message, source: SpaceSource) -> list[Space]:
    """Return the spaces in the result of the tool that lists them."""
    paths = [source.items] if isinstance(source.items, str) else source.items
    listed = next((items for path in paths if (items := results.items_at(answer, path)) is not None), None)
    if listed is None:
        raise Problem(f"The result of {source.tool} holds no list of spaces.", "Check the provider's catalog entry.")
    return [
        Space(
            id=space_id,
            name=results.text_at(item, source.name) or space_id,
            spellings=tuple(filter(None, (results.text_at(item, path) for path in source.spellings))),
        )
        for space_id, item in {results.text_at(item, source.id): item for item in listed}.items()
        if space_id
    ]


def space_called(typed: str, spaces: list[Space]) -> Space | None:
    """Return the space with this id, or the only one with this name."""
    found = (
        [space for space in spaces if space.id == typed]
        or [space for space in spaces if space.name == typed]
        or [space for space in spaces if space.name.casefold() == typed.casefold()]
        or _spelt(typed, spaces)
    )
    return found[0] if len(found) == 1 else None


def is_scoped(call: Invocation, source: SpaceSource) -> bool:
    """Whether a call takes or names a space."""
    return any(_schemas_at(call.tool, path) or _given(call, path) for path in source.paths(call.tool.name))


def named(layers: Sequence[Invocation], source: SpaceSource, known: Sequence[Space]) -> list[Space]:
    """Return the spaces that a call names, in any place where a server might read one."""
    values = (value for call in layers for path in source.paths(call.tool.name) for value in _given(call, path))
    found = (_resolve(text, known) for text in dict.fromkeys(map(text_of, values)))
    return list(dict.fromkeys(found))


def fill_in(call: Invocation, source: SpaceSource, space: Space, known: Sequence[Space]) -> None:
    """Put a space's id in a call's arguments, unless they name another there."""
    paths = source.paths(call.tool.name)
    path = next((path for path in paths if _schemas_at(call.tool, path)), source.argument)
    given, schemas = _given(call, path), _schemas_at(call.tool, path)
    if not (given or schemas) or any(_resolve(text_of(value), known).id != space.id for value in given):
        return
    *parents, name = path.split(".")
    holder: object = call.arguments
    for parent in parents:
        holder = holder.setdefault(parent, {}) if isinstance(holder, dict) else None
    if isinstance(holder, dict) and not isinstance(holder.get(name), list):
        for key in [key for key in holder if key.casefold() == name.casefold()]:  # Some servers ignore case.
            del holder[key]
        is_number = re.fullmatch(r"0|[1-9][0-9]*", space.id) and any(map(_takes_numbers, schemas))
        holder[name] = Raw(space.id) if is_number else space.id


def filled_argument(tool: Tool, source: SpaceSource | None) -> str | None:
    """Return the parameter that nobody has to give, since the space is filled in."""
    return next((path for path in source.paths(tool.name) if path in tool.arguments), None) if source else None


def optional_schema(tool: Tool, argument: str) -> object:
    """Return the tool's input schema with an argument no longer required."""
    schema = tool.field("inputSchema")
    for part in schema_parts(schema):
        if isinstance(required := part.get("required"), list) and argument in required:
            part["required"] = [name for name in required if name != argument]
    return schema


def mismatch(others: Sequence[Space], chosen: Space) -> str:
    """Return the sentence that says which other spaces a call names."""
    names = ", ".join(each.label for each in others[:3])
    return f"This call names another space, {names}, but the user chose {chosen.label}."


def candidates(spaces: list[Space] | None) -> str:
    """Return the sentence that names an account's spaces."""
    if not spaces:
        return "The server has listed no space."
    more = f", and {len(spaces) - _MOST_NAMED} more" if len(spaces) > _MOST_NAMED else ""
    return f"The spaces are: {', '.join(each.label for each in spaces[:_MOST_NAMED])}{more}."


def _given(call: Invocation, path: str) -> list[object]:
    return [value for value, _ in values_at(call.arguments, path) if value not in (None, "")]


def _resolve(text: str | None, known: Sequence[Space]) -> Space:
    if text is None or not text.isprintable():
        return UNREADABLE_SPACE
    found = [space for space in known if space.id == text] or _spelt(text, known)
    return found[0] if len(found) == 1 else Space(id=text, name=text)


def _spelt(text: str, known: Sequence[Space]) -> list[Space]:
    return [space for space in known if _plain(text) in map(_plain, space.spellings)]


def _plain(spelling: str) -> str:
    return spelling.casefold().removeprefix("https://").rstrip("/")


def _schemas_at(tool: Tool, path: str) -> list[object]:
    """Return the schemas that describe the argument at a dotted path."""
    if path.partition(".")[0] not in tool.arguments:
        return []
    schemas = [root := tool.input_schema]
    for step in path.split("."):
        described = (properties(part) for schema in schemas for part in schema_parts(schema, root))
        schemas = [each[step] for each in described if step in each]
    return schemas


def _takes_numbers(schema: object) -> bool:
    return isinstance(schema, dict) and schema.get("type") in ("integer", "number")
