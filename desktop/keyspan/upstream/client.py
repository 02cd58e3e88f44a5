"""One assistant's MCP client for one server. The transport and the server's protocol era stay behind it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from keyspan import background
from keyspan.errors import Locked, MayHaveRun, Problem, Unavailable, Unsupported
from keyspan.mcp import codec, initialize, messages, results
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY, CLIENT_KEY, MODERN_ERRORS, READS, SETTINGS, VERSION_KEY
from keyspan.mcp.tools import Tool
from keyspan.text import one_line
from keyspan.upstream import retry, stateless
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.replies import HttpError, Rejected, is_outage, is_refusal
from keyspan.upstream.session import Session
from keyspan.upstream.sink import MessageSink
from keyspan.upstream.sse import SseSession
from keyspan.upstream.streamable import StreamableSession
from keyspan.upstream.translation import TranslatedSession
from keyspan.urls import host

_TRANSPORTS: tuple[type[Session], ...] = (StreamableSession, TranslatedSession, SseSession)
"""In this order, because servers that speak both eras name only the modern one when asked."""
_QUICK = {*READS, "tasks/get", "tasks/list", "tasks/cancel"} - {"prompts/get", "resources/read"}
"""The rest may wait on a person or do real work."""
_MAX_UNSENT = 1024
_OWN_CALL_SECONDS = 20


class ConnectionChanged(Unavailable):
    """A request was abandoned, because its connection was changed."""

    def __init__(self) -> None:
        super().__init__("The connection was changed while this request waited.", "Try again.")


class Upstream:
    """Sends requests and notifications, and opens a session whenever one is needed.

    It fails with NotSent, MayHaveRun, Unavailable, Unsupported or Rejected. What the server sends unasked goes to
    `sink`. `on_stale` is called when the server's lists may have changed unannounced.
    """

    def __init__(self, endpoint: Endpoint, sink: MessageSink, on_stale: Callable[[], None] = lambda: None) -> None:
        self.initialize_request = initialize.OWN_REQUEST
        self.settings: dict[str, Message] = {}
        """The requests that put a new session in the state of the old one."""
        self._endpoint = endpoint
        self._sink = sink
        self._on_stale = on_stale
        self._session: Session | None = None
        self._sessions: list[Session] = []
        """The current one, one that is opening, and those that still have requests in flight. Oldest first."""
        self._subscriptions: set[asyncio.Timeout] = set()
        self._opening = background.Shared(self._open)
        self._reopening = background.Shared(self._reopen)
        self._notifying = asyncio.Lock()
        self._unsent = 0
        self._has_opened = self._is_modern = self._is_closed = False

    @property
    def is_open(self) -> bool:
        """Whether a legacy session is open."""
        return self._session is not None

    async def initialize(self) -> Message:
        """Return the server's answer to the handshake, making it if need be."""
        return (await self._current()).initialize_answer

    async def request(self, request: Message) -> Message:
        """Return the answer to anything but an assistant's tool call. A server that stays silent times out."""
        async with self._deadline() as deadline:
            watching = None if request.method in _QUICK else background.start(self._extend(deadline, request))
            try:
                answer = await retry.send(partial(self.request_once, request), lambda: request.method in READS)
            finally:
                if watching:
                    watching.cancel()
        if request.method in SETTINGS and answer.error is None:
            self.remember(request)
        return answer

    async def prepare(self, request: Message) -> None:
        """Open the session that a request needs, so that a failure to is not taken for the request's own."""
        if not request.modern_version:
            await self._current()

    async def request_once(self, request: Message, tool: Tool | None = None) -> Message:
        """Send a request once, with no deadline. It may raise Retry, so it belongs inside `retry.send`."""
        session = None if request.modern_version else self._session or await self._current()
        try:
            if not session:
                self._is_modern = True
                return await stateless.exchange(self._endpoint, self._sink, request, tool)
            session.in_flight += 1
            return await session.request(request, tool)
        except retry.Retry as failure:
            if failure.cause is retry.Cause.HEADERS:  # The tool's schema, which says what goes into headers, is old.
                self._on_stale()
            elif failure.cause is retry.Cause.SESSION and session is self._session:
                self._session = None
            raise
        finally:
            if session:
                session.in_flight -= 1
                self._close_if_unused(session)

    async def call_own_tool(self, tool: str, client_context: Message | None = None) -> Message:
        """Call a tool that the catalog names for reading the account or its spaces, and return its result."""
        request = own_request("tools/call", {"name": tool, "arguments": {}}, client_context)
        try:
            answer = await asyncio.wait_for(retry.send(partial(self.request_once, request)), _OWN_CALL_SECONDS)
        except TimeoutError:
            raise Unavailable(f"The server did not answer {tool}.", "Try again later.") from None
        except Rejected as rejected:
            raise Problem(f"{tool} failed. {rejected.what}", rejected.advice) from None
        if answer.error is not None or answer.tool_failed:
            raise Problem(f"{tool} failed: {one_line(results.for_people(answer))}", "Try again later.")
        return answer

    async def subscribe(self, request: Message, sink: MessageSink) -> Message:
        """Carry a modern assistant's `subscriptions/listen` until it ends, or `end_subscriptions` is called."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as end:
                self._subscriptions.add(end)
                try:
                    return await retry.send(partial(stateless.exchange, self._endpoint, sink, request))
                finally:
                    self._subscriptions.discard(end)
        raise ConnectionChanged

    async def notify(self, message: Message) -> None:
        """Pass on a notification, or an answer to the server's request."""
        if message.method is None:
            key = messages.key(message.id)
            # It goes to the session that asked, since a new one numbers its requests from the start again.
            if asker := next((session for session in self._sessions if key in session.server_requests), None):
                asker.server_requests.remove(key)
                await self._notify_in_order(message, asker)
        elif self._unsent < _MAX_UNSENT:
            self._unsent += 1
            try:
                if opening := self._opening.running:
                    await asyncio.wait([opening])
                is_stateless = message.modern_version or (self._is_modern and not self._sessions)
                sessions = [None] if is_stateless else self._sessions
                await asyncio.gather(*(self._notify_in_order(message, session) for session in sessions))
            finally:
                self._unsent -= 1

    def remember(self, setting: Message) -> None:
        """Keep a log level or a resource subscription, to repeat it in each new session."""
        subject = codec.text(setting.params.get("uri"))
        if setting.method == "resources/unsubscribe":
            self.settings.pop(subject, None)
        else:
            self.settings[subject] = setting

    def end_session(self) -> None:
        """Close the session once its requests have finished. The next request opens a new one."""
        session, self._session = self._session, None
        if session:
            self._close_if_unused(session)
        self.end_subscriptions()

    def end_subscriptions(self) -> None:
        """Make each subscription reconnect, so that none outlasts the sign-in that it was made under."""
        while self._subscriptions:
            self._subscriptions.pop().reschedule(0)

    async def close(self) -> None:
        """Close every session now."""
        self._is_closed, self._session = True, None
        self._opening.cancel()
        self._reopening.cancel()
        self.end_subscriptions()
        sessions, self._sessions = self._sessions, []
        await asyncio.gather(*(session.close() for session in sessions))

    async def _notify_in_order(self, message: Message, session: Session | None) -> None:
        async with self._notifying:
            with suppress(Problem, TimeoutError):
                async with asyncio.timeout(self._endpoint.limits.reply):
                    if session:
                        await session.deliver(message)
                    else:
                        await retry.send(partial(stateless.notify, self._endpoint, message))

    async def _extend(self, deadline: asyncio.Timeout, request: Message) -> None:
        """Put off a slow request's deadline for as long as the server answers pings."""
        seconds, method = self._endpoint.limits.reply, "server/discover" if request.modern_version else "ping"
        while True:
            await asyncio.sleep(seconds / 3)
            with suppress(Problem):
                with suppress(Rejected):
                    await retry.send(partial(self.request_once, own_request(method, {}, request)))
                if not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    async def _current(self) -> Session:
        if self._is_closed:
            raise ConnectionChanged
        return self._session or await self._opening()

    async def _open(self) -> Session:
        try:
            async with self._deadline():
                self._session = await self._open_first_transport()
        except Problem as problem:
            if is_outage(problem) and not self._endpoint.outage:
                self._endpoint.report(Unavailable(problem.what, "Try again later."))
            if isinstance(problem, MayHaveRun):  # That is true of the handshake, and not of the request that waits.
                raise Unavailable(problem.what, "Try again.") from None
            raise
        if self._has_opened:
            self._on_stale()
        self._has_opened = True
        return self._session

    async def _open_first_transport(self) -> Session:
        """Try each transport, starting with the one that worked last."""
        endpoint = self._endpoint
        refusals: dict[type[Session], Problem] = {}
        for transport in sorted(_TRANSPORTS, key=lambda kind: kind is not endpoint.transport):
            if transport is SseSession and _was_read_as_mcp(refusals.get(StreamableSession)):
                continue  # Its GET might get a stream on which nothing ever comes.
            try:
                session = await retry.send(partial(self._open_as, transport))
            except Problem as problem:
                if not is_refusal(problem):
                    raise
                refusals[transport] = problem
            else:
                endpoint.transport = transport
                return session
        refusal = refusals[StreamableSession]
        if isinstance(refusal, Rejected) and refusal.answer:
            raise refusal
        what = f"{host(endpoint.url)} does not answer as an MCP server at this URL. {refusal.what}"
        raise Unsupported(what, "Check the URL: it often ends in /mcp.")

    async def _open_as(self, transport: type[Session]) -> Session:
        session = transport(self._endpoint, self._sink, self._lost)
        self._sessions.append(session)
        try:
            await session.open(self.initialize_request)
            restored: dict[str, Message] = {}
            while waiting := [item for item in self.settings.items() if restored.get(item[0]) is not item[1]]:
                for subject, setting in waiting:
                    restored[subject] = setting
                    with suppress(Problem):
                        await retry.send(partial(session.request, setting.replace(id=messages.own_id())))
        except BaseException:
            self._close_if_unused(session)
            raise
        return session

    def _close_if_unused(self, session: Session) -> None:
        if session is not self._session and not session.in_flight and session in self._sessions:
            self._sessions.remove(session)
            background.start(session.close())

    def _lost(self, session: Session) -> None:
        if session is self._session:
            self.end_session()
            self._reopening.start()

    async def _reopen(self) -> None:
        """Open a new session for an idle assistant, which would otherwise miss what it subscribed to."""
        for pause in background.back_off():
            await asyncio.sleep(pause)
            try:
                await self._current()
                return
            except Problem as problem:
                if not (is_outage(problem) or isinstance(problem, Locked)):
                    raise

    @asynccontextmanager
    async def _deadline(self) -> AsyncIterator[asyncio.Timeout]:
        seconds = self._endpoint.limits.reply
        try:
            async with asyncio.timeout(seconds) as deadline:
                yield deadline
        except TimeoutError:
            what = f"{host(self._endpoint.url)} did not answer within {seconds:g} seconds."
            self._endpoint.report(outage := Unavailable(what, "Check your network and VPN, then try again."))
            raise outage from None


def own_request(method: str, params: dict[str, object], client_context: Message | None) -> Message:
    """Build a request of Keyspan's own, in the era and with the capabilities of an assistant's request."""
    if client_context and client_context.modern_version:
        kept = (VERSION_KEY, CLIENT_KEY, CAPABILITIES_KEY)
        params = params | {"_meta": {name: client_context.meta[name] for name in kept if name in client_context.meta}}
    return messages.request(method, params)


def _was_read_as_mcp(refusal: Problem | None) -> bool:
    """Whether the server understood the POST, which an HTTP+SSE server does not."""
    return isinstance(refusal, Rejected) and (not isinstance(refusal, HttpError) or refusal.code in MODERN_ERRORS)
