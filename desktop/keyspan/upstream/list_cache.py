"""A connection's saved lists and handshakes, which let an assistant start without waiting for the network."""

import hashlib
import math
import time
from typing import NamedTuple

from keyspan.limits import Limits
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY, LISTS, feature_of
from keyspan.mcp.tools import ListResult
from keyspan.storage.database import Database

_MAX_CLIENTS = 16


class SavedList(NamedTuple):
    """A list, and when the server was asked for it."""

    result: ListResult
    checked: float


def client_key(context: Message | None, initialize_request: Message) -> str:
    """Return what a server may shape its lists by: the protocol version, and the client's capabilities."""
    if context and (version := context.modern_version):
        capabilities = context.meta.get(CAPABILITIES_KEY)
    else:
        version, capabilities = (
            codec.text(initialize_request.params.get("protocolVersion")),
            initialize_request.params.get("capabilities"),
        )
    return f"{version[:32]} {hashlib.sha256(codec.canonical(codec.decode(capabilities))).hexdigest()[:16]}"


class ListCache:
    """One account's lists, by method and client key. Equal results share one object, and what is derived from it."""

    def __init__(self, database: Database, connection: str, url: str, limits: Limits) -> None:
        self.limits = limits
        self._database = database
        self._connection = connection
        self._url = url
        self._saved: dict[str, dict[str, SavedList]] = {}
        self._changed: dict[str, float] = {}

    def exact(self, method: str, client: str) -> SavedList | None:
        """Return the list that was saved for this kind of client."""
        return self._of(method).get(client)

    def latest(self, method: str) -> SavedList | None:
        """Return the newest list, whichever client it was saved for."""
        return max(self._of(method).values(), key=lambda saved: saved.checked, default=None)

    def is_fresh(self, saved: SavedList, max_age: float | None = None) -> bool:
        """Whether a list is young enough, and no change has been seen since."""
        return self.is_recent(saved.result.method, saved.checked, self.limits.list_age if max_age is None else max_age)

    def is_recent(self, method: str, checked: float, max_age: float) -> bool:
        """The same, for a list that was asked for at the time `checked`."""
        return checked > self._changed.get(method, 0) and 0 <= time.time() - checked < max_age

    def put(self, method: str, client: str, raw: bytes, checked: float, expected: SavedList | None = None) -> SavedList:
        """Save a list. If it differs from what its client `expected`, every older one is outdated."""
        by_client = self._of(method)
        known = next((saved.result for saved in by_client.values() if saved.result.raw == raw), None)
        saved, previous = SavedList(known or ListResult(method, raw), checked), by_client.get(client)
        if previous and checked < previous.checked <= time.time():
            return saved
        if expected and self._shows_a_change(saved, expected):
            self._outdate(method, math.nextafter(checked, 0))
        by_client[client] = saved
        if previous and previous.result is known:
            self._database.confirm_list(self._connection, method, client, checked)
        else:
            self._database.save_list(self._connection, self._url, method, client, checked, raw)
        if len(by_client) > _MAX_CLIENTS:
            oldest = min(by_client, key=lambda name: by_client[name].checked)
            del by_client[oldest]
            self._database.delete_list(self._connection, method, oldest)
        return saved

    def outdate(self, *features: str) -> None:
        """Mark these features' lists as no longer fresh. They can still stand in for live ones."""
        for method in LISTS:
            if feature_of(method) in features:
                self._outdate(method, time.time())

    def _outdate(self, method: str, until: float) -> None:
        since, self._changed[method] = self._changed.get(method, 0), until
        if any(saved.checked > since for saved in self._of(method).values()):  # A flood costs one write.
            self._database.age_lists(self._connection, method, self.limits.list_age)

    def _shows_a_change(self, saved: SavedList, expected: SavedList) -> bool:
        """Whether a new list contradicts a current one.

        An outdated one does not count, or the assistants of a server that shuffles its list would outdate each other.
        """
        method = saved.result.method
        was_current = saved.checked > expected.checked > self._changed.get(method, 0)
        return method in LISTS and was_current and not saved.result.lists_the_same_as(expected.result)

    def _of(self, method: str) -> dict[str, SavedList]:
        if method not in self._saved:
            results: dict[bytes, ListResult] = {}
            self._saved[method] = {
                client: SavedList(results.setdefault(raw, ListResult(method, raw)), checked)
                for client, checked, raw in self._database.lists(self._connection, self._url, method)
            }
        return self._saved[method]
