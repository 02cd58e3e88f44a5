"""One assistant's way to one server, in whichever eras they speak."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from keyspan import background
from keyspan.errors import MayHaveRun, Problem, Unavailable
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import CAPABILITIES_KEY, CLIENT_KEY, IDENTITY, LEGACY_VERSIONS, LISTS, SETTINGS, VERSION_KEY
from keyspan.mcp.tools import Tool
from keyspan.upstream import handshake
from keyspan.upstream import stateless as modern
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.replies import Rejected
from keyspan.upstream.session import Session, SessionLost
from keyspan.upstream.sink import MessageSink
from keyspan.urls import host

OWN_HELLO = messages.request(
    "initialize", {"protocolVersion": LEGACY_VERSIONS[-1], "capabilities": {}, "clientInfo": IDENTITY}
)

_DEADLINE_SECONDS = 30
_MAX_UNSENT = 1024
_HARMLESS = {*LISTS, "ping", "server/discover"}
_QUICK = {*_HARMLESS, *SETTINGS, "completion/complete", "tasks/get", "tasks/list", "tasks/cancel"}
"""The rest may wait on a person or do real work."""


class Changed(Unavailable):
    def __init__(self) -> None:
        super().__init__("The connection was changed while this request waited.", "Try again.")


class Link:
    def __init__(self, endpoint: Endpoint, outlet: MessageSink, on_reopen: Callable[[], None] = lambda: None) -> None:
        self.hello = OWN_HELLO
        self.settings: dict[str, Message] = {}
        """The requests that put a new session in the state of the old one."""
        self._endpoint = endpoint
        self._outlet = outlet
        self._on_reopen = on_reopen
        self._session: Session | None = None
        self._sessions: list[Session] = []
        """The current one, one that is opening, and those that still have requests in flight. Oldest first."""
        self._listens: set[asyncio.Timeout] = set()
        self._opening = background.Shared(self._open)
        self._reviving = background.Shared(self._revive)
        self._sending = asyncio.Lock()
        self._unsent = 0
        self._has_opened = self._is_modern = self._closed = False

    @property
    def is_open(self) -> bool:
        return self._session is not None

    def own_request(self, method: str, params: dict[str, object], like: Message | None) -> Message:
        """Return a request of Keyspan's own, in the same era and with the same capabilities as `like`."""
        if like and like.modern_version:
            kept = (VERSION_KEY, CLIENT_KEY, CAPABILITIES_KEY)
            params = params | {"_meta": {name: like.meta[name] for name in kept if name in like.meta}}
        return messages.request(method, params)

    async def welcome(self) -> Message:
        """Return the server's answer to `hello`."""
        return (await self._current()).welcome

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        if request.method == "tools/call":  # The assistant decides how long it may take.
            return await self._request(request, tool)
        async with self._deadline() as deadline:
            if request.method not in _QUICK:
                return await self._slow_request(request, deadline)
            answer = await self._quick_request(request)
        if request.method in SETTINGS and answer.error is None:
            self.remember(request)
        return answer

    async def listen(self, request: Message, outlet: MessageSink) -> Message:
        """Carry a modern assistant's subscription, which must not outlast the sign-in that it was made under."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as end:
                self._listens.add(end)
                try:
                    return await modern.exchange(self._endpoint, outlet, request)
                finally:
                    self._listens.discard(end)
        raise Changed

    async def send(self, message: Message) -> None:
        """Pass on a notification or an answer. Nothing can be said back about a failure."""
        if message.method is None:
            key = messages.key(message.id)
            # Not the current session's, unless it asked: a new one numbers its requests from the start again.
            if asker := next((session for session in self._sessions if key in session.asked), None):
                asker.asked.remove(key)
                await self._send_in_turn(message, asker)
        elif self._unsent < _MAX_UNSENT:
            self._unsent += 1
            try:
                await self._notify(message)
            finally:
                self._unsent -= 1

    def remember(self, setting: Message) -> None:
        subject = codec.text(setting.params.get("uri"))
        if setting.method == "resources/unsubscribe":
            self.settings.pop(subject, None)
        else:
            self.settings[subject] = setting

    def retire(self) -> None:
        """Leave the session to the requests in flight. The next request makes a new one."""
        session, self._session = self._session, None
        if session:
            self._close_if_unused(session)
        self.end_listens()

    def end_listens(self) -> None:
        """Each subscription then asks anew, and so meets whatever has changed."""
        while self._listens:
            self._listens.pop().reschedule(0)

    async def close(self) -> None:
        self._closed = True
        self._opening.cancel()
        self._reviving.cancel()
        self._session = None
        self.retire()
        sessions, self._sessions = self._sessions, []
        await asyncio.gather(*(session.close() for session in sessions))

    async def _notify(self, notification: Message) -> None:
        if opening := self._opening.running:
            await asyncio.wait([opening])
        if notification.modern_version or (self._is_modern and not self._sessions):
            await self._send_in_turn(notification, None)
        else:
            await asyncio.gather(*(self._send_in_turn(notification, session) for session in self._sessions))

    async def _send_in_turn(self, message: Message, session: Session | None) -> None:
        """They arrive in the order in which they were sent."""
        async with self._sending:
            with suppress(Problem, TimeoutError):
                async with asyncio.timeout(_DEADLINE_SECONDS):
                    try:
                        await (session.send(message) if session else modern.notify(self._endpoint, message))
                    except MayHaveRun:
                        if session and message.method is None:  # A second answer is ignored; none would stall a call.
                            await session.send(message)

    async def _slow_request(self, request: Message, deadline: asyncio.Timeout) -> Message:
        """It may take as long as it likes, while the server shows signs of life."""

        async def extend() -> None:
            probe = "server/discover" if request.modern_version else "ping"
            while True:
                await asyncio.sleep(_DEADLINE_SECONDS / 3)
                with suppress(Problem):
                    with suppress(Rejected):
                        await self._request(self.own_request(probe, {}, request), None)
                    if not deadline.expired():
                        deadline.reschedule(asyncio.get_running_loop().time() + _DEADLINE_SECONDS)

        extending = background.start(extend())
        try:
            return await self._request(request, None)
        finally:
            extending.cancel()

    async def _quick_request(self, request: Message) -> Message:
        try:
            return await self._request(request, None)
        except MayHaveRun:  # Most often a pooled connection that the server had just closed.
            if request.method not in _HARMLESS:
                raise
        return await self._request(request, None)

    async def _request(self, request: Message, tool: Tool | None) -> Message:
        if request.modern_version:
            self._is_modern = True
            return await modern.exchange(self._endpoint, self._outlet, request, tool)
        for _ in range(3):
            session = self._session or await self._current()
            session.requests += 1
            try:
                return await session.request(request, tool)
            except SessionLost:
                if session is self._session:
                    self._session = None
            finally:
                session.requests -= 1
                self._close_if_unused(session)
        raise SessionLost

    async def _current(self) -> Session:
        if self._closed:
            raise Changed
        return self._session or await self._opening()

    async def _open(self) -> Session:
        async with self._deadline():
            self._session = await handshake.first_to_open(self._endpoint, self._open_as)
        if self._has_opened:
            self._on_reopen()
        self._has_opened = True
        return self._session

    async def _open_as(self, transport: type[Session]) -> Session:
        session = transport(self._endpoint, self._outlet, self._lost)
        self._sessions.append(session)
        try:
            await session.open(self.hello)
            restored: dict[str, Message] = {}
            while waiting := [item for item in self.settings.items() if restored.get(item[0]) is not item[1]]:
                for subject, setting in waiting:
                    restored[subject] = setting
                    with suppress(Problem):
                        await session.request(setting.replace(id=messages.own_id()))
        except BaseException:
            self._close_if_unused(session)
            raise
        return session

    def _close_if_unused(self, session: Session) -> None:
        if session is not self._session and not session.requests and session in self._sessions:
            self._sessions.remove(session)
            background.start(session.close())

    def _lost(self, session: Session) -> None:
        if session is self._session:
            self.retire()
            self._reviving.start()

    async def _revive(self) -> None:
        """Without a session, an idle assistant would miss what it subscribed to."""
        for pause in background.back_off():
            await asyncio.sleep(pause)
            with suppress(Unavailable):
                await self._current()
                return

    @asynccontextmanager
    async def _deadline(self) -> AsyncIterator[asyncio.Timeout]:
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS) as deadline:
                yield deadline
        except TimeoutError:
            outage = Unavailable(
                f"{host(self._endpoint.url)} did not answer within {_DEADLINE_SECONDS} seconds.",
                "Check your network and VPN, then try again.",
            )
            self._endpoint.report(outage)
            raise outage from None
