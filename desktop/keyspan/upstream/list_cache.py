"""A connection's saved lists and handshakes, which let an assistant start without waiting for the network."""

import hashlib
import math
import time
from functools import cached_property
from typing import NamedTuple

from msgspec import Raw

from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY, LISTS, feature_of
from keyspan.mcp.tools import Tool
from keyspan.storage.database import Database

FRESH_SECONDS = 300
_MAX_FLAVOURS = 16


class ListResult:
    """A result in the server's own form. Equal results share one of these, and so all that is worked out from it."""

    def __init__(self, method: str, result: bytes) -> None:
        self.method = method
        self.result = result

    @cached_property
    def members(self) -> dict[str, Raw]:
        return codec.members(self.result)

    @property
    def is_modern(self) -> bool:
        return "resultType" in self.members

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """If a name comes twice, a call is judged by the more cautious definition."""
        tools: dict[str, Tool] = {}
        for tool in map(Tool, codec.items(self.members.get("tools"))):
            if tool.name not in tools or tools[tool.name].read_only or tool.destructive:
                tools[tool.name] = tool
        return tools

    def lists_the_same_as(self, other: "ListResult") -> bool:
        mine, theirs = (content.members.get(LISTS[self.method]) for content in (self, other))
        return self is other or mine == theirs or codec.decode(mine) == codec.decode(theirs)


class Saved(NamedTuple):
    content: ListResult
    checked: float
    """When the server was asked."""


def flavour(request: Message | None, hello: Message) -> str:
    """Return what a server may shape its lists by: the protocol version, and the client's capabilities."""
    if request and (version := request.modern_version):
        capabilities = request.meta.get(CAPABILITIES_KEY)
    else:
        version, capabilities = codec.text(hello.params.get("protocolVersion")), hello.params.get("capabilities")
    return f"{version[:32]} {hashlib.sha256(codec.canonical(codec.decode(capabilities))).hexdigest()[:16]}"


class ListCache:
    """For one account."""

    def __init__(self, database: Database, connection: str, url: str) -> None:
        self._database = database
        self._connection = connection
        self._url = url
        self._saved: dict[str, dict[str, Saved]] = {}
        self._changed: dict[str, float] = {}

    def exact(self, method: str, flavour: str) -> Saved | None:
        return self._of(method).get(flavour)

    def latest(self, method: str) -> Saved | None:
        return max(self._of(method).values(), key=lambda saved: saved.checked, default=None)

    def is_fresh(self, saved: Saved, max_age: float = FRESH_SECONDS) -> bool:
        return self.is_recent(saved.content.method, saved.checked, max_age)

    def is_recent(self, method: str, checked: float, max_age: float) -> bool:
        return checked > self._changed.get(method, 0) and 0 <= time.time() - checked < max_age

    def put(self, method: str, flavour: str, result: bytes, checked: float, believed: Saved | None = None) -> Saved:
        """If the result differs from what its asker `believed`, every older list is outdated."""
        shelved = self._of(method)
        known = next((saved.content for saved in shelved.values() if saved.content.result == result), None)
        saved, previous = Saved(known or ListResult(method, result), checked), shelved.get(flavour)
        if previous and checked < previous.checked <= time.time():
            return saved
        if believed and self._is_news(saved, believed):
            self._outdate(method, math.nextafter(checked, 0))
        shelved[flavour] = saved
        where = "connection = ? AND method = ? AND flavour = ?"
        if previous and previous.content is known:
            self._database.write(
                f"UPDATE lists SET checked = ? WHERE {where}", (checked, self._connection, method, flavour)
            )
        else:
            row = (self._connection, self._url, method, flavour, checked, result)
            self._database.write("REPLACE INTO lists VALUES (?, ?, ?, ?, ?, ?)", row)
        if len(shelved) > _MAX_FLAVOURS:
            oldest = min(shelved, key=lambda name: shelved[name].checked)
            del shelved[oldest]
            self._database.write(f"DELETE FROM lists WHERE {where}", (self._connection, method, oldest))
        return saved

    def outdate(self, *features: str) -> None:
        """Their lists are no longer fresh, but can still stand in."""
        for method in LISTS:
            if feature_of(method) in features:
                self._outdate(method, time.time())

    def _outdate(self, method: str, until: float) -> None:
        since, self._changed[method] = self._changed.get(method, 0), until
        if any(saved.checked > since for saved in self._of(method).values()):  # A flood costs one write.
            self._database.write(
                "UPDATE lists SET checked = checked - ? WHERE connection = ? AND method = ?",
                (FRESH_SECONDS, self._connection, method),
            )

    def _is_news(self, saved: Saved, believed: Saved) -> bool:
        """Not if that was outdated already: assistants of a server that shuffles its list would outdate each other."""
        method = saved.content.method
        is_undoubted = saved.checked > believed.checked > self._changed.get(method, 0)
        return method in LISTS and is_undoubted and not saved.content.lists_the_same_as(believed.content)

    def _of(self, method: str) -> dict[str, Saved]:
        if method not in self._saved:
            query = "SELECT flavour, checked, result FROM lists WHERE connection = ? AND url = ? AND method = ?"
            contents: dict[bytes, ListResult] = {}
            self._saved[method] = {
                flavour: Saved(contents.setdefault(result, ListResult(method, result)), checked)
                for flavour, checked, result in self._database.read(query, self._connection, self._url, method)
            }
        return self._saved[method]
