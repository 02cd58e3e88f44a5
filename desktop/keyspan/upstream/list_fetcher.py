"""Gets one assistant its lists, from the cache or the server, and tells it when a served list turns out to be old."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from msgspec import Raw

from keyspan import background
from keyspan.errors import NeedsUser, Problem
from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.mcp import codec
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY, LISTS, METHOD_NOT_FOUND, MODERN_ERRORS, VERSION_KEY, feature_of
from keyspan.mcp.tools import HEADER_MARK, MAX_TOOLS, ListResult, Tool
from keyspan.upstream import stateless
from keyspan.upstream.client import Upstream, own_request
from keyspan.upstream.list_cache import ListCache, SavedList, client_key
from keyspan.upstream.replies import Rejected, is_outage, is_refusal, require_result

LEGACY_ONLY = b"{}"
"""Saved in place of a `server/discover` result, so that a legacy server's refusal is cached like any answer."""


class ListFetcher:
    """Fetches lists for one assistant. `context` is a request of its own, whose era and capabilities are copied."""

    def __init__(self, upstream: Upstream, cache: ListCache, on_change: Callable[[str], None]) -> None:
        self._upstream = upstream
        self._cache = cache
        self._limits = cache.limits
        self._on_change = on_change
        self._own: dict[tuple[str, str], SavedList] = {}  # As this assistant's own session gave them.
        self._fetches: dict[tuple[str, str], tuple[float, asyncio.Task[SavedList]]] = {}
        self._served: dict[str, tuple[ListResult, Message | None]] = {}
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._last_key: tuple[object, str] = (None, "")

    async def without_delay(self, method: str, context: Message | None) -> ListResult | None:
        """Return the best list that can be had without keeping the assistant waiting; None if nothing is saved."""
        self._served.pop(method, None)  # The assistant is asking, and needs no word of a change.
        exact, limits = self._exact(method, context), self._limits
        if exact and self._cache.is_fresh(exact):
            return exact.result
        if not (saved := exact or self._cache.latest(method)):
            return None
        try:
            # Another kind of client's list may differ from this one's, and some assistants ask only once.
            seconds = limits.other_list_wait if self._cache.is_fresh(saved) else limits.list_wait
            return (await background.join(self._fetch(method, context, limits.list_age), seconds)).result
        except (Problem, TimeoutError) as error:
            if isinstance(error, Rejected) and error.answer and not error.is_temporary:
                raise
        return saved.result

    async def current(self, method: str, context: Message | None, max_age: float | None = None) -> SavedList:
        """Return a list that the server gave within `max_age` seconds, or by default any fresh one."""
        saved, list_age = self._exact(method, context), self._limits.list_age
        if not saved or not self._cache.is_fresh(saved, max_age):
            return await background.join(self._fetch(method, context, list_age if max_age is None else max_age))
        if time.time() - saved.checked > list_age / 2:
            self._fetch(method, context, list_age / 2)  # So that no call has to wait for it.
        return saved

    def served(self, result: ListResult, context: Message | None) -> None:
        """Note what the assistant was given, and check it unless the server has only just said so."""
        self._served[result.method] = result, context
        own = self._own.get((result.method, self._client_key(context)))
        if not (own and own.result is result and self._cache.is_fresh(own, self._limits.list_wait)):
            self._start_check(result.method, context)

    def check_again(self) -> None:
        """Compare all that the assistant was given with what the server now lists."""
        for method, (_, context) in self._served.items():
            self._start_check(method, context)

    def resume(self) -> None:
        """Assume that the assistant has what an earlier hub saved for it."""
        for method in LISTS:
            if saved := self._exact(method, None):
                self.served(saved.result, None)

    def close(self) -> None:
        """Stop every fetch and check."""
        for task in [*self._checks.values(), *(fetch for _, fetch in self._fetches.values())]:
            task.cancel()

    def _exact(self, method: str, context: Message | None) -> SavedList | None:
        key = self._client_key(context)
        return self._own.get((method, key)) or self._cache.exact(method, key)

    def _client_key(self, context: Message | None) -> str:
        meta, initialize_request = context.meta if context else {}, self._upstream.initialize_request
        source = (meta[VERSION_KEY], meta.get(CAPABILITIES_KEY)) if VERSION_KEY in meta else initialize_request
        if source != self._last_key[0]:  # It seldom changes, and every call needs it.
            self._last_key = source, client_key(context, initialize_request)
        return self._last_key[1]

    def _fetch(self, method: str, context: Message | None, max_age: float) -> asyncio.Task[SavedList]:
        """Start a fetch, or share one under way that began recently enough."""
        key = method, self._client_key(context)
        started, task = self._fetches.get(key, (0, None))
        if not task or task.done() or not self._cache.is_recent(method, started, max_age):
            started = time.time()
            task = background.start(self._fetch_and_save(*key, context, started))
            self._fetches[key] = started, task
        return task

    async def _fetch_and_save(self, method: str, key: str, context: Message | None, started: float) -> SavedList:
        fetched = await fetch(self._upstream, method, context)
        saved = self._own[method, key] = self._cache.put(method, key, fetched, started, self._exact(method, context))
        if method in LISTS and (served := self._served.get(method)) and self._client_key(served[1]) == key:
            self._served[method] = saved.result, served[1]
            if not saved.result.lists_the_same_as(served[0]):
                self._on_change(feature_of(method))
        return saved

    def _start_check(self, method: str, context: Message | None) -> None:
        if previous := self._checks.get(method):
            previous.cancel()
        self._checks[method] = background.start(self._check(method, context))

    async def _check(self, method: str, context: Message | None) -> None:
        """Fetch a list, and keep trying through an outage. A sign-in starts the check again."""
        for pause in background.back_off(longest=60):
            try:
                await background.join(self._fetch(method, context, self._limits.list_age))
                return
            except Problem as problem:
                if isinstance(problem, NeedsUser | Rejected) and not is_outage(problem):
                    return
            await asyncio.sleep(pause)


