"""Reads what the user types or pipes in. Nothing prompts unless stdin is a terminal."""

import io
import sys

import click

from keyspan.cli.output import say
from keyspan.errors import Problem


def at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def as_text(given: bytes) -> str:
    try:
        return given.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem("The input is not UTF-8 text.", "Save it as UTF-8, or set your terminal to that.") from None


def read_line() -> str | None:
    """Return None at the end of input.

    Unbuffered: it takes no more than its line, and a thread that waits here holds no lock at exit.
    """
    try:
        line = io.FileIO(0, closefd=False).readline()
    except OSError:
        return None
    return line.decode("utf-8-sig", "replace").strip() if line else None


def read_secret(what: str) -> str:
    """Ask for it unseen, or take one line from a pipe."""
    secret = click.prompt(what, hide_input=True, err=True).strip() if at_terminal() else read_line()
    if not secret:
        raise Problem(f"{what} is missing.", "Pipe it in as one line, or run this in a terminal to be asked for it.")
    return secret


def confirm(question: str, *, default: bool = False) -> bool:
    """With no terminal, the answer is `default`."""
    return click.confirm(question, default=default, err=True) if at_terminal() else default


def prompt(text: str) -> None:
    say(text, bold=True, end=" ")


def discard_typed_ahead() -> None:
    """Keys pressed before a question appeared are no answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
