"""Finds tools for `--all`: it gathers every connection's, and returns as many as suit a model's context."""

import asyncio
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem, Refused
from keyspan.hub.account import adapted
from keyspan.hub.connection import Connection
from keyspan.hub.serve.client import ConnectionClient
from keyspan.hub.status import connection_view, state_of
from keyspan.mcp import codec
from keyspan.mcp.tools import Tool
from keyspan.model import Kind

_WORD = re.compile(r"[A-Z]{2,}s\b|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]")
_PLURAL = re.compile(r"(?<=..[^s])s$")
_ENDING = re.compile(r"(?<=...)(?:ing|ied|ie|ed|e|y)$")
_MAX_TEXT = 2000
_FILLER = "a an the of to in on for from with by and or my me i am our is are it its that this what which all please"
_SYNONYMS = (
    "create add new make",
    "delete remove purge erase",
    "update edit modify change set rename",
    "list show browse query",
    "get read fetch show view",
    "search find lookup",
    "record row",
    "doc document",
    "who whoami user account",
)
"""Servers and models name these differently. A product's own words are left to its descriptions."""

_NAME, _TITLE, _INTEGRATION, _DESCRIPTION = 4.0, 3.0, 3.0, 1.0
_LIKENESS = 0.6
_BRIEF_WORDS = 30  # A longer description mentions more in passing, so each of its words counts for less.
_DESCRIBED_BYTES = 30_000  # Assistants cut off or refuse a result of much more.
_SEARCH_LIMITS = 10, 30
_BROWSE_LIMITS = 30, 400  # How many tools are described, and how many more are named.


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
        connection.check_usable()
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
    return connection.account.offered(listed, connection.config, client.caller())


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
    if (is_read := connection.policy.kinds.of(tool) is Kind.READ) != tool.read_only:  # The catalog or the user said so.
        whole["annotations"] = tool.annotations | {"readOnlyHint": is_read}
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


class _Index(NamedTuple):
    weights: dict[str, float]
    name: frozenset[str]


_indexes: WeakKeyDictionary[Tool, _Index] = WeakKeyDictionary()


def rank(query: str, tools: Sequence[tuple[str, Tool]]) -> list[tuple[str, Tool]]:
    """Return the tools that match a query, best first. Each comes with its integration's name."""
    meanings = {word: _meanings(word) for word in _words(query)}
    sought = {meaning for each in meanings.values() for meaning in each}
    named = {name: dict.fromkeys(sought & _words(name), _INTEGRATION) for name in {name for name, _ in tools}}
    indexes = [_index(tool) for _, tool in tools]
    hits = [
        _hits(meanings, index.weights | named[name]) if named[name] or not sought.isdisjoint(index.weights) else {}
        for (name, _), index in zip(tools, indexes, strict=True)
    ]
    frequency = Counter(word for found in hits for word in found)
    rarity = {word: math.log(2 + len(tools) / count) for word, count in frequency.items()}
    typed = query.casefold()

    def score(position: int) -> tuple[bool, float]:
        """A tool gains for each word that it has, and loses for each word of its name that was not asked for."""
        found, name = hits[position], indexes[position].name
        relevance = sum(weight * rarity[word] for word, weight in found.items()) * len(found)
        return tools[position][1].name.casefold() == typed, relevance / (4 + len(name - sought))

    matching = (position for position, (_, tool) in enumerate(tools) if hits[position] or tool.name.casefold() == typed)
    return [tools[position] for position in sorted(matching, key=score, reverse=True)]


def _hits(meanings: dict[str, dict[str, float]], weights: dict[str, float]) -> dict[str, float]:
    return {
        word: best
        for word, alike in meanings.items()
        if (best := max(weights.get(meaning, 0) * likeness for meaning, likeness in alike.items()))
    }


def _meanings(word: str) -> dict[str, float]:
    alike = [other for group in map(_words, _SYNONYMS) if word in group for other in group]
    return dict.fromkeys(alike, _LIKENESS) | {word: 1}


def _index(tool: Tool) -> _Index:
    if not (index := _indexes.get(tool)):
        name = _words(tool.name)
        title = codec.text(tool.fields.get("title")) or str(tool.annotations.get("title", ""))
        prose = _words(codec.text(tool.fields.get("description")))
        weights = dict.fromkeys(prose, _DESCRIPTION * _BRIEF_WORDS / max(len(prose), _BRIEF_WORDS))
        weights |= dict.fromkeys(_words(title), _TITLE) | dict.fromkeys(name, _NAME)
        index = _indexes[tool] = _Index(weights, name)
    return index


def _words(text: str) -> frozenset[str]:
    """Return the stems of a text, splitting names as well as prose."""
    return frozenset(filter(None, map(_stem, _WORD.findall(text[:_MAX_TEXT]))))


@lru_cache(20_000)
def _stem(word: str) -> str:
    """Drop endings, so that "creating" finds "create". Filler has no stem."""
    word = word.lower()
    return "" if word in _FILLER.split() else _ENDING.sub("", _PLURAL.sub("", word))
