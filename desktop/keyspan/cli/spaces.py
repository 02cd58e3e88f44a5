"""Listing and choosing a connection's space."""

import click

from keyspan.cli.completion import space_ids
from keyspan.cli.dialogue import Dialogue, ask
from keyspan.cli.keyboard import at_terminal
from keyspan.cli.names import name_argument
from keyspan.cli.output import json_option, listing, say, show_json, warn
from keyspan.ipc.requests import ChooseSpace, ListSpaces
from keyspan.ipc.views import ConnectionView
from keyspan.model import Space
from keyspan.text import one_line


@click.command()
@name_argument
@click.argument("space_id", metavar="[ID]", required=False, shell_complete=space_ids)
@json_option
def space(name: str, space_id: str | None, as_json: bool) -> None:
    """List a connection's spaces, or choose one."""
    if space_id is not None:
        chosen = ask(ChooseSpace(name, space_id), "Asking the server").space
        say(f"{name} now uses {one_line(chosen.name if chosen else space_id)}.")
        if as_json:
            show_json(chosen)
        return
    connection = ask(ListSpaces(name), "Asking the server")
    current = connection.space.id if connection.space else None
    listing(
        as_json,
        [{"id": found.id, "name": found.name, "chosen": found.id == current} for found in connection.spaces],
        ("Id", "Name", "Chosen"),
        lambda found: (found["id"], found["name"], "yes" if found["chosen"] else ""),
        f"{name} has no spaces.",
    )


def pick_space(dialogue: Dialogue, connection: ConnectionView) -> ConnectionView:
    """Nothing is preselected. With no terminal or no answer, the sign-in is kept and no space is chosen."""
    spaces = connection.spaces
    say("Spaces:" if spaces else connection.detail)
    for number, found in enumerate(spaces, 1):
        say(f"{number:>3}. {one_line(found.name)} ({one_line(found.id)})")
    while spaces and at_terminal() and (typed := dialogue.answer("Which space? (number, name or id)")) is not None:
        matches = _meant(typed, spaces)
        if len(matches) == 1:
            return dialogue.ask(ChooseSpace(connection.name, matches.pop()), "Choosing the space")
        say("That fits more than one space." if matches else f"Type a number from 1 to {len(spaces)}.")
    warn(f"No space is chosen yet. Choose one with: keyspan space {connection.name} ID")
    return connection


def _meant(typed: str, spaces: list[Space]) -> set[str]:
    """A number in the list comes first, since ids can be numbers too."""
    numbered = {str(number): found.id for number, found in enumerate(spaces, 1)}
    if typed in numbered:
        return {numbered[typed]}
    return {found.id for found in spaces if typed and typed.casefold() in (found.id.casefold(), found.name.casefold())}
