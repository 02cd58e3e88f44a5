"""Decides when one assistant gets a saved list, and tells it when the truth turns out to differ."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from keyspan import background
from keyspan.errors import NeedsUser, Problem
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY, LISTS, VERSION_KEY, feature_of
from keyspan.upstream import listing
from keyspan.upstream.client import Link
from keyspan.upstream.list_cache import FRESH_SECONDS, ListCache, ListResult, Saved, flavour
from keyspan.upstream.replies import Rejected

PATIENCE_SECONDS = 1.3
"""With a hub's start, this stays under the 2 s in which a handshake is promised."""
_GRACE_SECONDS = 0.3
"""Before another kind of client's list is served: this one's may differ, and some assistants ask only once."""


class ListFetcher:
    """`like` is a request of the assistant's, whose era and capabilities Keyspan's own requests copy."""

    def __init__(self, link: Link, shelf: ListCache, on_change: Callable[[str], None]) -> None:
        self._link = link
        self._shelf = shelf
        self._on_change = on_change
        self._held: dict[tuple[str, str], Saved] = {}
        """As this assistant's own session gave them."""
        self._fetches: dict[tuple[str, str], tuple[float, asyncio.Task[Saved]]] = {}
        self._served: dict[str, tuple[ListResult, Message | None]] = {}
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._last_flavour: tuple[object, str] = (None, "")

    async def soon(self, method: str, like: Message | None) -> ListResult | None:
        """Return the best that can be had without keeping the assistant waiting; None if nothing is saved."""
        self._served.pop(method, None)  # The assistant is asking, and needs no word of a change.
        exact = self._exact(method, like)
        if exact and self._shelf.is_fresh(exact):
            return exact.content
        if not (saved := exact or self._shelf.latest(method)):
            return None
        try:
            patience = _GRACE_SECONDS if self._shelf.is_fresh(saved) else PATIENCE_SECONDS
            return (await background.join(self._fetch(method, like, FRESH_SECONDS), patience)).content
        except Rejected as rejected:
            if rejected.answer and not rejected.is_outage:
                raise
        except (Problem, TimeoutError):
            pass
        return saved.content

    async def current(self, method: str, like: Message | None, max_age: float = FRESH_SECONDS) -> Saved:
        """Return a list that the server gave within `max_age` seconds."""
        saved = self._exact(method, like)
        if not saved or not self._shelf.is_fresh(saved, max_age):
            return await background.join(self._fetch(method, like, max_age))
        if time.time() - saved.checked > FRESH_SECONDS / 2:
            self._fetch(method, like, FRESH_SECONDS / 2)  # So that no call has to wait for it.
        return saved

    def served(self, content: ListResult, like: Message | None) -> None:
        """Note what the assistant now believes, and check it unless the server has only just said so."""
        method = content.method
        self._served[method] = content, like
        held = self._held.get((method, self._flavour(like)))
        if not (held and held.content is content and self._shelf.is_fresh(held, PATIENCE_SECONDS)):
            self._start_check(method, like)

    def check_again(self) -> None:
        for method, (_, like) in self._served.items():
            self._start_check(method, like)

    def resume(self) -> None:
        """Take it that the assistant has what an earlier hub saved for it."""
        for method in LISTS:
            if saved := self._exact(method, None):
                self.served(saved.content, None)

    def close(self) -> None:
        for task in [*self._checks.values(), *(fetch for _, fetch in self._fetches.values())]:
            task.cancel()

    def _exact(self, method: str, like: Message | None) -> Saved | None:
        name = self._flavour(like)
        return self._held.get((method, name)) or self._shelf.exact(method, name)

    def _flavour(self, like: Message | None) -> str:
        modern = like and VERSION_KEY in like.meta and (like.meta[VERSION_KEY], like.meta.get(CAPABILITIES_KEY))
        source = modern or self._link.hello
        if source != self._last_flavour[0]:  # It seldom changes, and every call needs it.
            self._last_flavour = source, flavour(like, self._link.hello)
        return self._last_flavour[1]

    def _fetch(self, method: str, like: Message | None, max_age: float) -> asyncio.Task[Saved]:
        """Share a fetch that is under way, if it began recently enough."""
        key = method, self._flavour(like)
        started, fetch = self._fetches.get(key, (0, None))
        if not fetch or fetch.done() or not self._shelf.is_recent(method, started, max_age):
            started = time.time()
            fetch = background.start(self._ask(*key, like, started))
            self._fetches[key] = started, fetch
        return fetch

    async def _ask(self, method: str, name: str, like: Message | None, started: float) -> Saved:
        result = await listing.fetch(self._link, method, like)
        saved = self._held[method, name] = self._shelf.put(method, name, result, started, self._exact(method, like))
        if method in LISTS and (served := self._served.get(method)) and self._flavour(served[1]) == name:
            self._served[method] = saved.content, served[1]
            if not saved.content.lists_the_same_as(served[0]):
                self._on_change(feature_of(method))
        return saved

    def _start_check(self, method: str, like: Message | None) -> None:
        if previous := self._checks.get(method):
            previous.cancel()
        self._checks[method] = background.start(self._check(method, like))

    async def _check(self, method: str, like: Message | None) -> None:
        """Keep trying through an outage. A sign-in starts the check again."""
        for pause in background.back_off(longest=60):
            with suppress(Problem):
                try:
                    await background.join(self._fetch(method, like, FRESH_SECONDS))
                except NeedsUser:
                    pass
                except Rejected as rejected:
                    if rejected.is_outage:
                        raise
                return
            await asyncio.sleep(pause)
