"""`keyspan hub`."""

import click
import msgspec

from keyspan.cli.dialogue import ask
from keyspan.cli.output import clock, json_option, say, show, show_json, spinner
from keyspan.errors import HubDown
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, Stop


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
def stop() -> None:
    """Stop the hub, and return once it has stopped. An assistant's next request starts it again."""
    try:
        client = Client(start=False)
    except HubDown:
        say("The hub is not running.")
        return
    with client, spinner("Stopping the hub"):
        client.submit(Stop())
        client.closed.result()
    say("The hub has stopped.")


@hub.command()
@json_option
@click.pass_context
def status(context: click.Context, as_json: bool) -> None:
    """Show whether the hub is running. Exits with 1 if it is not."""
    try:
        with Client(start=False) as client:
            about = client.ask(About())
    except HubDown:
        if as_json:
            show_json({"running": False, "pid": None})
        else:
            show("The hub is not running.")
        context.exit(1)
    if as_json:
        show_json({"running": True, **msgspec.structs.asdict(about)})
    else:
        show(f"The hub is running (pid {about.pid}, version {about.version}) since {clock(about.started)}.")
        show(f"Home: {about.home}\nAssistants attached: {about.bridges}")
