"""Warns of tools that an assistant will drop without a word."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from keyspan.assistants.catalog import Assistant
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import ListTools
from keyspan.ipc.views import ConnectionView, State
from keyspan.model import Rule
from keyspan.text import one_line

_WAY_OUT = "The one entry for all connections has no such limit."


def limit_warnings(
    hub: Client, assistant: Assistant, served: Mapping[str, str], connections: Sequence[ConnectionView]
) -> list[str]:
    """`served` gives the connection behind each of the assistant's entries."""
    if not assistant.name_limit and not assistant.tool_limit:
        return []
    signed_in = {found.name for found in connections if found.state in (State.CONNECTED, State.NEEDS_SPACE)}
    listings = {entry: hub.submit(ListTools(name)) for entry, name in served.items() if name in signed_in}
    offered: list[tuple[str, str]] = []
    for entry, listing in listings.items():
        with suppress(Problem):  # The doctor reports a server that cannot be listed.
            offered += [(entry, tool.name) for tool in listing.result() if tool.rule != Rule.DENY]
    warnings = []
    if limit := assistant.name_limit:
        too_long = [(entry, tool) for entry, tool in offered if len(entry) + len(tool) >= limit]
        if too_long:
            entry, tool = too_long[0]
            warnings.append(
                f"{assistant.title} skips a tool whose name and entry name together reach {limit} characters. "
                f"That affects {len(too_long)}, such as '{one_line(tool)}' in '{one_line(entry)}'. {_WAY_OUT}"
            )
    if assistant.tool_limit and len(offered) > assistant.tool_limit:
        warnings.append(
            f"{assistant.title} uses at most {assistant.tool_limit} tools, "
            f"and these connections offer {len(offered)}. {_WAY_OUT}"
        )
    return warnings
