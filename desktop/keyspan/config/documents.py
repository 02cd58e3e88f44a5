"""Reads the TOML files that users edit, and says where a mistake is."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from keyspan.errors import Problem
from keyspan.storage.files import TooNew
from keyspan.text import one_line, suggestion

Shape = TypeVar("Shape", bound=msgspec.Struct)

VERSION = 1
_EXPECTED = {
    inspect.StrType: "text in quotes",
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.FloatType: "a number above 0, and not a huge one",
    inspect.ListType: "a list in square brackets",
    inspect.VarTupleType: "a list in square brackets",
}


class Table(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True, omit_defaults=True):
    """A TOML table. A misspelt key is an error, since ignoring it could drop a rule."""


def mistake(path: Path, what: str) -> Problem:
    """Return the failure for a mistake in a file. `what` is one or more sentences."""
    return Problem(f"{path} has a mistake: {what}", "Correct it; Keyspan has left the file as it is.")


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """Return a file's tables, less its `version`."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise mistake(path, f"{error}.") from None
    if not isinstance(version := document.pop("version", VERSION), int):
        raise mistake(path, "`version` should be a whole number.")
    if version > VERSION:
        raise TooNew(path)
    return document


def convert(table: object, shape: type[Shape], path: Path, *keys: str) -> Shape:
    """Return a table as its struct. `keys` say where in the file it is."""
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        raise mistake(path, _fault(table, inspect.type_info(shape), keys) or f"{error.__cause__ or error}.") from None


def _fault(value: Any, expected: inspect.Type, keys: tuple[str, ...]) -> str | None:
    """Describe the first part of `value` that is not of its type."""
    name = f"`{one_line('.'.join(keys))}`" if keys else "the file"
    parts: list[tuple[Any, inspect.Type, tuple[str, ...]]] = []
    match expected, value:
        case inspect.UnionType(types=types), _:
            return _fault(value, types[0], keys)  # The other is None, which TOML cannot spell.
        case inspect.StructType(fields=fields), dict():
            known = {field.encode_name: field for field in fields}
            if unknown := next((key for key in value if key not in known), None):
                return f"{name} has an unknown key, `{one_line(unknown)}`.{suggestion(unknown, known)}"
            if missing := next((key for key in known if known[key].required and key not in value), None):
                return f"{name} has no `{missing}`."
            parts = [(item, known[key].type, (*keys, key)) for key, item in value.items()]
        case inspect.DictType(value_type=item_type), dict():
            parts = [(item, item_type, (*keys, key)) for key, item in value.items()]
        case inspect.ListType(item_type=item_type) | inspect.VarTupleType(item_type=item_type), list():
            parts = [(item, item_type, keys) for item in value]
        case inspect.EnumType(cls=words), _:
            if str(value).strip().lower() not in map(str, words):
                return f"{one_line(repr(value))} in {name} is not one of: {', '.join(map(str, words))}."
        case inspect.FloatType(gt=above, le=most), int() | float() if (above or 0) < value <= (most or value):
            pass
        case (inspect.StrType(), str()) | (inspect.BoolType(), bool()) | (inspect.AnyType(), _):
            pass
        case _:
            return f"{name} should be {_EXPECTED.get(type(expected), 'a table')}."
    return next(filter(None, (_fault(*part) for part in parts)), None)
