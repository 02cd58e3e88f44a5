"""What every format offers, and the handling of lines that they share."""

import re
from typing import Any, Protocol

_LINE_END = re.compile(r"\r\n|\n|\r")


class Malformed(Exception):
    """The text cannot be parsed. The reason quotes no value from it, since any may be a secret."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line


class Format(Protocol):
    def parse(self, text: str) -> Any:
        """Return plain data, or None for a text that holds none. Raises Malformed."""

    def put(self, text: str, section: str, name: str, entry: dict[str, Any]) -> str:
        """Add an entry after the others, or replace the one of that name where it stands."""

    def drop(self, text: str, section: str, name: str) -> str:
        """Remove an entry that is there."""


def newline_of(text: str) -> str:
    found = _LINE_END.search(text)
    return found[0] if found else "\n"


def line_start(text: str, index: int) -> int:
    return max(text.rfind("\n", 0, index), text.rfind("\r", 0, index)) + 1


def next_line(text: str, index: int) -> int:
    """Where the line after the one that holds `index` starts, or the text's end."""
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
