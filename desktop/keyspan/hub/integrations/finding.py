"""list_integration_tools: gathers every connection's tools, and returns as many as suit a model's context."""

import asyncio
import itertools
from collections import defaultdict
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem, Refused
from keyspan.guard import search
from keyspan.hub.attachment import Attachment
from keyspan.hub.connection import Connection
from keyspan.hub.integrations.roster import Roster
from keyspan.hub.status import connection_view
from keyspan.mcp import codec
from keyspan.mcp.tools import Tool
from keyspan.upstream.list_cache import ListResult
from keyspan.upstream.list_fetcher import PATIENCE_SECONDS

_DESCRIBED_BYTES = 30_000
"""Assistants cut off or refuse a result of much more."""
_SEARCH_LIMITS = 10, 30
_BROWSE_LIMITS = 30, 400
"""How many tools are described, and how many more are named."""
_GRACE_SECONDS = 0.3
"""How long a search waits for a server whose last list can stand in."""


async def find(roster: Roster, query: str, integration: str) -> dict[str, object]:
    attachments = [roster.attachment(integration)] if integration else roster.everyone()
    contents = await asyncio.gather(*map(_awaited if integration else _at_hand, attachments))
    connections = {each.connection.profile.name: each.connection for each in attachments}
    offered = {
        name: _offered(connection, content)
        for (name, connection), content in zip(connections.items(), contents, strict=True)
        if content
    }
    # In turns, so that every integration has a share of the first places.
    turns = itertools.zip_longest(*([(name, tool) for tool in tools] for name, tools in offered.items()))
    matches = list(filter(None, itertools.chain.from_iterable(turns)))
    found = _page(search.rank(query, matches) if query else matches, connections, is_search=bool(query))
    return found | {"integrations": [_summary(each, offered.get(name)) for name, each in connections.items()]}


async def _awaited(attachment: Attachment) -> ListResult | None:
    """An integration that was asked for by name is waited for, and may open a sign-in."""
    try:
        attachment.connection.keeper.check_not_revoked()
        return await attachment.listed("tools/list", None)
    except Problem as problem:
        raise Refused(problem.what, problem.remedy) from None


async def _at_hand(attachment: Attachment) -> ListResult | None:
    connection = attachment.connection
    try:
        connection.keeper.check_not_revoked()
    except Problem:
        return None
    saved = connection.shelf.latest("tools/list")
    asking = background.start(attachment.lists.current("tools/list", None))
    with suppress(Problem, TimeoutError):
        saved = await background.join(asking, _GRACE_SECONDS if saved else PATIENCE_SECONDS)
    return saved.content if saved else None


def _offered(connection: Connection, content: ListResult) -> list[Tool]:
    connection.policy.notice(content)
    return connection.policy.offered(content)


def _page(matches: list[tuple[str, Tool]], connections: dict[str, Connection], *, is_search: bool) -> dict[str, object]:
    most_described, most_named = _SEARCH_LIMITS if is_search else _BROWSE_LIMITS
    if is_search and not matches:
        return {"tools": [], "note": "No tool matches. Try other words, or no query."}
    described: list[Raw] = []
    for name, tool in matches[:most_described]:
        description = _description(connections[name], tool)
        if described and sum(map(len, described)) + len(description) > _DESCRIBED_BYTES:
            break
        described.append(description)
    if not (rest := matches[len(described) :]):
        return {"tools": described}
    named = defaultdict(list)
    for name, tool in rest[:most_named]:
        named[name].append(tool.name)
    return {"tools": described, "more": named, "note": f"{len(rest):,} more match. Search by name for one's schema."}


def _description(connection: Connection, tool: Tool) -> Raw:
    fields = codec.members(codec.encode(connection.policy.adapted(tool)))
    kept: dict[str, Raw] = {
        name: fields[name] for name in ("name", "title", "description", "inputSchema") if name in fields
    }
    whole: dict[str, object] = {"integration": connection.profile.name, **kept, "annotations": tool.annotations}
    return Raw(codec.encode(whole))


def _summary(connection: Connection, tools: list[Tool] | None) -> dict[str, object]:
    view = connection_view(connection)
    unlisted = "Its tools could not be listed just now. Ask for it by name." if tools is None else ""
    summary = {
        "name": view.name,
        "title": view.title,
        "state": view.state,
        "account": view.account,
        "space": view.space and view.space.name,
        "tools": len(tools or ()),
        "problem": view.detail or unlisted,
    }
    return {key: value for key, value in summary.items() if value}
