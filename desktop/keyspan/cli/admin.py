"""The commands that look after Keyspan itself: `doctor`, `config` and `hub`."""

import os

import click
import msgspec

from keyspan.cli.completion import optional_name_argument
from keyspan.cli.connect import NEVER_AN_ARGUMENT
from keyspan.cli.session import ask
from keyspan.cli.terminal import format_time, json_option, read_secret, say, show, show_json, show_table, spinner
from keyspan.errors import HubDown, HubUnresponsive
from keyspan.ipc.client import Client
from keyspan.ipc.requests import SETTINGS, About, SetSetting, Status

_SETTING = click.Choice(list(SETTINGS))
_SECRET_SETTING = "proxy-password"
_PATH_SETTINGS = ("key-file", "ca-file")


@click.command()
@optional_name_argument
@click.option("--fix", is_flag=True, help="Repair what can be repaired.")
@json_option
@click.pass_context
def doctor(context: click.Context, name: str | None, fix: bool, as_json: bool) -> None:
    """Find and repair set-up problems.

    The report holds no secret, so it can go into a bug report.
    """
    from keyspan.assistants import describe_check, diagnose, report

    with spinner("Checking"):
        checks = diagnose(name, fix=fix)
    if as_json:
        show_json(checks)
    else:
        show(report([]))  # The versions alone, so that each check can have its own colour.
        for check in checks:
            show(describe_check(check), "green" if check.fixed else None if check.ok else "red")
    context.exit(0 if all(check.passed for check in checks) else 1)


@click.group()
def config() -> None:
    """Read and change settings. `config get` shows them all."""


@config.command()
@click.argument("key", metavar="[KEY]", type=_SETTING, required=False)
@json_option
def get(key: str | None, as_json: bool) -> None:
    """Show one setting, or all of them."""
    settings = ask(Status()).checked().settings
    values = {name: settings.get(name) for name in SETTINGS}
    if as_json:
        show_json(values[key] if key else values)
    elif key is None:
        show_table(("Key", "Value", "Meaning"), [(name, values[name] or "-", SETTINGS[name]) for name in SETTINGS])
    elif value := values[key]:
        show(value)
    else:
        say(f"{key} is never shown." if key == _SECRET_SETTING else f"{key} is not set.")


@config.command("set")
@click.argument("key", metavar="KEY", type=_SETTING)
@click.argument("value", required=False, shell_complete=click.Path().shell_complete)
def set_setting(key: str, value: str | None) -> None:
    """Change a setting. For proxy-password, give no VALUE: it is read unseen."""
    if key == _SECRET_SETTING:
        if value is not None:
            raise click.UsageError(NEVER_AN_ARGUMENT)
        value = read_secret("The proxy's password")
    elif not value:
        raise click.UsageError(f"{key} needs a VALUE. To clear it, use: keyspan config unset {key}")
    elif key in _PATH_SETTINGS:
        value = os.path.abspath(os.path.expanduser(value))  # The hub works in another folder.
    say(ask(SetSetting(key, value)))


@config.command()
@click.argument("key", metavar="KEY", type=_SETTING)
def unset(key: str) -> None:
    """Put a setting back to its default."""
    say(ask(SetSetting(key, None)))


@click.group()
def hub() -> None:
    """Start, stop or inspect the process that holds the sign-ins.

    It starts by itself whenever it is needed.
    """


@hub.command()
def start() -> None:
    """Start the hub, unless it is running."""
    say(f"The hub is running (pid {ask(About()).pid}).")


@hub.command()
@click.option("--force", is_flag=True, help="Stop even if that loses a token or activity that cannot be stored.")
def stop(force: bool) -> None:
    """Stop the hub, and return once it has stopped. An assistant's next request starts it again."""
    from keyspan.ipc.stopping import stop_hub

    with spinner("Stopping the hub"):
        outcome = stop_hub(force=force)
    say(outcome)


@hub.command()
@json_option
@click.pass_context
def status(context: click.Context, as_json: bool) -> None:
    """Show whether the hub is running. Exits with 1 if it is not, or is not responding."""
    try:
        with Client(start=False) as client:
            about = client.ask(About())
    except HubUnresponsive:
        if as_json:
            from keyspan.ipc.stopping import find_hub

            process = find_hub()
            show_json({"running": True, "responding": False, "pid": process.pid if process else None})
        raise
    except HubDown:
        if as_json:
            show_json({"running": False, "pid": None})
        else:
            show("The hub is not running.")
        context.exit(1)
    if as_json:
        show_json({"running": True, **msgspec.structs.asdict(about)})
    else:
        show(f"The hub is running (pid {about.pid}, version {about.version}) since {format_time(about.started)}.")
        show(f"Home: {about.home}\nAssistants attached: {about.bridges}")
