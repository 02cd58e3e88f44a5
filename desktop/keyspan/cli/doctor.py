"""`keyspan doctor`."""

import click

from keyspan.cli.names import optional_name_argument
from keyspan.cli.output import json_option, show, show_json, spinner

_COLOURS = {"FAILED": "red", "fixed": "green"}


@click.command()
@optional_name_argument
@click.option("--fix", is_flag=True, help="Repair what can be repaired.")
@json_option
@click.pass_context
def doctor(context: click.Context, name: str | None, fix: bool, as_json: bool) -> None:
    """Find and repair set-up problems.

    The report holds no secret, so it can go into a bug report.
    """
    from keyspan.assistants import diagnose, report

    with spinner("Checking"):
        checks = diagnose(name, fix=fix)
    if as_json:
        show_json(checks)
    else:
        for line in report(checks).splitlines():
            show(line, _COLOURS.get(line.partition(" ")[0]))
    context.exit(0 if all(check.ok or check.fixed for check in checks) else 1)
