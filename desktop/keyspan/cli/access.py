"""The commands that say how far assistants may go: access, grants, and pausing."""

import click

from keyspan.cli.completion import grant_ids, name_argument, optional_name_argument
from keyspan.cli.conditions import for_option
from keyspan.cli.session import ask
from keyspan.cli.terminal import format_time, json_option, say, show_json, show_list, show_table, warn
from keyspan.ipc.requests import EndGrant, GetConnection, SetAccess, SetPaused, Status
from keyspan.ipc.views import ConnectionView, GrantView
from keyspan.model import Access

_MEANINGS = {
    Access.OFF: "Nothing is listed or run",
    Access.READ: "Only reads are listed and run",
    Access.ASK: "Reads run, and Keyspan asks before a change",
    Access.TRUST: "The assistant's own prompts decide",
}


@click.command()
@name_argument
@click.argument("level", metavar="[off|read|ask|trust]", required=False, type=click.Choice([*map(str, _MEANINGS)]))
@for_option
@click.option("--remove", is_flag=True, help="With --for: give that assistant the same access as the others.")
@json_option
def access(name: str, level: str | None, assistant: str | None, remove: bool, as_json: bool) -> None:
    """Show or set what assistants may do with a connection.

    \b
    off    Nothing is listed or run, whatever the rules say.
    read   Only reads are listed and run, whatever the rules allow.
    ask    Reads run, and Keyspan asks before a change. This is the default.
    trust  The assistant's own prompts decide. Your ask and deny rules still hold,
           and a reserved tool or another space still asks.
    """
    if remove and (level or not assistant):
        raise click.UsageError("--remove goes with --for, and with no level.")
    connection = ask(
        SetAccess(name, Access(level) if level else None, assistant) if level or remove else GetConnection(name)
    )
    if as_json:
        show_json({"access": connection.access, "access_for": connection.access_for})
    else:
        show_access(connection, assistant)


def show_access(connection: ConnectionView, assistant: str | None = None) -> None:
    """Print one assistant's access, or everyone's with each exception."""
    from keyspan.assistants import caller_id

    own = {caller_id(name) or name.casefold(): level for name, level in connection.access_for.items()}
    if assistant:
        levels = [(assistant, own[assistant]) if assistant in own else (f"{assistant} (default)", connection.access)]
    else:
        levels = [*sorted(own.items()), ("all others" if own else "all", connection.access)]
    show_table(("Assistant", "Access", "Meaning"), [(who, level, _MEANINGS[level]) for who, level in levels])
    if connection.rules.get("*") == "allow" and any(level is Access.ASK for _, level in levels):
        warn(
            f"Your rule '*' = allow lets changes run unasked. To end that: keyspan rule {connection.name} '*' --remove"
        )


@click.command()
@click.option("--end", metavar="ID", type=int, multiple=True, shell_complete=grant_ids, help="End it now. Repeatable.")
@json_option
def grants(end: tuple[int, ...], as_json: bool) -> None:
    """List or end what has been allowed for now.

    `keyspan rule NAME` lists what is always allowed.
    """
    for grant in dict.fromkeys(end):
        ask(EndGrant(grant))
        say(f"Grant {grant} has ended.")
    if as_json or not end:
        headings = ("Id", "Assistant", "Connection", "Tool", "Until")
        show_list(as_json, ask(Status()).grants, headings, _grant_row, "Nothing is allowed for now.")


@click.command()
@optional_name_argument
def pause(name: str | None) -> None:
    """Refuse every call until you resume.

    With no NAME, that goes for all connections. Sign-ins stay, and a restart does not end the pause.
    """
    ask(SetPaused(True, name))
    say(f"{name or 'Everything'} is paused. Calls are refused until you run: keyspan resume {name or ''}".rstrip())


@click.command()
@optional_name_argument
def resume(name: str | None) -> None:
    """End a pause. With no NAME, end every pause."""
    ask(SetPaused(False, name))
    say(f"{name} is not paused now." if name else "Nothing is paused now.")


def _grant_row(grant: GrantView) -> tuple[str, ...]:
    tool = f"{grant.tool} ({grant.kind})" if grant.tool else "any that is not reserved"
    until = format_time(grant.ends) if grant.ends else "the assistant exits"
    return str(grant.id), grant.assistant, grant.connection, tool, until
