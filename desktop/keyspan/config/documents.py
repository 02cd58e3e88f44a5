"""Reads the TOML files that users edit, and says where a mistake is."""

import tomllib
import unicodedata
from bisect import bisect_left
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from keyspan.errors import Problem
from keyspan.storage.files import TooNew
from keyspan.text import one_line, suggestion

Shape = TypeVar("Shape", bound=msgspec.Struct)
Keys = tuple[str, ...]

VERSION = 1
_LOOKALIKES = {
    **dict.fromkeys([0xA0, *range(0x2000, 0x200C), 0x202F, 0x3000, 0xFEFF], " "),
    **dict.fromkeys([0x201C, 0x201D, 0x201E], '"'),
    **dict.fromkeys([0x2018, 0x2019], "'"),
}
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


class Document:
    """One TOML file. Each mistake that it reports names its line."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._lines = text.split("\n")
        try:
            self.tables = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise self._stray_character() or self.mistake(f"{error}.") from None
        if not isinstance(version := self.tables.pop("version", VERSION), int):
            raise self.mistake("`version` should be a whole number.", "version")
        if version > VERSION:
            raise TooNew(path)

    def convert(self, table: object, shape: type[Shape], *keys: str) -> Shape:
        """Return a table as its struct. `keys` say where in the file it is."""
        try:
            return msgspec.convert(table, shape)
        except msgspec.ValidationError as error:
            what, keys = _fault(table, inspect.type_info(shape), keys) or (f"{error.__cause__ or error}.", keys)
            raise self.mistake(what, *keys) from None

    def mistake(self, what: str, *keys: str) -> Problem:
        """Return the failure for a mistake at a key. `what` is one or more sentences."""
        line = bisect_left(range(len(self._lines)), True, key=lambda count: self._defines(count, keys)) if keys else 0
        return self._mistake_at(line, what)

    def _mistake_at(self, line: int, what: str) -> Problem:
        where = f" on line {line}" if line else ""
        return Problem(f"{self._path} has a mistake{where}: {what}", "Correct it; Keyspan has left the file as it is.")

    def _defines(self, count: int, keys: tuple[str, ...]) -> bool:
        """Whether a key starts within so many lines. tomllib keeps no positions, so the start of the file is parsed."""
        parsed = (_parse(self._lines[:end]) for end in range(count, len(self._lines) + 1))
        value: Any = next(tables for tables in parsed if tables is not None)
        for key in keys:
            value = value[-1] if isinstance(value, list) and value else value
            if not isinstance(value, dict) or (value := value.get(key)) is None:
                return False
        return True

    def _stray_character(self) -> Problem | None:
        """Return the mistake of a character that looks like a space or a quote, as text pasted from a page has."""
        plain = [line.translate(_LOOKALIKES) for line in self._lines]
        suspects = [index for index, line in enumerate(self._lines) if line != plain[index]][:50]
        for index in suspects if _parse(plain) is not None else ():
            if _parse([*plain[:index], line := self._lines[index], *plain[index + 1 :]]) is None:
                stray = next(each for each in line if ord(each) in _LOOKALIKES)
                fix = f"Type a plain {'quote' if _LOOKALIKES[ord(stray)].strip() else 'space'} in its place."
                return self._mistake_at(index + 1, f"it holds a {unicodedata.name(stray).lower()}. {fix}")
        return None


def _parse(lines: list[str]) -> dict[str, Any] | None:
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError:
        return None


def _fault(value: Any, expected: inspect.Type, keys: Keys) -> tuple[str, Keys] | None:
    """Describe the first part of `value` that is not of its type, and return its keys too."""
    name = f"`{one_line('.'.join(keys))}`" if keys else "the file"
    parts: list[tuple[Any, inspect.Type, Keys]] = []
    match expected, value:
        case inspect.UnionType(types=types), _:
            faults = [_fault(value, each, keys) for each in types]
            return faults[0] if all(faults) else None
        case inspect.StructType(fields=fields), dict():
            known = {field.encode_name: field for field in fields}
            if unknown := next((key for key in value if key not in known), None):
                return f"{name} has an unknown key, `{one_line(unknown)}`.{suggestion(unknown, known)}", (
                    *keys,
                    unknown,
                )
            if missing := next((key for key in known if known[key].required and key not in value), None):
                return f"{name} has no `{missing}`.", keys
            parts = [(item, known[key].type, (*keys, key)) for key, item in value.items()]
            if not any(_fault(*part) for part in parts):
                return _refusal(value, expected.cls, name, keys)
        case inspect.DictType(value_type=item_type), dict():
            parts = [(item, item_type, (*keys, key)) for key, item in value.items()]
        case inspect.ListType(item_type=item_type) | inspect.VarTupleType(item_type=item_type), list():
            parts = [(item, item_type, keys) for item in value]
        case inspect.EnumType(cls=words), _:
            if str(value).strip().lower() not in map(str, words):
                return f"{one_line(repr(value))} in {name} is not one of: {', '.join(map(str, words))}.", keys
        case inspect.FloatType(gt=above, le=most), int() | float() if (above or 0) < value <= (most or value):
            pass
        case (inspect.StrType(), str()) | (inspect.BoolType(), bool()) | (inspect.AnyType(), _):
            pass
        case _:
            return f"{name} should be {_EXPECTED.get(type(expected), 'a table')}.", keys
    return next(filter(None, (_fault(*part) for part in parts)), None)


def _refusal(table: object, shape: type[msgspec.Struct], name: str, keys: Keys) -> tuple[str, Keys] | None:
    """Describe what a struct's own checks find in a table whose values are all of their types."""
    try:
        msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        return f"in {name}, {error.__cause__ or error}.", keys
    return None
