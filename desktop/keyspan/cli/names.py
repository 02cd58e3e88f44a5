"""Connections by the names that users type."""

import click

from keyspan.channel.names import unknown_connection
from keyspan.channel.requests import Status
from keyspan.channel.views import ConnectionView
from keyspan.cli.completion import connection_names
from keyspan.cli.dialogue import ask

name_argument = click.argument("name", shell_complete=connection_names)
optional_name_argument = click.argument("name", required=False, shell_complete=connection_names)


def connection_called(name: str) -> ConnectionView:
    connections = {connection.name: connection for connection in ask(Status()).connections}
    if name not in connections:
        raise unknown_connection(name, connections)
    return connections[name]
