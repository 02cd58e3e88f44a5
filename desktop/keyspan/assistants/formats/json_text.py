"""JSON, with or without comments and trailing commas."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from keyspan.assistants.formats import Format, ParseError, line_start, newline_of, next_line, splice_lines

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENTS = re.compile(rf"({_STRING})|//[^\r\n]*|/\*(?s:.*?)\*/")
_TRAILING_COMMAS = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_BETWEEN = re.compile(r"[\s,:]*")
_COMMA = re.compile(r"\s*,")
_INDENT = re.compile(r"[ \t]*")
_LINE_REST = re.compile(r"[ \t]*(?=[\r\n])")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


@dataclass(frozen=True)
class Json(Format):
    """Edits JSON, following the indentation around the entry."""

    comments: bool
    inside: tuple[str, ...] = ()
    """The keys that lead to the object which holds the section. Each must be there."""

    def parse(self, text: str) -> Any:
        with suppress(json.JSONDecodeError):  # Much quicker, and the largest files are plain JSON.
            return json.loads(text)
        plain = _plain(text)
        if plain != text and not self.comments:
            first = next(index for index, character in enumerate(text) if character != plain[index])
            extra = "a trailing comma" if text[first] == "," else "a comment"
            raise ParseError(text.count("\n", 0, first) + 1, f"{extra}, which plain JSON does not allow")
        try:
            return json.loads(plain) if plain.strip() else None
        except json.JSONDecodeError as error:
            raise ParseError(error.lineno, f"{error.msg}: column {error.colno}") from None

    def put(self, text: str, section: str, name: str, entry: dict[str, Any]) -> str:
        if not self._standard(text).strip():
            text = splice_lines(text, len(text), len(text), ["{}"])
        container = self._container(text)
        servers = container.child(section)
        return servers.put(name, entry) if servers else container.put(section, {name: entry})

    def remove(self, text: str, section: str, name: str) -> str:
        while (servers := self._container(text).child(section)) and (member := servers.member(name)):
            text = servers.remove(member)
        return text

    def _standard(self, text: str) -> str:
        return _plain(text) if self.comments else text

    def _container(self, text: str) -> "_Object":
        plain = self._standard(text)
        container = _Object(text, plain, plain.index("{"))
        for key in self.inside:
            inner = container.child(key)
            assert inner
            container = inner
        return container


class _Object:
    """The positions of one object's members. `plain` is the text with comments and trailing commas blanked."""

    def __init__(self, text: str, plain: str, start: int, parent: "_Object | None" = None) -> None:
        self.text, self.plain, self.start = text, plain, start
        self.members: list[_Member] = []
        index = _skip(_BETWEEN, plain, start + 1)
        while plain[index] != "}":
            name, after = _DECODER.raw_decode(plain, index)
            value = _skip(_BETWEEN, plain, after)
            _, end = _DECODER.raw_decode(plain, value)
            self.members.append(_Member(name, index, value, end))
            index = _skip(_BETWEEN, plain, end)
        self.close = index
        self.on_one_line: bool = (
            line_start(text, self.close) <= start if self.members else bool(parent and parent.on_one_line)
        )
        first = self._indent_at(self.members[0].start) if self.members else ""
        self.step: str = first.removeprefix(self._indent_at(start)) or (parent.step if parent else "  ")

    def member(self, name: str) -> _Member | None:
        """Return the member of this name. Of several, the last counts."""
        return next((member for member in reversed(self.members) if member.name == name), None)

    def child(self, name: str) -> "_Object | None":
        member = self.member(name)
        if member and self.plain[member.value] == "{":
            return _Object(self.text, self.plain, member.value, self)
        return None

    def put(self, name: str, value: Any) -> str:
        text = self.text
        if old := self.member(name):
            return text[: old.value] + self._render(value, self._indent_at(old.start)) + text[old.end :]
        outer = self._indent_at(self.start)
        last = self.members[-1] if self.members else None
        indent = self._indent_at(last.start) if last else outer + self.step
        new = f"{json.dumps(name, ensure_ascii=False)}: {self._render(value, indent)}"
        # After any comment, which stays with the member that it follows.
        at = _skip(_LINE_REST, text, len(text[: self.close].rstrip()))
        newline = newline_of(text[at:] + newline_of(text))
        lead = " " * bool(last) if self.on_one_line else newline + indent
        if last is None:
            closes_here = not self.on_one_line and line_start(text, self.close) <= at
            return text[:at] + lead + new + (newline + outer) * closes_here + text[at:]
        if self._comma_after(last):
            return text[:at] + lead + new + "," + text[at:]
        return text[: last.end] + "," + text[last.end : at] + lead + new + text[at:]

    def remove(self, member: _Member) -> str:
        text = self.text
        position = self.members.index(member)
        comma = self._comma_after(member) or (position and self._comma_after(self.members[position - 1]))
        start, end = member.start, member.end
        if comma == end:
            comma, end = 0, end + 1
        first, following = line_start(text, start), next_line(text, end)
        if not text[first:start].strip() and not text[end:following].strip():
            start, end = first, following
        elif position and text[start - 1] == " ":
            start -= 1
        if len(self.members) == 1 and not (text[self.start + 1 : start] + text[end : self.close]).strip():
            start, end = self.start + 1, self.close
        for cut, resume in sorted([(start, end), *([(comma, comma + 1)] if comma else [])], reverse=True):
            text = text[:cut] + text[resume:]
        return text

    def _comma_after(self, member: _Member) -> int:
        """Return the index of the comma after a member, or 0."""
        found = _COMMA.match(_blank(_COMMENTS, self.text[member.end : self.close]))
        return member.end + found.end() - 1 if found else 0

    def _indent_at(self, index: int) -> str:
        start = line_start(self.text, index)
        return self.text[start : _skip(_INDENT, self.text, start)]

    def _render(self, value: Any, indent: str) -> str:
        rendered = json.dumps(value, ensure_ascii=False, indent=None if self.on_one_line else self.step)
        return rendered.replace("\n", newline_of(self.text) + indent)


def _plain(text: str) -> str:
    """Return standard JSON in which everything is where it was."""
    return _blank(_TRAILING_COMMAS, _blank(_COMMENTS, text))


def _blank(unwanted: re.Pattern[str], text: str) -> str:
    return unwanted.sub(lambda match: match[1] or re.sub(r"[^\r\n]", " ", match[0]), text)


def _skip(pattern: re.Pattern[str], text: str, index: int) -> int:
    found = pattern.match(text, index)
    return found.end() if found else index
