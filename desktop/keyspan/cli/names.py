"""Connections by the names that users type."""

import click

from keyspan.channel.requests import Status
from keyspan.channel.views import ConnectionView
from keyspan.cli.completion import connection_names
from keyspan.cli.dialogue import ask
from keyspan.errors import Problem
from keyspan.text import one_line, suggestion

name_argument = click.argument("name", shell_complete=connection_names)
optional_name_argument = click.argument("name", required=False, shell_complete=connection_names)


def connection_called(name: str) -> ConnectionView:
    connections = {connection.name: connection for connection in ask(Status()).connections}
    if name not in connections:
        raise Problem(
            f"There is no connection called '{one_line(name)}'.{suggestion(name, connections)}",
            "`keyspan list` shows them.",
        )
    return connections[name]
