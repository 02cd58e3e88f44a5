"""The `keyspan` group, which holds every command."""

import io
import sys

import click

from keyspan import __version__
from keyspan.cli import access, activity, admin, approvals, assistants, connect, connections, review, rules, tools
from keyspan.cli.completion import completion
from keyspan.cli.terminal import decode_utf8, error
from keyspan.errors import Problem
from keyspan.ipc.stream import mark_as_command
from keyspan.system.browser import has_display


@click.group(
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Start with `keyspan connect URL`, then `keyspan install ASSISTANT`. Or try `keyspan demo`.",
)
@click.version_option(__version__, message="keyspan %(version)s")
@click.pass_context
def keyspan(context: click.Context) -> None:
    """Sign in to a remote MCP server once, and every assistant on this machine can use it, safely.

    With no command, this starts the tray app or shows its window.
    """
    if context.invoked_subcommand:
        mark_as_command()
        return
    if not has_display():
        raise Problem("There is no display for the tray app.", "Everything also works from here: see `keyspan --help`.")
    from keyspan.tray.instance import run

    context.exit(run())


@keyspan.command()
@click.pass_context
def demo(context: click.Context) -> None:
    """Try everything on a local provider, in a throwaway home."""
    from keyspan.demo import run

    if not has_display():
        context.exit(run(None))
    from keyspan.tray.instance import run as open_tray
    from keyspan.tray.launch import start_qt

    start_qt()  # First: if it cannot reach the display it ends the process, with no chance to clean up.
    context.exit(run(open_tray))


for _command in (
    *(connect.add, connect.connect, connections.list_connections, connections.revoke, connections.remove),
    *(connections.providers, connections.scopes, connections.space),
    *(tools.tools, tools.call, rules.rule, review.review, approvals.approve, activity.log),
    *(access.access, access.grants, access.pause, access.resume),
    *(assistants.assistants, assistants.install, assistants.uninstall, assistants.import_entries, assistants.snippet),
    *(admin.doctor, admin.config, admin.hub, completion),
):
    keyspan.add_command(_command)


def main() -> None:
    """Run the command line. A Problem becomes a message and exit code 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # Pipes on Windows default to cp1252.
    try:
        # Passed in, or on Windows click would expand a rule's glob into the names of files.
        keyspan([decode_utf8(word.encode(errors="surrogateescape")) for word in sys.argv[1:]], prog_name="keyspan")
    except Problem as problem:
        error(problem.what, problem.remedy)
        sys.exit(1)
    except OSError as failure:  # Such as a full disk under stdout.
        error(f"{failure}.")
        sys.exit(1)
