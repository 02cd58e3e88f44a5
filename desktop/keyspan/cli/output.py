"""Everything that the CLI prints goes through here, so that a server's text never drives the terminal."""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import click
import msgspec

from keyspan.text import one_line, visible

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_GAP = "  "
_INDENT = "    "
_NARROWEST = 24
"""The last column, which is mostly prose, is cut down to this before it gets a line of its own."""


class Coloured(NamedTuple):
    text: str
    colour: str | None


class _Band(NamedTuple):
    """The columns that share a line."""

    indent: str
    widths: dict[int, int]


def show(text: str, colour: str | None = None) -> None:
    """Print a result."""
    click.echo(_styled(visible(text), fg=colour))


def say(text: str = "", colour: str | None = None, *, bold: bool = False, end: str = "\n") -> None:
    """Print a message."""
    click.echo(_styled(visible(text), fg=colour, bold=bold) + end, err=True, nl=False)


def warn(text: str, *, label: str = "Note", remedy: str = "") -> None:
    say(f"{label}:", "red" if label == "Error" else "yellow", end=" ")
    say(f"{text}\n{remedy}".strip())


def show_json(value: Any) -> None:
    show_json_text(msgspec.json.encode(value).decode())


def show_json_text(text: str, indent: int = 2) -> None:
    """Never parsed into values, so large numbers stay exact. It is ASCII, so it holds no control character."""
    click.echo(
        re.sub(r"[^\x00-\x7e]+", lambda match: json.dumps(match[0])[1:-1], msgspec.json.format(text, indent=indent))
    )


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str | Coloured]]) -> None:
    """Empty columns are left out. In a pipe a row is one line, so that grep works.

    In a terminal, columns that do not fit go onto further lines, and a line that is still too long is cut.
    Not rich's tables: they take seconds over ten thousand rows.
    """
    header = [Coloured(heading.upper(), None) for heading in headings]
    cells = [[_cell(cell) for cell in row] for row in rows]
    widths = {
        index: max(_width(row[index].text) for row in [header, *cells])
        for index in range(len(header))
        if any(row[index].text for row in cells)
    }
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    bands = _bands(widths, room)
    lines = (_line(row, band, bold=row is header) for row in [header, *cells] for band in bands)
    click.echo("\n".join(filter(None, lines)))


@contextmanager
def spinner(text: str) -> Iterator[None]:
    """Show that something is under way, at a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(one_line(text))):
        yield


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"


def clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def listing(as_json: bool, items: Sequence[Any], headings: Sequence[str], row: Callable[[Any], Any], none: str) -> None:
    """Print `items` as JSON or as a table, or else say `none`."""
    if as_json:
        show_json(items)
    elif items:
        show_table(headings, [row(item) for item in items])
    else:
        say(none)


def _bands(widths: dict[int, int], room: int) -> list[_Band]:
    bands, left = [_Band("", {})], room
    for index, width in widths.items():
        if bands[-1].widths and left < (min(width, _NARROWEST) if index == max(widths) else width):
            bands.append(_Band(_INDENT, {}))
            left = room - len(_INDENT)
        bands[-1].widths[index] = max(min(width, left), 1)
        left -= width + len(_GAP)
    return bands


def _line(row: Sequence[Coloured], band: _Band, *, bold: bool) -> str:
    parts = []
    for index, width in band.widths.items():
        text = _cut(row[index].text, width)
        parts.append(_styled(text, fg=row[index].colour, bold=bold) + " " * (width - _width(text)))
    return (band.indent + _GAP.join(parts)).rstrip()


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[:width]
    while _width(text) >= width:
        text = text[:-1]
    return text + "…"


def _cell(cell: str | Coloured) -> Coloured:
    text, colour = cell if isinstance(cell, Coloured) else (cell, None)
    return Coloured(one_line(text, 500), colour)


def _styled(text: str, *, fg: str | None, bold: bool = False) -> str:
    """click takes the styles out again if the stream is not a terminal."""
    if not text or not (fg or bold) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return click.style(text, fg=fg, bold=bold or None)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
