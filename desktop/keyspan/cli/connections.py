"""The commands that list, revoke and remove connections, choose their spaces, and show the catalog."""

import click

from keyspan.cli.completion import name_argument, space_ids, targets
from keyspan.cli.session import ask
from keyspan.cli.terminal import Coloured, format_age, json_option, say, show_json, show_list, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import (
    ChooseSpace,
    FindSpace,
    GetConnection,
    ListProviders,
    ListScopes,
    ListSpaces,
    Remove,
    Revoke,
    SetAlsoSpaces,
    Status,
)
from keyspan.ipc.views import ConnectionView, ProviderView, Revocation, State
from keyspan.model import AuthMethod
from keyspan.text import one_line


@click.command("list")
@json_option
def list_connections(as_json: bool) -> None:
    """Show the connections and their state."""
    status = ask(Status())
    if not status.connections:
        status.checked()  # An empty list would look like lost data.
    headings = ("Name", "State", "Account", "Scopes", "Space", "Last used", "Server")
    show_list(as_json, status.connections, headings, _row, "No connections yet. Make one with: keyspan connect URL")
    for connection in [] if as_json else status.connections:
        if connection.detail:
            warn(connection.detail, label=connection.name)
        if connection.changed_tools:
            warn("Some of its tools have changed. Review them with: keyspan approve", label=connection.name)
    if status.notice:
        warn(status.notice)
    status.checked()


@click.command()
@name_argument
def revoke(name: str) -> None:
    """Revoke a sign-in and delete its tokens. The connection stays."""
    _show_revocation(ask(Revoke(name), "Revoking"))


@click.command()
@name_argument
def remove(name: str) -> None:
    """Revoke a sign-in, then forget the connection."""
    from keyspan.assistants import read_setups

    _show_revocation(ask(Remove(name), "Revoking"))
    say(f"Removed {name}.")
    for setup in read_setups():
        if any(entry.target == name for entry in setup.entries + setup.project_entries):
            warn(f"{setup.assistant.title} still has an entry for it: keyspan uninstall {setup.assistant.id} {name}")


@click.command()
@click.argument("search", default="")
@json_option
def providers(search: str, as_json: bool) -> None:
    """Show the catalog. Any other server works by its URL."""
    found = [provider for provider in ask(ListProviders()) if provider.matches(search)]
    empty = "No provider matches. Any server works by its URL: keyspan connect URL"
    show_list(as_json, found, ("Id", "Name", "Sign-in", "About"), _provider_row, empty)


@click.command()
@click.argument("target", metavar="NAME|URL|PROVIDER", shell_complete=targets)
@json_option
def scopes(target: str, as_json: bool) -> None:
    """Show the scopes that a server offers. Choose with `connect --scope`."""
    offered, headings = ask(ListScopes(target), "Asking the server"), ("Scope", "Default", "Meaning")
    empty = "The server names no scopes."
    show_list(as_json, offered, headings, lambda scope: (scope.name, "yes" * scope.default, scope.meaning), empty)


@click.command()
@name_argument
@click.argument("space_id", metavar="[ID]", required=False, shell_complete=space_ids)
@click.option("--also", is_flag=True, help="Let calls name this space too, besides the chosen one.")
@click.option("--remove", is_flag=True, help="Undo --also, or a prompt's Allow this space too.")
@json_option
def space(name: str, space_id: str | None, also: bool, remove: bool, as_json: bool) -> None:
    """List a connection's spaces, or choose one."""
    if also or remove:
        if not space_id or (also and remove):
            raise click.UsageError("Give ID with one of --also and --remove.")
        _allow_space(name, space_id, also)
        if not as_json:
            return
    elif space_id is not None:
        chosen = ask(ChooseSpace(name, space_id), "Asking the server").space
        say(f"{name} now uses {one_line(chosen.name if chosen else space_id)}.")
        if as_json:
            show_json(chosen)
        return
    connection = ask(ListSpaces(name), "Asking the server")
    current = connection.space.id if connection.space else None
    names = {found.id: found.name for found in (*connection.spaces, *filter(None, [connection.space]))}
    names |= {each: each for each in connection.also_spaces if each not in names}
    show_list(
        as_json,
        [{"id": each, "name": names[each], "chosen": each == current} for each in names],
        ("Id", "Name", "Chosen", "Also allowed"),
        lambda row: (row["id"], row["name"], "yes" * row["chosen"], "yes" * (row["id"] in connection.also_spaces)),
        f"{name} has no spaces.",
    )


def _allow_space(name: str, typed: str, allowed: bool) -> None:
    before = ask(GetConnection(name)).also_spaces
    space_id = typed if typed in before else ask(FindSpace(name, typed))
    if not allowed and space_id not in before:
        raise Problem(f"'{one_line(typed)}' is not among {name}'s further spaces.", f"See: keyspan space {name}")
    ask(SetAlsoSpaces(name, [each for each in before if each != space_id] + [space_id] * allowed))
    say(f"Calls to {name} may {'now' if allowed else 'no longer'} name the further space {one_line(space_id)}.")


def _row(connection: ConnectionView) -> tuple[str | Coloured, ...]:
    colour = (
        "yellow"
        if connection.needs_user or connection.state is State.PAUSED
        else "green"
        if connection.state == State.CONNECTED
        else None
    )
    used = format_age(connection.last_used) if connection.last_used else ""
    return (
        connection.name,
        Coloured(connection.state, colour),
        connection.account,
        " ".join(scope.name for scope in connection.scopes),
        connection.space.name if connection.space else "",
        f"{used} by {connection.last_used_by}" if used and connection.last_used_by else used,
        connection.url,
    )


def _provider_row(provider: ProviderView) -> tuple[str, ...]:
    ways = [f"{way} (own client)" if way == AuthMethod.OAUTH and provider.own_client else way for way in provider.ways]
    return provider.id, provider.title, ", ".join(ways) or "none", provider.summary


def _show_revocation(revocation: Revocation) -> None:
    if revocation.complete:
        say(revocation.message)
    else:
        warn(revocation.message)
