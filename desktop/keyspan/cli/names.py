"""Connections and spaces by the names that users type."""

import click

from keyspan.channel.names import space_called, unknown_connection
from keyspan.channel.requests import Status
from keyspan.channel.views import ConnectionView
from keyspan.cli.completion import connection_names
from keyspan.cli.dialogue import ask
from keyspan.errors import Problem
from keyspan.text import one_line, suggestion

name_argument = click.argument("name", shell_complete=connection_names)
optional_name_argument = click.argument("name", required=False, shell_complete=connection_names)


def connection_called(name: str) -> ConnectionView:
    status = ask(Status())
    if status.problem:
        raise Problem(status.problem)
    connections = {connection.name: connection for connection in status.connections}
    if name not in connections:
        raise unknown_connection(name, connections)
    return connections[name]


def space_id(name: str, typed: str) -> str:
    """A bridge takes only the id. Before the spaces have been listed, what was typed is trusted to be one."""
    spaces = connection_called(name).spaces
    if not spaces:
        return typed
    if found := space_called(typed, spaces):
        return found.id
    raise Problem(
        f"{name} has no one space called '{one_line(typed)}'.{suggestion(typed, [space.id for space in spaces])}",
        f"`keyspan space {name}` lists their ids afresh.",
    )
