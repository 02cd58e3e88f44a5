"""`keyspan review`, and the review of unlabelled tools that `connect` and the approval prompt also offer."""

import re
import shutil
from collections.abc import Container, Sequence

import click
from msgspec.structs import replace

from keyspan.cli.completion import name_argument, tool_names
from keyspan.cli.session import HubSession
from keyspan.cli.terminal import Coloured, at_terminal, json_option, say, show_json, show_table, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import ConfirmReads, ProposeReads
from keyspan.ipc.views import ConnectionView, ProposedRead
from keyspan.text import one_line, suggestion

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


@click.command()
@name_argument
@click.option("--accept", is_flag=True, help="Confirm it without asking.")
@click.option("--read", "reads", metavar="TOOL", multiple=True, shell_complete=tool_names, help="Count it as a read.")
@click.option("--not-read", "others", metavar="TOOL", multiple=True, shell_complete=tool_names, help="Do not.")
@json_option
def review(name: str, accept: bool, reads: tuple[str, ...], others: tuple[str, ...], as_json: bool) -> None:
    """Settle which unlabelled tools are reads.

    Keyspan proposes those that look like reads, and you amend and confirm that. They then run without asking, for as
    long as the server defines them as it does now.
    """
    if set(reads) & set(others):
        raise click.UsageError("A tool cannot be given to both --read and --not-read.")
    with HubSession() as session:
        tools = session.ask(ProposeReads(name), "Listing tools")
        proposed = {tool.name: tool.is_read for tool in tools}
        for typed in (*reads, *others):
            if typed not in proposed:
                what = f"{name} has no unlabelled tool called '{one_line(typed)}'.{suggestion(typed, proposed)}"
                raise Problem(what, "Nothing was changed.")
        tools = _switched(tools, {*(n for n in reads if not proposed[n]), *(n for n in others if proposed[n])})
        if as_json:
            show_json(tools)
        if not tools:
            say(f"{name} has no unlabelled tools, so there is nothing to review.")
        elif at_terminal() and not (accept or as_json):
            if not amend_and_confirm(session, name, tools):
                raise SystemExit(1)
        else:
            if not as_json:
                show_table(("Tool", "Read", "Description"), [_row(tool) for tool in tools])
            if accept:
                _confirm(session, name, tools)
            else:
                say("Nothing was changed. To confirm this, add --accept; to amend it, --read or --not-read TOOL.")


def offer_review(session: HubSession, connection: ConnectionView, *, can_ask: bool) -> None:
    """Offer the review if new unlabelled tools look like reads, and else only mention it. Declining is no failure."""
    if not connection.unreviewed:
        return
    name = connection.name
    try:
        tools = session.ask(ProposeReads(name), "Listing tools") if can_ask else []
        if count := sum(tool.is_new and tool.is_read for tool in tools):
            looks = "looks like a read" if count == 1 else "look like reads"
            say(f"Unlabelled tools ask every time, and {count} of them {looks}.")
            is_wanted = (session.ask_user("Review which are reads now? [y/N]") or "").lower() in ("y", "yes")
            if is_wanted and amend_and_confirm(session, name, tools):
                return
    except Problem as problem:
        warn(str(problem))
    mention_review(name)


def mention_review(name: str) -> None:
    """Point a user whose connection has unlabelled tools to the review."""
    warn(f"Some tools are not labelled. Settle which are reads with: keyspan review {name}")


def run_review(session: HubSession, name: str) -> None:
    """Take the user through a review in the middle of another command, which goes on whatever becomes of it."""
    try:
        amend_and_confirm(session, name, session.ask(ProposeReads(name), "Listing tools"))
    except Problem as problem:
        warn(str(problem))


def amend_and_confirm(session: HubSession, name: str, tools: list[ProposedRead]) -> bool:
    """Show a proposal, and let the user amend it until they confirm or cancel. Return whether they confirmed."""
    tools = sorted(tools, key=lambda tool: not tool.is_read)
    say(f"\nThe unlabelled tools of {name}", bold=True)
    _draw(tools, {tool.name for tool in tools})
    say("Those marked [x] will run without asking. Check them, since Keyspan only guesses.")
    say("To switch marks, type names or numbers, as in: 2 5-7")
    while True:
        count = sum(tool.is_read for tool in tools)
        typed = session.ask_user(f"{count} of {len(tools)} marked: [y] Confirm  [n] Cancel  [l] List again >")
        if typed is None or typed.lower() in ("n", "no"):
            say("Nothing was changed.")
            return False
        if typed.lower() in ("y", "yes"):
            _confirm(session, name, tools)
            return True
        if typed.lower() == "l":
            _draw(tools, {tool.name for tool in tools})
            continue
        try:
            names = {found for word in typed.replace(",", " ").split() for found in _named(word, tools)}
        except Problem as problem:
            say(str(problem))
        else:
            tools = _switched(tools, names)
            _draw(tools, names)


def _named(word: str, tools: Sequence[ProposedRead]) -> list[str]:
    """Return the tools that a number, a range of numbers or a name stands for."""
    names = [tool.name for tool in tools]
    if (numbers := _RANGE.fullmatch(word)) and 1 <= int(numbers[1]) <= int(numbers[2] or numbers[1]) <= len(names):
        return names[int(numbers[1]) - 1 : int(numbers[2] or numbers[1])]
    if word in names:
        return [word]
    raise Problem(f"'{one_line(word)}' is not in the list.{suggestion(word, names)}", "No mark was switched.")


def _switched(tools: Sequence[ProposedRead], names: Container[str]) -> list[ProposedRead]:
    return [replace(tool, is_read=not tool.is_read) if tool.name in names else tool for tool in tools]


def _confirm(session: HubSession, name: str, tools: list[ProposedRead]) -> None:
    session.ask(ConfirmReads(name, tools), "Saving the review")
    say(f"Saved. Reads among the unlabelled tools of {name}: {sum(tool.is_read for tool in tools)} of {len(tools)}.")


def _draw(tools: Sequence[ProposedRead], names: Container[str]) -> None:
    """Print the tools with these names, each with its number and mark. After a first review, new ones are flagged."""
    width = max((len(one_line(tool.name, 40)) for tool in tools), default=0)
    is_repeat, room = not all(tool.is_new for tool in tools), shutil.get_terminal_size().columns
    for number, tool in enumerate(tools, 1):
        if tool.name in names:
            start = f"{number:>4} [{'x' if tool.is_read else ' '}] {one_line(tool.name):<{width}}  "
            about = one_line("(new) " * (is_repeat and tool.is_new) + tool.description, max(room - len(start), 20))
            say(start, "green" if tool.is_read else None, end=f"{about}\n")


def _row(tool: ProposedRead) -> tuple[str | Coloured, ...]:
    return tool.name, Coloured("yes", "green") if tool.is_read else "no", one_line(tool.description, 120)
