"""TOML, where an entry may be a table, an inline table, or dotted keys."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit.exceptions

from keyspan.assistants.formats import Format, ParseError, splice_lines

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"|''' r"""'''.*?'{3,5}|'[^']*'|#[^\n]*|[][{}\n]|\Z""", re.DOTALL
)
_KEY = re.compile(r"""[\s\[]*((?:"(?:\\.|[^"\\])*"|'[^']*'|[^]="'#])+)[]=]""")


class _Statement(NamedTuple):
    """A table's header, or a key with its value. It spans whole lines."""

    path: tuple[str, ...]
    table: tuple[str, ...]
    start: int
    end: int
    is_header: bool


class Toml(Format):
    """Edits TOML by replacing whole statements."""

    def parse(self, text: str) -> Any:
        try:
            return tomlkit.parse(text).unwrap()
        except tomlkit.exceptions.ParseError as error:
            raise ParseError(error.line, "this is not valid TOML") from None
        except tomlkit.exceptions.TOMLKitError:
            raise ParseError(_repeated_line(text), "a key is given twice") from None

    def put(self, text: str, section: str, name: str, entry: dict[str, Any]) -> str:
        statements = list(_statements(text))
        if inline := _inline_section(statements, section):
            return _edit_inline(text, inline, section, name, entry)
        lines = [f"[{tomlkit.key([section, name]).as_string()}]", *(_pair(*item) for item in entry.items())]
        old = _spans(statements, section, name)
        if old and old[0].is_header:
            return splice_lines(_cut(text, old[1:]), old[0].start, old[0].end, lines)
        text = _cut(text, old)
        neighbours = [statement.end for statement in _statements(text) if statement.table[:1] == (section,)]
        at = max(neighbours, default=len(text))
        return splice_lines(text, at, at, ["", *lines] if at else lines)

    def remove(self, text: str, section: str, name: str) -> str:
        statements = list(_statements(text))
        if inline := _inline_section(statements, section):
            return _edit_inline(text, inline, section, name, None)
        return _cut(text, _spans(statements, section, name))


def _statements(text: str) -> Iterator[_Statement]:
    table: tuple[str, ...] = ()
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth or token[0] not in ("\n", ""):
            continue
        source = text[start : token.end()]
        if key := _KEY.match(source):
            path = _path(key[1])
            if is_header := source.lstrip().startswith("["):
                table, path = path, ()
            yield _Statement(table + path, table, start, token.end(), is_header)
        start = token.end()


def _path(key: str) -> tuple[str, ...]:
    path: tuple[str, ...] = ()
    data: Any = tomlkit.parse(f"{key}=0").unwrap()
    while data:
        [(part, data)] = data.items()
        path += (part,)
    return path


def _spans(statements: list[_Statement], section: str, name: str) -> list[_Statement]:
    """Return the entry's statements. Each of its tables counts as one, with the comments inside it."""
    spans: list[_Statement] = []
    for statement in statements:
        if statement.path[:2] != (section, name):
            continue
        if len(statement.table) > 1 and not statement.is_header:
            spans[-1] = spans[-1]._replace(end=statement.end)
        else:
            spans.append(statement)
    return spans


def _cut(text: str, spans: list[_Statement]) -> str:
    for span in reversed(spans):
        blank_line = re.search(r"(?<=\n)\r?\n\Z", text[: span.start]) if span.is_header else None
        text = splice_lines(text, blank_line.start() if blank_line else span.start, span.end, [])
    return text


def _inline_section(statements: list[_Statement], section: str) -> _Statement | None:
    return next((found for found in statements if found.path == (section,) and not found.is_header), None)


def _edit_inline(text: str, statement: _Statement, section: str, name: str, entry: dict[str, Any] | None) -> str:
    """Rewrite a section that is an inline table, since no header can extend one."""
    document: Any = tomlkit.parse(text[statement.start : statement.end])
    if entry is None:
        del document[section][name]
    else:
        document[section][name] = _inline(entry)
    return text[: statement.start] + tomlkit.dumps(document) + text[statement.end :]


def _pair(key: str, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {_inline(value).as_string()}"


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def _repeated_line(text: str) -> int:
    """Find the line that repeats a key, which tomlkit does not report."""
    seen = set()
    for statement in _statements(text):
        if statement.path in seen:
            return text.count("\n", 0, statement.start) + 1
        seen.add(statement.path)
    return 1
