"""Setting assistants up. keyspan.assistants is imported by the commands that use it, since its parsers load slowly."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keyspan.cli.completion import assistant_ids, connection_names, space_ids
from keyspan.cli.keyboard import at_terminal, confirm
from keyspan.cli.names import connection_called, space_id
from keyspan.cli.output import Coloured, json_option, say, show, show_json, show_table, spinner, warn
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Status

if TYPE_CHECKING:
    from keyspan.assistants import Assistant, Plan, Setup

yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")
_assistant_argument = click.argument("assistant", shell_complete=assistant_ids)
_names_argument = click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=connection_names)
_space_option = click.option("--space", metavar="ID", shell_complete=space_ids, help="Pin this assistant to one space.")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@json_option
def assistants(as_json: bool) -> None:
    """Show the assistants, and how each is set up."""
    from keyspan.assistants import read_setups

    setups = sorted(read_setups(), key=lambda setup: not setup.detected)
    if as_json:
        show_json([_summary(setup) for setup in setups])
    else:
        show_table(("Id", "Found", "Keyspan entries", "To import", "File"), [_row(setup) for setup in setups])
    for setup in setups:
        if setup.problem:
            warn(setup.problem)
        if setup.dropped:
            warn(f"{setup.assistant.title} has lost its entry for {', '.join(setup.dropped)}: keyspan doctor --fix")


@click.command()
@_assistant_argument
@_names_argument
@click.option("--all", "everything", is_flag=True, help="One entry that offers every connection behind two tools.")
@_space_option
@yes_option
@dry_run_option
def install(
    assistant: str, names: tuple[str, ...], everything: bool, space: str | None, yes: bool, dry_run: bool
) -> None:
    """Add connections to an assistant.

    With no NAME, each connection gets an entry. `keyspan assistants` lists the assistants.
    """
    from keyspan.assistants import ALL, find, plan_install

    if space and (everything or len(names) != 1):
        raise click.UsageError("--space needs exactly one NAME.")
    chosen, space = find(assistant), space and space_id(names[0], space)
    with spinner("Preparing the change"), Client() as hub:
        targets = [*names, ALL] if everything else names or _every_name(hub)
        plan = plan_install(hub, chosen, targets, space=space)
    _carry_out(plan, yes, dry_run)
    mention_profiles(chosen)


@click.command()
@_assistant_argument
@_names_argument
@click.option("--all", "everything", is_flag=True, help="The one entry for all connections.")
@yes_option
@dry_run_option
def uninstall(assistant: str, names: tuple[str, ...], everything: bool, yes: bool, dry_run: bool) -> None:
    """Take connections out of an assistant.

    With no NAME, every Keyspan entry goes. The connections stay signed in.
    """
    from keyspan.assistants import ALL, find, plan_uninstall

    chosen = find(assistant)
    _carry_out(plan_uninstall(chosen, [*names, ALL] if everything else names), yes, dry_run)
    mention_profiles(chosen)


@click.command()
@click.argument("name", required=False, shell_complete=connection_names)
@click.option("--for", "assistant", metavar="ASSISTANT", shell_complete=assistant_ids, help="In this one's format.")
@_space_option
def snippet(name: str | None, assistant: str | None, space: str | None) -> None:
    """Print an entry to paste into any assistant.

    With no NAME, it is the one entry for all connections.
    """
    from keyspan import assistants

    if space and not name:
        raise click.UsageError("--space needs a NAME.")
    space = name and space and space_id(name, space)
    target = connection_called(name).name if name else assistants.ALL
    show(assistants.snippet(target, assistants.find(assistant) if assistant else None, space=space).rstrip())


def show_plan(plan: "Plan") -> None:
    from keyspan.assistants import MASK

    if plan.preview:
        show(str(plan.path))
    for line in plan.preview.splitlines():
        show(line, _DIFF_COLOURS.get(line[0]))
    if MASK in plan.preview:
        say(f"({MASK} hides text that could be a secret.)")
    for warning in plan.warnings:
        warn(warning)


def mention_profiles(assistant: "Assistant") -> None:
    if ids := [profile.id for profile in assistant.other_profiles()]:
        warn(f"This is {assistant.title}'s default profile. Its others have ids of their own: {', '.join(ids)}")


def _every_name(hub: Client) -> list[str]:
    status = hub.ask(Status())
    if status.problem:
        raise Problem(status.problem)
    if not status.connections:
        raise Problem(
            "There is no connection to add yet.",
            "Make one with `keyspan connect URL`, or add --all for an entry that also offers later ones.",
        )
    return [connection.name for connection in status.connections]


def _carry_out(plan: "Plan", yes: bool, dry_run: bool) -> None:
    show_plan(plan)
    if dry_run:
        return
    if plan.preview and not yes and not confirm("Make this change?"):
        raise Problem("Nothing was changed.", "" if at_terminal() else "To make the change, add --yes.")
    say(plan.apply().message)


def _summary(setup: "Setup") -> dict[str, Any]:
    return {
        "id": setup.assistant.id,
        "title": setup.assistant.title,
        "detected": setup.detected,
        "path": str(setup.path),
        "entries": {str(entry.slot): entry.target for entry in setup.entries + setup.project_entries},
        "dropped": setup.dropped,
        "importable": {remote.name: remote.url for remote in setup.remotes},
        "problem": setup.problem,
    }


def _row(setup: "Setup") -> tuple[str | Coloured, ...]:
    path, home = setup.path, Path.home()
    return (
        setup.assistant.id,
        Coloured("yes", "green") if setup.detected else "no",
        ", ".join(dict.fromkeys(entry.slot.name for entry in setup.entries + setup.project_entries)),
        ", ".join(dict.fromkeys(remote.slot.name for remote in setup.remotes)),
        str("~" / path.relative_to(home) if path.is_relative_to(home) else path),
    )
