"""`keyspan config`."""

import os

import click

from keyspan.cli.dialogue import ask
from keyspan.cli.keyboard import read_secret
from keyspan.cli.options import NEVER_AN_ARGUMENT
from keyspan.cli.output import json_option, say, show, show_json, show_table
from keyspan.errors import Problem
from keyspan.ipc.requests import SETTINGS, SetSetting, Status

_KEY = click.Choice(list(SETTINGS))
_SECRET = "proxy-password"
_PATHS = ("key-file", "ca-file")


@click.group()
def config() -> None:
    """Read and change settings. `config get` shows them all."""


@config.command()
@click.argument("key", metavar="[KEY]", type=_KEY, required=False)
@json_option
def get(key: str | None, as_json: bool) -> None:
    """Show one setting, or all of them."""
    status = ask(Status())
    if status.problem:
        raise Problem(status.problem)
    values = {name: status.settings.get(name) for name in SETTINGS}
    if as_json:
        show_json(values[key] if key else values)
    elif key is None:
        show_table(("Key", "Value", "Meaning"), [(name, values[name] or "-", SETTINGS[name]) for name in SETTINGS])
    elif value := values[key]:
        show(value)
    else:
        say(f"{key} is never shown." if key == _SECRET else f"{key} is not set.")


@config.command("set")
@click.argument("key", metavar="KEY", type=_KEY)
@click.argument("value", required=False, shell_complete=click.Path().shell_complete)
def set_setting(key: str, value: str | None) -> None:
    """Change a setting. For proxy-password, give no VALUE: it is read unseen."""
    if key == _SECRET:
        if value is not None:
            raise click.UsageError(NEVER_AN_ARGUMENT)
        value = read_secret("The proxy's password")
    elif not value:
        raise click.UsageError(f"{key} needs a VALUE. To clear it, use: keyspan config unset {key}")
    elif key in _PATHS:
        value = os.path.abspath(os.path.expanduser(value))  # The hub works in another folder.
    say(ask(SetSetting(key, value)))


@config.command()
@click.argument("key", metavar="KEY", type=_KEY)
def unset(key: str) -> None:
    """Put a setting back to its default."""
    say(ask(SetSetting(key, None)))
