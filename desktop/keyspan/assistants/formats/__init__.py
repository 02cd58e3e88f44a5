"""Edits one entry in a config file's text, and leaves every other character as it is.

The round-trip libraries reflow what they did not change, so here they only parse; an edit is a splice.
"""

import re
from typing import Any, Protocol

_LINE_END = re.compile(r"\r\n|\n|\r")


class ParseError(Exception):
    """The text cannot be parsed. The reason quotes no value from it, since any may be a secret."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line


class Format(Protocol):
    """A file format whose entries can be edited in place. `section` is the top-level key that holds them."""

    def parse(self, text: str) -> Any:
        """Return plain data, or None for a text that holds none. Raises ParseError."""

    def put(self, text: str, section: str, name: str, entry: dict[str, Any]) -> str:
        """Add an entry after the others, or replace the one of that name where it stands."""

    def remove(self, text: str, section: str, name: str) -> str:
        """Remove an entry that is there."""


def newline_of(text: str) -> str:
    """Return the line end that the text uses."""
    found = _LINE_END.search(text)
    return found[0] if found else "\n"


def line_start(text: str, index: int) -> int:
    """Return where the line that holds `index` starts."""
    return max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1


def next_line(text: str, index: int) -> int:
    """Return where the line after the one that holds `index` starts, or the text's end."""
    found = _LINE_END.search(text, index)
    return found.end() if found else len(text)


def splice_lines(text: str, start: int, end: int, lines: list[str]) -> str:
    """Replace whole lines. A text that lacks a last line end still lacks it."""
    newline = newline_of(text)
    before, after = text[:start], text[end:]
    if after or not text or text.endswith(("\n", "\r")):
        return before + "".join(line + newline for line in lines) + after
    kept = [before.removesuffix(newline)] if before else []
    return newline.join(kept + lines)
