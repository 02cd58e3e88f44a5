"""One assistant's way to one server, in whichever eras they speak."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from keyspan import background
from keyspan.connections.addresses import host
from keyspan.errors import Interrupted, NotMcp, Outage, Problem
from keyspan.relay import codec, messages, modern
from keyspan.relay.endpoint import Endpoint
from keyspan.relay.http_session import HttpSession
from keyspan.relay.messages import Message
from keyspan.relay.outlet import Outlet
from keyspan.relay.protocol import CAPABILITIES_KEY, CLIENT_KEY, IDENTITY, LEGACY_VERSIONS, LISTS, VERSION_KEY
from keyspan.relay.replies import Rejected, is_refusal
from keyspan.relay.session import Session, SessionLost
from keyspan.relay.sse_session import SseSession
from keyspan.relay.tools import Tool
from keyspan.relay.translator import Translator

OWN_HELLO = messages.request(
    "initialize", {"protocolVersion": LEGACY_VERSIONS[-1], "capabilities": {}, "clientInfo": IDENTITY}
)

_TRANSPORTS: tuple[type[Session], ...] = (HttpSession, Translator, SseSession)
"""In this order, because servers that speak both eras name only the modern one when asked."""
_DEADLINE_SECONDS = 30
_HARMLESS = {*LISTS, "ping", "server/discover"}
_SETTINGS = {"logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
_QUICK = {*_HARMLESS, *_SETTINGS, "completion/complete", "tasks/get", "tasks/list", "tasks/cancel"}
"""The rest may wait on a person or do real work, so the assistant decides how long they take."""


class Link:
    def __init__(self, endpoint: Endpoint, outlet: Outlet, on_reopen: Callable[[], None] = lambda: None) -> None:
        self.hello = OWN_HELLO
        self.settings: dict[str, Message] = {}
        """The requests that put a new session in the state of the old one."""
        self._endpoint = endpoint
        self._outlet = outlet
        self._on_reopen = on_reopen
        self._session: Session | None = None
        self._welcome: Message | None = None
        self._opening = background.Shared(self._open)
        self._reviving = background.Shared(self._revive)
        self._sending = asyncio.Lock()
        self._closed = False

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
        await self._current()
        assert self._welcome
        return self._welcome

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        if request.method not in _QUICK:
            return await self._request(request, tool)
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                answer = await self._quick_request(request)
        except TimeoutError:
            raise self._silence() from None
        if request.method in _SETTINGS and answer.error is None:
            self.remember(request)
        return answer

    async def send(self, message: Message) -> None:
        """Pass on a notification or an answer. Nothing can be said back about a failure."""
        async with self._sending:  # They arrive in the order in which they were sent.
            with suppress(Problem, TimeoutError):
                async with asyncio.timeout(_DEADLINE_SECONDS):
                    if message.modern_version:
                        await modern.notify(self._endpoint, message)
                    elif self._session or self._opening.running:
                        await (await self._current()).send(message)

    def remember(self, setting: Message) -> None:
        subject = codec.text(setting.params.get("uri"))
        if setting.method == "resources/unsubscribe":
            self.settings.pop(subject, None)
        else:
            self.settings[subject] = setting

    def retire(self) -> None:
        """Leave the session to the requests in flight. The next request makes a new one."""
        session, self._session = self._session, None
        if session and not session.requests:
            background.start(session.close())

    async def close(self) -> None:
        self._closed = True
        self._opening.cancel()
        self._reviving.cancel()
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _quick_request(self, request: Message) -> Message:
        try:
            return await self._request(request, None)
        except Interrupted:  # Most often a pooled connection that the server had just closed.
            if request.method not in _HARMLESS:
                raise
        return await self._request(request, None)

    async def _request(self, request: Message, tool: Tool | None) -> Message:
        if request.modern_version:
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
                if session is not self._session and not session.requests:
                    background.start(session.close())
        raise SessionLost

    async def _current(self) -> Session:
        if self._closed:
            raise Outage("The connection was changed while this request waited.", "Try again.")
        return self._session or await self._opening()

    async def _open(self) -> Session:
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                session, welcome = await self._handshake()
                restored: dict[str, Message] = {}
                while waiting := [item for item in self.settings.items() if restored.get(item[0]) is not item[1]]:
                    for subject, setting in waiting:
                        restored[subject] = setting
                        with suppress(Problem):
                            await session.request(setting.replace(id=messages.own_id()))
        except TimeoutError:
            raise self._silence() from None
        if self._welcome:
            self._on_reopen()
        self._session, self._welcome = session, welcome
        return session

    async def _handshake(self) -> tuple[Session, Message]:
        """Try each transport, last time's first."""
        refusals: dict[type[Session], Problem] = {}
        for transport in sorted(_TRANSPORTS, key=lambda kind: kind is not self._endpoint.transport):
            session = transport(self._endpoint, self._outlet, self._lost)
            try:
                welcome = await session.open(self.hello)
            except BaseException as error:
                background.start(session.close())
                if not isinstance(error, Problem) or not is_refusal(error):
                    raise
                refusals[transport] = error
            else:
                self._endpoint.transport = transport
                return session, welcome
        refusal = refusals[HttpSession]
        if isinstance(refusal, Rejected) and refusal.answer:
            raise refusal
        raise NotMcp(
            f"{host(self._endpoint.url)} does not answer as an MCP server at this URL. {refusal.what}",
            "Check the URL: it often ends in /mcp.",
        )

    def _lost(self, session: Session) -> None:
        if session is self._session:
            self.retire()
            self._reviving.start()

    async def _revive(self) -> None:
        """Without a session, an idle assistant would miss what it subscribed to."""
        for pause in background.back_off():
            await asyncio.sleep(pause)
            with suppress(Outage):
                await self._current()
                return

    def _silence(self) -> Outage:
        outage = Outage(
            f"{host(self._endpoint.url)} did not answer within {_DEADLINE_SECONDS} seconds.",
            "Check your network and VPN, then try again.",
        )
        self._endpoint.report(outage)
        return outage