async def fetch(upstream: Upstream, method: str, context: Message | None = None) -> bytes:
    """Return the result of a list or handshake. Tools come as one page, since each call is checked against them all."""
    if method == "initialize":
        return codec.encode((await upstream.initialize()).result())
    if method == "tools/list":
        return codec.encode(await _all_tools(upstream, context))
    try:
        return codec.encode(require_result(await upstream.request(own_request(method, {}, context))).result())
    except Problem as problem:
        if method == "server/discover" and is_refusal(problem) and getattr(problem, "code", None) not in MODERN_ERRORS:
            return LEGACY_ONLY
        raise


@asynccontextmanager
async def unless_unsupported(upstream: Upstream, method: str) -> AsyncIterator[None]:
    """Swallow a legacy server's refusal of a list, if it has no such feature."""
    try:
        yield
    except Rejected as rejected:
        if not upstream.is_open or rejected.is_temporary:
            raise
        offered = codec.members((await upstream.initialize()).result().get("capabilities"))
        if rejected.code != METHOD_NOT_FOUND and feature_of(method) in offered:
            raise


async def _all_tools(upstream: Upstream, context: Message | None) -> dict[str, object]:
    tools: list[Raw] = []
    cursors: set[bytes] = set()
    params: dict[str, object] = {}
    size = 0
    while True:
        answer = require_result(await upstream.request(own_request("tools/list", params, context)))
        page = answer.result()
        listed = codec.items(page.get("tools"))
        if "resultType" in page and HEADER_MARK in answer.line:
            listed = [tool for tool in listed if await stateless.has_valid_marks(Tool(tool))]
        tools += listed
        size += len(answer.line)
        if len(tools) > MAX_TOOLS or len(cursors) > MAX_TOOLS or size > MAX_MESSAGE:
            raise Problem(
                f"The server lists more than Keyspan's limit of {MAX_TOOLS:,} tools or {MAX_MESSAGE >> 20} MiB.",
                "Connect to a URL that offers fewer.",
            )
        cursor = bytes(page.pop("nextCursor", b"null"))
        if cursor == b"null" or cursor in cursors or (cursor == b'""' and not listed):
            return {**page, "tools": list({bytes(tool): tool for tool in tools}.values())}
        cursors.add(cursor)
        params = {"cursor": Raw(cursor)}
