"""Saving, listing and ending connections, and the catalog that they come from."""

from typing import Any

import click

from keyspan.cli.completion import targets
from keyspan.cli.dialogue import ask
from keyspan.cli.names import name_argument
from keyspan.cli.options import connection_options, read_options
from keyspan.cli.output import Coloured, ago, json_option, listing, say, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import Add, ListProviders, ListScopes, Remove, Revoke, Status
from keyspan.ipc.views import ConnectionView, ProviderView, Revocation, State
from keyspan.model import AuthMethod


@click.command(context_settings={"allow_extra_args": True})
@click.argument("target", metavar="URL|PROVIDER", shell_complete=targets)
@connection_options
def add(target: str, **given: Any) -> None:
    """Save a connection, without signing in."""
    connection = ask(Add(target, *read_options(given)))
    say(f"Saved {connection.name} ({connection.url}).")
    if connection.state != State.CONNECTED:
        say(f"Sign in with: keyspan connect {connection.name}")


@click.command("list")
@json_option
def list_connections(as_json: bool) -> None:
    """Show the connections and their state."""
    status = ask(Status())
    if status.problem and not status.connections:  # An empty list would look like lost data.
        raise Problem(status.problem)
    headings = ("Name", "State", "Account", "Scopes", "Space", "Last used", "Server")
    listing(as_json, status.connections, headings, _row, "No connections yet. Make one with: keyspan connect URL")
    for connection in [] if as_json else status.connections:
        if connection.detail:
            warn(connection.detail, label=connection.name)
        if connection.changed_tools:
            warn("Some of its tools have changed. Review them with: keyspan approve", label=connection.name)
    if status.notice:
        warn(status.notice)
    if status.problem:
        raise Problem(status.problem)


@click.command()
@name_argument
def revoke(name: str) -> None:
    """Revoke a sign-in and delete its tokens. The connection stays."""
    _tell(ask(Revoke(name), "Revoking"))


@click.command()
@name_argument
def remove(name: str) -> None:
    """Revoke a sign-in, then forget the connection."""
    from keyspan.assistants import read_setups

    _tell(ask(Remove(name), "Revoking"))
    say(f"Removed {name}.")
    for setup in read_setups():
        if any(entry.target == name for entry in setup.entries + setup.project_entries):
            warn(f"{setup.assistant.title} still has an entry for it: keyspan uninstall {setup.assistant.id} {name}")


@click.command()
@click.argument("search", default="")
@json_option
def providers(search: str, as_json: bool) -> None:
    """Show the catalog. Any other server works by its URL."""
    found = [
        provider
        for provider in ask(ListProviders())
        if search.casefold() in f"{provider.id} {provider.title} {provider.summary}".casefold()
    ]
    none = "No provider matches. Any server works by its URL: keyspan connect URL"
    listing(as_json, found, ("Id", "Name", "Sign-in", "About"), _provider_row, none)


@click.command()
@click.argument("target", metavar="NAME|URL|PROVIDER", shell_complete=targets)
@json_option
def scopes(target: str, as_json: bool) -> None:
    """Show the scopes that a server offers. Choose with `connect --scope`."""
    listing(
        as_json,
        ask(ListScopes(target), "Asking the server"),
        ("Scope", "Default", "Meaning"),
        lambda scope: (scope.name, "yes" if scope.default else "", scope.meaning),
        "The server names no scopes.",
    )


def _row(connection: ConnectionView) -> tuple[str | Coloured, ...]:
    colour = "yellow" if connection.needs_user else "green" if connection.state == State.CONNECTED else None
    used = ago(connection.last_used) if connection.last_used else ""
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


def _tell(revocation: Revocation) -> None:
    if revocation.complete:
        say(revocation.message)
    else:
        warn(revocation.message)
