"""Shell completion. It never starts the hub, and stays silent when something is wrong."""

from collections.abc import Iterable

import click

from keyspan.cli.output import show
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import ListProviders, ListTools, Reply, Request, Status
from keyspan.ipc.views import ConnectionView

_SECONDS = 2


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
    return _starting(typed, (connection.name for connection in _connections()))


def provider_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _starting(typed, (provider.id for provider in _quietly(ListProviders()) or []))


def targets(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return list(dict.fromkeys(connection_names(context, parameter, typed) + provider_ids(context, parameter, typed)))


def tool_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return _starting(typed, (tool.name for tool in _quietly(ListTools(context.params.get("name") or "")) or []))


def space_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    given = context.params
    names = (given.get("name"), given.get("target"), *(given.get("names") or ()), *context.args)
    chosen = [connection for connection in _connections() if connection.name in names]
    return _starting(typed, (space.id for connection in chosen for space in connection.spaces))


def assistant_ids(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from keyspan.assistants import known

    return _starting(typed, (assistant.id for assistant in known()))


def _starting(typed: str, words: Iterable[str]) -> list[str]:
    """A server chooses some of these, and the shell puts them on the command line unquoted."""
    return [word for word in words if word.startswith(typed) and all(c.isalnum() or c in "_-.:/@" for c in word)]


def _connections() -> list[ConnectionView]:
    status = _quietly(Status())
    return status.connections if status else []


def _quietly(request: Request[Reply]) -> Reply | None:
    try:
        with Client(start=False) as hub:
            return hub.submit(request).result(_SECONDS)
    except (Problem, TimeoutError):
        return None
