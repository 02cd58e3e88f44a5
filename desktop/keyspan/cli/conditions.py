"""The options that narrow a command to one assistant, one project folder or certain arguments."""

import os

import click

from keyspan.cli.completion import assistant_ids
from keyspan.cli.terminal import warn
from keyspan.text import one_line, suggestion


def _assistant(context: click.Context, parameter: click.Parameter, typed: str | None) -> str | None:
    """Return the id that the hub knows an assistant by. An unknown one is pointed out, since it may be mistyped."""
    if typed is None or context.resilient_parsing:
        return typed
    if not typed.strip():
        raise click.BadParameter("It is empty. `keyspan assistants` lists the ids.")
    from keyspan.assistants import caller_id, known

    name, assistants = typed.strip().casefold(), {each.id: each for each in known()}
    if not (found := caller_id(name)):
        warn(
            f"Keyspan knows no assistant called '{one_line(typed)}'.{suggestion(name, assistants)}\n"
            "As typed, it stands for one that gives this name, or whose entry has it after --as."
        )
    elif name in assistants and assistants[name].profile_of:
        warn(f"Profiles are not told apart, so {name} stands for all of {found}.")
    return found or name


def _folder(context: click.Context, parameter: click.Parameter, typed: str | None) -> str | None:
    """Return a folder's whole path, since the hub runs elsewhere."""
    if typed is None or context.resilient_parsing:
        return typed
    if not typed:
        raise click.BadParameter("It is empty. For this folder, give '.'")
    folder = os.path.abspath(os.path.expanduser(typed))
    if not os.path.isdir(folder):
        warn(f"There is no folder {folder} at present.")
    return folder


def _arguments(context: click.Context, parameter: click.Parameter, typed: tuple[str, ...]) -> dict[str, str]:
    if any(pair.find("=") < 1 for pair in typed):
        raise click.BadParameter("It takes PATH=GLOB, such as 'branch=dev-*'.")
    globs = dict(pair.split("=", 1) for pair in typed)
    if len(globs) < len(typed):
        raise click.BadParameter("A PATH comes twice. For either of two values, set two rules.")
    return globs


for_option = click.option(
    "--for",
    "assistant",
    metavar="ASSISTANT",
    callback=_assistant,
    shell_complete=assistant_ids,
    help="For this assistant.",
)
in_option = click.option(
    "--in",
    "folder",
    metavar="FOLDER",
    type=click.Path(file_okay=False),
    callback=_folder,
    help="For assistants started in or under this folder.",
)
when_option = click.option(
    "--when",
    metavar="PATH=GLOB",
    multiple=True,
    callback=_arguments,
    help="For calls whose argument at this dotted path matches. Repeatable; all must match.",
)
