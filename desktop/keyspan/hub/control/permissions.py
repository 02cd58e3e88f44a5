"""What front ends do with permissions: rules, access, pausing, grants, and the review of unlabelled tools."""

import math

from msgspec.structs import replace

from keyspan.assistant_names import assistant_id
from keyspan.errors import Problem
from keyspan.guard.reads import looks_like_a_read
from keyspan.hub.connection import Connection
from keyspan.hub.control.tools import current_tools
from keyspan.hub.hub import Hub
from keyspan.ipc.requests import SetPaused, SetRules
from keyspan.ipc.views import GrantView, ProposedRead
from keyspan.mcp import codec
from keyspan.model import Kind, Rule, ToolRule
from keyspan.text import one_line


def set_rules(connection: Connection, request: SetRules) -> None:
    """Set or remove rules that share their conditions."""
    assistant = request.assistant and assistant_id(request.assistant)
    try:
        scope = ToolRule(tool="", rule=Rule.ASK, assistant=assistant, folder=request.folder, when=request.when)
    except ValueError as error:
        raise Problem(f"{error}.", "Nothing was changed.") from None
    connection.set_rules(request.rules, scope)


def set_paused(hub: Hub, request: SetPaused) -> None:
    """Pause or resume one connection, or everything."""
    registry = hub.registry
    registry.reload()
    if request.name:
        connection = registry.get(request.name)
        if registry.settings.paused and not request.paused:
            resume = connection.pause.action if connection.pause else None
            raise Problem(f"{connection.name} stays paused, since everything is.", action=resume)
        connection.save(replace(connection.config.entry, paused=request.paused))
        return
    registry.config_file.save_settings(paused=request.paused)
    registry.reload()
    for connection in registry.connections.values():
        if connection.config.entry.paused and not request.paused:
            connection.save(replace(connection.config.entry, paused=False))


def grants(hub: Hub) -> list[GrantView]:
    """Return what assistants have been allowed for now."""
    return [
        GrantView(
            id=grant.id,
            connection=connection.name,
            assistant=grant.assistant,
            tool=grant.tool,
            kind=grant.kind,
            ends=grant.ends if math.isfinite(grant.ends) else None,
        )
        for connection in hub.registry.connections.values()
        for grant in connection.account.grants.live
    ]


def end_grant(hub: Hub, grant_id: int) -> None:
    """End a grant."""
    if not (found := next((grant for grant in grants(hub) if grant.id == grant_id), None)):
        raise Problem(f"There is no grant {grant_id}.", "It may have ended by itself.")
    connection = hub.registry.connections[found.connection]
    connection.account.grants.end(lambda grant: grant.id == grant_id)
    connection.log(f"grant ended: {one_line(found.tool) or 'the whole connection'} for {found.assistant}")
    hub.changed()


async def propose_reads(hub: Hub, connection: Connection) -> list[ProposedRead]:
    """Return the tools that nobody has labelled, each with whether it seems to be a read."""
    listed, policy, proposals = await current_tools(hub, connection), connection.policy, []
    others = set(policy.config.entry.not_reads)
    for tool in filter(policy.kinds.needs_label, listed.tools.values()):
        is_read = policy.kinds.of(tool) is Kind.READ
        is_new = not is_read and tool.name not in others
        proposals.append(
            ProposedRead(
                name=tool.name,
                description=codec.text(tool.fields.get("description")),
                digest=tool.digest,
                is_read=looks_like_a_read(tool) if is_new else is_read,
                is_new=is_new,
            )
        )
    return proposals


def confirm_reads(connection: Connection, reviewed: list[ProposedRead]) -> None:
    """Save a review. It holds for each tool as the user was shown it, whatever the server lists by now."""
    entry, names = connection.config.entry, {tool.name for tool in reviewed}
    reads = {name: digest for name, digest in entry.reads.items() if name not in names}
    reads |= {tool.name: tool.digest for tool in reviewed if tool.is_read}
    others = [name for name in entry.not_reads if name not in names] + [t.name for t in reviewed if not t.is_read]
    connection.save(replace(entry, reads=reads, not_reads=others))
