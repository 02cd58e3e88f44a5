"""The commands that edit assistants' config files. Each imports keyspan.assistants itself, since that is slow."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from keyspan.cli.completion import assistant_ids, connection_names, space_ids
from keyspan.cli.session import ask
from keyspan.cli.terminal import (
    Coloured,
    at_terminal,
    confirm,
    error,
    json_option,
    say,
    show,
    show_json,
    show_table,
    spinner,
    warn,
)
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import FindSpace, GetConnection, Status
from keyspan.text import suggestion

if TYPE_CHECKING:
    from keyspan.assistants import Assistant, ImportResult, Plan, RemoteEntry, Setup

_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")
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
        show_json([_setup_json(setup) for setup in setups])
    else:
        show_table(("Id", "Found", "Keyspan entries", "To import", "File"), [_setup_row(setup) for setup in setups])
    for setup in setups:
        if setup.problem:
            warn(setup.problem)
        if setup.dropped:
            warn(f"{setup.assistant.title} has lost its entry for {', '.join(setup.dropped)}: keyspan doctor --fix")


@click.command()
@_assistant_argument
@_names_argument
@click.option("--all", "everything", is_flag=True, help="One entry that offers every connection behind three tools.")
@_space_option
@_yes_option
@_dry_run_option
def install(
    assistant: str, names: tuple[str, ...], everything: bool, space: str | None, yes: bool, dry_run: bool
) -> None:
    """Add connections to an assistant.

    With no NAME, each connection gets an entry. `keyspan assistants` lists the assistants.
    """
    from keyspan.assistants import ALL, find, plan_install

    if space and (everything or len(names) != 1):
        raise click.UsageError("--space needs exactly one NAME.")
    chosen, space = find(assistant), space and ask(FindSpace(names[0], space))
    with spinner("Preparing the change"), Client() as hub:
        targets = [*names, ALL] if everything else names or _connection_names(hub)
        plan = plan_install(hub, chosen, targets, space=space)
    _confirm_and_apply(plan, yes, dry_run)
    _mention_profiles(chosen)


@click.command()
@_assistant_argument
@_names_argument
@click.option("--all", "everything", is_flag=True, help="The one entry for all connections.")
@_yes_option
@_dry_run_option
def uninstall(assistant: str, names: tuple[str, ...], everything: bool, yes: bool, dry_run: bool) -> None:
    """Take connections out of an assistant.

    With no NAME, every Keyspan entry goes. The connections stay signed in.
    """
    from keyspan.assistants import ALL, find, plan_uninstall

    chosen = find(assistant)
    _confirm_and_apply(plan_uninstall(chosen, [*names, ALL] if everything else names), yes, dry_run)
    _mention_profiles(chosen)


@click.command()
@click.argument("name", required=False, shell_complete=connection_names)
@click.option("--for", "assistant", metavar="ASSISTANT", shell_complete=assistant_ids, help="For this assistant.")
@_space_option
def snippet(name: str | None, assistant: str | None, space: str | None) -> None:
    """Print an entry to paste into any assistant.

    With no NAME, it is the one entry for all connections.
    """
    from keyspan import assistants

    if space and not name:
        raise click.UsageError("--space needs a NAME.")
    space = name and space and ask(FindSpace(name, space))
    target = ask(GetConnection(name)).name if name else assistants.ALL
    show(assistants.snippet(target, assistants.find(assistant) if assistant else None, space=space).rstrip())


@click.command("import")
@click.argument("assistant", required=False, shell_complete=assistant_ids)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--swap/--no-swap", default=None, help="Point the entries at Keyspan. Default: ask; with --yes, do.")
@_yes_option
@_dry_run_option
def import_entries(assistant: str | None, names: tuple[str, ...], swap: bool | None, yes: bool, dry_run: bool) -> None:
    """Make connections from assistants' own remote entries.

    Their keys go into the keychain. With no ASSISTANT, it looks in all of them.
    """
    from keyspan.assistants import find, import_remotes, read_setup, read_setups

    setups = [read_setup(find(assistant))] if assistant else read_setups()
    if assistant:
        _mention_profiles(setups[0].assistant)
    unreadable = [setup.problem for setup in setups if setup.problem]
    for problem in unreadable:
        error(problem)
    remotes = [remote for setup in setups for remote in setup.remotes]
    if names and not unreadable:
        remotes = _named(remotes, names)
    failed = bool(unreadable)
    if remotes:
        _show_remotes(remotes)
    elif not unreadable:
        say("There is no remote entry to import.")
    if remotes and not dry_run:
        if not (yes or confirm("Make connections from these?", default=True)):
            raise Problem("Nothing was imported.")
        with spinner("Importing"), Client() as hub:
            results = import_remotes(hub, remotes)
        _show_results(results)
        failed |= any(result.problem for result in results)
        for setup in setups:
            try:
                _swap(setup.assistant, results, yes or None if swap is None else swap, names)
            except Problem as problem:  # One assistant's trouble does not stop the others.
                error(problem.what, problem.remedy)
                failed = True
    sys.exit(int(failed))


def _show_plan(plan: "Plan") -> None:
    from keyspan.assistants import MASK

    if plan.preview:
        show(str(plan.path))
    for line in plan.preview.splitlines():
        show(line, _DIFF_COLOURS.get(line[0]))
    if MASK in plan.preview:
        say(f"({MASK} hides text that could be a secret.)")
    for warning in plan.warnings:
        warn(warning)


def _mention_profiles(assistant: "Assistant") -> None:
    if ids := [profile.id for profile in assistant.other_profiles()]:
        warn(f"This is {assistant.title}'s default profile. Its others have ids of their own: {', '.join(ids)}")


def _connection_names(hub: Client) -> list[str]:
    if names := [connection.name for connection in hub.ask(Status()).checked().connections]:
        return names
    advice = "Make one with `keyspan connect URL`, or add --all for an entry that also offers later ones."
    raise Problem("There is no connection to add yet.", advice)


def _confirm_and_apply(plan: "Plan", yes: bool, dry_run: bool) -> None:
    _show_plan(plan)
    if dry_run:
        return
    if plan.preview and not yes and not confirm("Make this change?"):
        raise Problem("Nothing was changed.", "" if at_terminal() else "To make the change, add --yes.")
    say(plan.apply().message)


def _setup_json(setup: "Setup") -> dict[str, Any]:
    return {
        "id": setup.assistant.id,
        "title": setup.assistant.title,
        "detected": setup.detected,
        "path": str(setup.path),
        "entries": {str(entry.id): entry.target for entry in setup.entries + setup.project_entries},
        "dropped": setup.dropped,
        "importable": {remote.name: remote.url for remote in setup.remotes},
        "problem": setup.problem,
    }


def _setup_row(setup: "Setup") -> tuple[str | Coloured, ...]:
    path, home = setup.path, Path.home()
    return (
        setup.assistant.id,
        Coloured("yes", "green") if setup.detected else "no",
        ", ".join(dict.fromkeys(entry.id.name for entry in setup.entries + setup.project_entries)),
        ", ".join(dict.fromkeys(remote.id.name for remote in setup.remotes)),
        str("~" / path.relative_to(home) if path.is_relative_to(home) else path),
    )


def _named(remotes: list["RemoteEntry"], names: Sequence[str]) -> list["RemoteEntry"]:
    known = [remote.id.name for remote in remotes]
    for name in names:
        if name not in known:
            what = f"There is no remote entry called '{name}'.{suggestion(name, known)}"
            raise Problem(what, "`keyspan assistants` shows what can be imported.")
    return [remote for remote in remotes if remote.id.name in names]


def _show_remotes(remotes: Sequence["RemoteEntry"]) -> None:
    rows = [(remote.assistant.title, remote.name, "yes" * remote.has_keys, remote.url) for remote in remotes]
    show_table(("Assistant", "Entry", "Has keys", "Server"), rows)
    for remote in remotes:
        for note in filter(None, (remote.problem, *remote.notes)):
            warn(note, label=_label(remote))


def _show_results(results: Sequence["ImportResult"]) -> None:
    for result in results:
        entry = _label(result.remote)
        if connection := result.connection:
            next_step = "" if connection.is_connected else f" Sign in with: keyspan connect {connection.name}"
            say(f"{entry} is now the connection {connection.name}.{next_step}")
        else:
            error(f"{entry} was not imported. {result.problem}")


def _label(remote: "RemoteEntry") -> str:
    return f"'{remote.name}' in {remote.assistant.title}"


def _swap(assistant: "Assistant", results: Sequence["ImportResult"], wanted: bool | None, names: Sequence[str]) -> None:
    """Point the assistant's imported entries at Keyspan, if that is `wanted`. None means ask."""
    from keyspan.assistants import plan_swap

    made = [result for result in results if result.connection and result.remote.assistant == assistant]
    if not made:
        return
    if wanted is not False:
        plan = plan_swap(assistant, made)
        _show_plan(plan)
        if not plan.preview or wanted or confirm(f"Point these entries of {assistant.title} at Keyspan?"):
            say(plan.apply().message)
            return
    keys = any(result.remote.has_keys for result in made)
    say(
        f"{assistant.title}'s file is unchanged{', and still holds its keys in plain text' * keys}. "
        f"To point it at Keyspan: keyspan import {shlex.join([assistant.id, *names])} --swap"
    )
