"""`keyspan approve`."""

import click

from keyspan.cli.dialogue import Dialogue, ask
from keyspan.cli.keyboard import at_terminal
from keyspan.cli.output import json_option, listing, say
from keyspan.cli.prompter import Prompter
from keyspan.errors import Problem
from keyspan.ipc.requests import Role, Status


@click.command()
@click.option("--list", "only_list", is_flag=True, help="Show the calls that wait, and answer none.")
@json_option
def approve(only_list: bool, as_json: bool) -> None:
    """Answer waiting calls and review changed tools.

    It keeps waiting for more until you press Ctrl-C.
    """
    if only_list or as_json:
        listing(
            as_json,
            ask(Status()).approvals,
            ("Assistant", "Connection", "Tool", "Kind"),
            lambda found: (found.assistant, found.connection, found.tool.name, ", ".join(found.tool.badges)),
            "No call is waiting.",
        )
        return
    if not at_terminal():
        raise Problem(
            "Approving needs a terminal.",
            "Run this in one, or allow a tool ahead of time with: keyspan rule NAME TOOL allow",
        )
    with Dialogue() as dialogue:
        prompter = Prompter(dialogue, Role.APPROVER)
        try:
            say("Calls that need your approval appear here. Ctrl-C stops.")
            prompter.until_end_of_input()
        except KeyboardInterrupt:
            say()
