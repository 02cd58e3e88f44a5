"""Connections and spaces by the names that users type."""

import click

from keyspan.cli.completion import connection_names
from keyspan.cli.dialogue import ask
from keyspan.ipc.requests import FindSpace, GetConnection
from keyspan.ipc.views import ConnectionView

name_argument = click.argument("name", shell_complete=connection_names)
optional_name_argument = click.argument("name", required=False, shell_complete=connection_names)


def connection_called(name: str) -> ConnectionView:
    return ask(GetConnection(name))


def space_id(name: str, typed: str) -> str:
    return ask(FindSpace(name, typed))
