"""`keyspan log`: the activity log."""

from contextlib import suppress

import click
import msgspec

from keyspan.cli.completion import optional_name_argument
from keyspan.cli.session import HubSession, ask
from keyspan.cli.terminal import format_time, json_option, show, show_json_text, show_list
from keyspan.ipc.requests import ReadActivity, Watch
from keyspan.ipc.views import Activity, Snapshot
from keyspan.text import one_line

_HEADINGS = ("Time", "Assistant", "Connection", "Space", "Tool", "Decision", "Took", "Outcome")
_FOLLOW_LIMIT = 10_000


@click.command()
@optional_name_argument
@click.option("-n", "--limit", default=50, show_default=True, type=click.IntRange(1), help="How many rows.")
@click.option("--search", default="", metavar="TEXT", help="Only rows that hold this text.")
@click.option("-f", "--follow", is_flag=True, help="Keep printing new rows, one on each line.")
@json_option
def log(name: str | None, limit: int, search: str, follow: bool, as_json: bool) -> None:
    """Show calls and changes of rules, oldest first."""
    if not follow:
        show_list(as_json, ask(ReadActivity(name, search, limit=limit))[::-1], _HEADINGS, _row, "No activity.")
        return
    with HubSession() as session, suppress(KeyboardInterrupt):
        session.client.ask(Watch())
        seen = None
        while True:
            for row in reversed(session.client.ask(ReadActivity(name, search, after=seen, limit=limit))):
                seen = row.id
                if as_json:
                    show_json_text(msgspec.json.encode(row).decode(), indent=0)
                else:
                    show("  ".join(one_line(cell) for cell in _row(row) if cell))
            limit = _FOLLOW_LIMIT
            while not isinstance(session.next(), Snapshot):
                pass


def _row(row: Activity) -> tuple[str, ...]:
    took = "" if row.duration_ms is None else f"{row.duration_ms:.0f} ms"
    outcome = f"{row.outcome} (rule: {row.rule})" if row.rule else row.outcome
    return format_time(row.time), row.assistant, row.connection, row.space, row.tool, row.decision, took, outcome
