"""Reads from and writes to the terminal, or to the pipes in its place.

All output goes through here, so that a server's text never drives the terminal. Nothing prompts unless stdin is one.
"""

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

from keyspan.errors import Problem
from keyspan.text import one_line, visible

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_GAP = "  "
_INDENT = "    "
_NARROWEST = 24  # The last column, which is mostly prose, is cut down to this before it gets a line of its own.


class Coloured(NamedTuple):
    """A table's cell that has a colour."""

    text: str
    colour: str | None


class _LineLayout(NamedTuple):
    """The columns that share one line of a row, with their widths by index."""

    indent: str
    widths: dict[int, int]


def show(text: str, colour: str | None = None) -> None:
    """Print a result, to stdout."""
    click.echo(_styled(visible(text), fg=colour))


def say(text: str = "", colour: str | None = None, *, bold: bool = False, end: str = "\n") -> None:
    """Print a message, to stderr."""
    click.echo(_styled(visible(text), fg=colour, bold=bold) + end, err=True, nl=False)


def warn(text: str, *, label: str = "Note") -> None:
    """Print a message that the user should not miss."""
    say(f"{label}:", "yellow", end=" ")
    say(text)


def error(what: str, remedy: str = "") -> None:
    """Print what went wrong, and what to do about it."""
    say("Error:", "red", end=" ")
    say(f"{what}\n{remedy}".strip())


def show_json(value: Any) -> None:
    """Print a value as JSON."""
    show_json_text(msgspec.json.encode(value).decode())


def show_json_text(text: str, indent: int = 2) -> None:
    """Print JSON text as ASCII, with no control character. It is not parsed, so large numbers stay exact."""
    formatted = msgspec.json.format(text, indent=indent)
    click.echo(re.sub(r"[^\x00-\x7e]+", lambda match: json.dumps(match[0])[1:-1], formatted))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str | Coloured]]) -> None:
    """Print a table without its empty columns. In a pipe a row is one line, so that grep works.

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
    layouts = _lay_out(widths, room)
    lines = (_line(row, layout, bold=row is header) for row in [header, *cells] for layout in layouts)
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


def format_age(moment: float) -> str:
    """Return how long ago a Unix time was, such as "5 min ago"."""
    seconds = time.time() - moment
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"


def format_time(moment: float) -> str:
    """Return a Unix time as the local date and time."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def show_list(as_json: bool, items: Any, headings: Sequence[str], row: Callable[..., Any], empty: str) -> None:
    """Print a list or a dict as JSON, or as a table with a row for each item or key. If there are none, say `empty`."""
    if as_json:
        show_json(items)
    elif items:
        show_table(headings, [row(item) for item in items])
    else:
        say(empty)


def _lay_out(widths: dict[int, int], room: int) -> list[_LineLayout]:
    layouts, left = [_LineLayout("", {})], room
    for index, width in widths.items():
        if layouts[-1].widths and left < (min(width, _NARROWEST) if index == max(widths) else width):
            layouts.append(_LineLayout(_INDENT, {}))
            left = room - len(_INDENT)
        layouts[-1].widths[index] = max(min(width, left), 1)
        left -= width + len(_GAP)
    return layouts


def _line(row: Sequence[Coloured], layout: _LineLayout, *, bold: bool) -> str:
    parts = []
    for index, width in layout.widths.items():
        text = _cut(row[index].text, width)
        parts.append(_styled(text, fg=row[index].colour, bold=bold) + " " * (width - _width(text)))
    return (layout.indent + _GAP.join(parts)).rstrip()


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
    """Add colour and weight, which click takes out again if the stream is not a terminal."""
    if not text or not (fg or bold) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return click.style(text, fg=fg, bold=bold or None)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def at_terminal() -> bool:
    """Whether stdin is a terminal, so that the user can be asked."""
    return sys.stdin is not None and sys.stdin.isatty()


def decode_utf8(given: bytes) -> str:
    """Decode an argument or piped input, refusing any other encoding."""
    try:
        return given.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem("The input is not UTF-8 text.", "Save it as UTF-8, or set your terminal to that.") from None


def read_line() -> str | None:
    """Return the next line of stdin, or None at its end.

    Unbuffered: it takes no more than its line, and a thread that waits here holds no lock at exit.
    """
    try:
        # `open` reads a Windows console as Unicode and gives UTF-8, where FileIO would give the console's code page.
        with open(0, "rb", buffering=0, closefd=False) as stdin:
            line = stdin.readline()
    except OSError:
        return None
    return line.decode("utf-8-sig", "replace").strip() if line else None


def read_secret(what: str) -> str:
    """Ask for a secret without echoing it, or take one line from a pipe."""
    secret = click.prompt(what, hide_input=True, err=True).strip() if at_terminal() else read_line()
    if not secret:
        raise Problem(f"{what} is missing.", "Pipe it in as one line, or run this in a terminal to be asked for it.")
    return secret


def confirm(question: str, *, default: bool = False) -> bool:
    """Ask a yes-or-no question. With no terminal, the answer is `default`."""
    return click.confirm(question, default=default, err=True) if at_terminal() else default


def prompt(text: str) -> None:
    """Print a question, and leave the cursor after it."""
    say(text, bold=True, end=" ")


def discard_typed_ahead() -> None:
    """Discard the keys that were pressed before a question appeared, since they are no answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
