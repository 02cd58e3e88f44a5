"""Shell completion. It never starts the hub, and stays silent when something is wrong."""

from collections.abc import Iterable

import click

from keyspan.cli.terminal import show
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import ListProviders, ListTools, Reply, Request, Status
from keyspan.ipc.views import ConnectionView

_TIMEOUT_SECONDS = 2


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and names.

    \b
    bash, in ~/.bashrc:   eval "$(keyspan completion bash)"
    zsh, after compinit:  eval "$(keyspan completion zsh)"
    fish:                 keyspan completion fish > ~/.config/fish/completions/keyspan.fish
    """
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script
    show(script(context.find_root().command, {}, "keyspan", "_KEYSPAN_COMPLETE").source())


def connection_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete a connection's name."""
    return _matching(typed, (connection.name for connection in _connections()))


def provider_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete a catalog provider's id."""
    return _matching(typed, (provider.id for provider in _ask_if_running(ListProviders()) or []))


def targets(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete a connection's name or a provider's id."""
    return list(dict.fromkeys(connection_names(context, parameter, typed) + provider_ids(context, parameter, typed)))


def tool_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete the name of one of the given connection's tools."""
    name = context.params.get("name") or next(
        iter(context.args), ""
    )  # It is in `args` while an option lacks its value.
    return _matching(typed, (tool.name for tool in _ask_if_running(ListTools(name)) or []))


def space_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete the id of one of the given connection's spaces."""
    given = context.params
    names = (given.get("name"), given.get("target"), *(given.get("names") or ()), *context.args)
    chosen = [connection for connection in _connections() if connection.name in names]
    return _matching(typed, (space.id for connection in chosen for space in connection.spaces))


def grant_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete a grant's id."""
    status = _ask_if_running(Status())
    return _matching(typed, (str(grant.id) for grant in (status.grants if status else ())))


def assistant_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete an assistant's id."""
    from keyspan.assistants import known

    return _matching(typed, (assistant.id for assistant in known()))


def _matching(typed: str, words: Iterable[str]) -> list[str]:
    """Return the words that start with `typed` and are safe unquoted in a shell, since a server chooses some."""
    return [word for word in words if word.startswith(typed) and all(c.isalnum() or c in "_-.:/@" for c in word)]


def _connections() -> list[ConnectionView]:
    status = _ask_if_running(Status())
    return status.connections if status else []


def _ask_if_running(request: Request[Reply]) -> Reply | None:
    try:
        with Client(start=False) as hub:
            return hub.submit(request).result(_TIMEOUT_SECONDS)
    except (Problem, TimeoutError):
        return None


name_argument = click.argument("name", shell_complete=connection_names)
optional_name_argument = click.argument("name", required=False, shell_complete=connection_names)
