"""`keyspan import`."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from keyspan.cli.completion import assistant_ids
from keyspan.cli.keyboard import confirm
from keyspan.cli.output import say, show_table, spinner, warn
from keyspan.cli.setup import dry_run_option, mention_profiles, show_plan, yes_option
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.text import suggestion

if TYPE_CHECKING:
    from keyspan.assistants import Assistant, ImportResult, RemoteEntry


@click.command("import")
@click.argument("assistant", required=False, shell_complete=assistant_ids)
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--swap/--no-swap", default=None, help="Point the entries at Keyspan. Default: ask; with --yes, do.")
@yes_option
@dry_run_option
@click.pass_context
def import_entries(
    context: click.Context, assistant: str | None, names: tuple[str, ...], swap: bool | None, yes: bool, dry_run: bool
) -> None:
    """Make connections from assistants' own remote entries.

    Their keys go into the keychain. With no ASSISTANT, it looks in all of them.
    """
    from keyspan.assistants import find, import_remotes, read_setup, read_setups

    setups = [read_setup(find(assistant))] if assistant else read_setups()
    if assistant:
        mention_profiles(setups[0].assistant)
    unreadable = [setup.problem for setup in setups if setup.problem]
    for problem in unreadable:
        warn(problem, label="Error")
    remotes = [remote for setup in setups for remote in setup.remotes]
    if names and not unreadable:
        remotes = _named(remotes, names)
    failed = bool(unreadable)
    if remotes:
        _show(remotes)
    elif not unreadable:
        say("There is no remote entry to import.")
    if remotes and not dry_run:
        if not (yes or confirm("Make connections from these?", default=True)):
            raise Problem("Nothing was imported.")
        with spinner("Importing"), Client() as hub:
            results = import_remotes(hub, remotes)
        _tell(results)
        failed |= any(result.problem for result in results)
        for setup in setups:
            try:
                _swap(setup.assistant, results, yes or None if swap is None else swap, names)
            except Problem as problem:  # One assistant's trouble does not stop the others.
                warn(problem.what, label="Error", remedy=problem.remedy)
                failed = True
    context.exit(int(failed))


def _named(remotes: list["RemoteEntry"], names: Sequence[str]) -> list["RemoteEntry"]:
    known = [remote.slot.name for remote in remotes]
    for name in names:
        if name not in known:
            raise Problem(
                f"There is no remote entry called '{name}'.{suggestion(name, known)}",
                "`keyspan assistants` shows what can be imported.",
            )
    return [remote for remote in remotes if remote.slot.name in names]


def _show(remotes: Sequence["RemoteEntry"]) -> None:
    rows = [(remote.assistant.title, remote.name, "yes" * remote.has_keys, remote.url) for remote in remotes]
    show_table(("Assistant", "Entry", "Has keys", "Server"), rows)
    for remote in remotes:
        for note in filter(None, (remote.problem, *remote.notes)):
            warn(note, label=_label(remote))


def _tell(results: Sequence["ImportResult"]) -> None:
    for result in results:
        entry = _label(result.remote)
        if connection := result.connection:
            next_step = "" if result.signed_in else f" Sign in with: keyspan connect {connection.name}"
            say(f"{entry} is now the connection {connection.name}.{next_step}")
        else:
            warn(f"{entry} was not imported. {result.problem}", label="Error")


def _label(remote: "RemoteEntry") -> str:
    return f"'{remote.name}' in {remote.assistant.title}"


def _swap(assistant: "Assistant", results: Sequence["ImportResult"], wanted: bool | None, names: Sequence[str]) -> None:
    """If `wanted` is None, ask."""
    from keyspan.assistants import plan_swap

    made = [result for result in results if result.connection and result.remote.assistant == assistant]
    if not made:
        return
    if wanted is not False:
        plan = plan_swap(assistant, made)
        show_plan(plan)
        if not plan.preview or wanted or confirm(f"Point these entries of {assistant.title} at Keyspan?"):
            say(plan.apply().message)
            return
    keys = any(result.remote.has_keys for result in made)
    say(
        f"{assistant.title}'s file is unchanged{', and still holds its keys in plain text' * keys}. "
        f"To point it at Keyspan: keyspan import {shlex.join([assistant.id, *names])} --swap"
    )
