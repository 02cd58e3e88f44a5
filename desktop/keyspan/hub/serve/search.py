"""Finds tools for `--all`: it gathers every connection's, and returns as many as suit a model's context."""

import asyncio
import itertools
from collections import defaultdict
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem, Refused
from keyspan.hub.account import adapted
from keyspan.hub.connection import Connection
from keyspan.hub.serve.client import ConnectionClient
from keyspan.hub.serve.ranking import rank
from keyspan.hub.status import connection_view, state_of
from keyspan.mcp import codec
from keyspan.mcp.tools import Tool

_DESCRIBED_BYTES = 30_000
"""Assistants cut off or refuse a result of much more."""
_SEARCH_LIMITS = 10, 30
_BROWSE_LIMITS = 30, 400
"""How many tools are described, and how many more are named."""


async def find(clients: list[ConnectionClient], query: str, *, wait: bool) -> dict[str, object]:
    """Return the tools that match, and a summary of each connection. With `wait`, a sign-in may be opened."""
    connections = {client.connection.name: client.connection for client in clients}
    offered = dict(zip(connections, await asyncio.gather(*(_tools(client, wait) for client in clients)), strict=True))
    # In turns, so that every integration has a share of the first places.
    turns = itertools.zip_longest(*([(name, tool) for tool in tools or ()] for name, tools in offered.items()))
    matches = list(filter(None, itertools.chain.from_iterable(turns)))
    found = _page(rank(query, matches) if query else matches, connections, is_search=bool(query))
    return found | {"integrations": [_summary(client, offered[client.connection.name]) for client in clients]}


async def _tools(client: ConnectionClient, wait: bool) -> list[Tool] | None:
    connection, limits = client.connection, client.hub.limits
    try:
        connection.authenticator.check_not_revoked()
        if wait:
            listed = await client.listed("tools/list", None)
        else:
            saved = connection.account.lists.latest("tools/list")
            asking = background.start(client.lists.current("tools/list", None))
            with suppress(Problem, TimeoutError):
                saved = await background.join(asking, limits.other_list_wait if saved else limits.list_wait)
            if not saved:
                return None
            listed = saved.result
    except Problem as problem:
        if wait:
            raise Refused(problem.what, problem.advice, problem.action) from None
        return None
    connection.observe(listed)
    return connection.account.offered(listed, connection.config)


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
    fields = codec.members(codec.encode(adapted(tool, connection.config)))
    kept: dict[str, Raw] = {
        name: fields[name] for name in ("name", "title", "description", "inputSchema") if name in fields
    }
    whole: dict[str, object] = {"integration": connection.name, **kept, "annotations": tool.annotations}
    return Raw(codec.encode(whole))


def _summary(client: ConnectionClient, tools: list[Tool] | None) -> dict[str, object]:
    view, problem = connection_view(client.hub, client.connection), state_of(client.hub, client.connection)[1]
    unlisted = "Its tools could not be listed just now. Ask for it by name." if tools is None else ""
    summary = {
        "name": view.name,
        "title": view.title,
        "state": view.state,
        "account": view.account,
        "space": view.space and view.space.name,
        "tools": len(tools or ()),
        "problem": problem.for_model if problem else unlisted,
    }
    return {key: value for key, value in summary.items() if value}
