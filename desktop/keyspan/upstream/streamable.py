"""Legacy Streamable HTTP: a POST for each message, and a GET stream for what the server sends unasked."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.errors import Locked, MayHaveRun, Problem, Unavailable
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import LISTS, MODERN_VERSION, UNSUPPORTED_VERSION
from keyspan.mcp.tools import Tool
from keyspan.net.sse import EventParser
from keyspan.upstream import replies
from keyspan.upstream.endpoint import POST_HEADERS, STREAM_HEADERS
from keyspan.upstream.replies import Rejected
from keyspan.upstream.session import INITIALIZED, Session, SessionLost, accepted, means_lost, version_header

if TYPE_CHECKING:
    from keyspan.net.http import Response

_SESSION_ID = "Mcp-Session-Id"
_RESUME_SECONDS = 0.5
_SHORTEST_PAUSE = 0.05
"""Whatever `retry` a server asks for."""
_FAILED_RESUMES = 4
_STREAM_SECONDS = 2
"""Some proxies hold back a stream's headers until its first event."""
_PING_SECONDS = 5
_FAREWELL_SECONDS = 2
_HEALTHY_SECONDS = 10


class StreamableSession(Session):
    _headers: dict[str, str]

    async def open(self, hello: Message) -> None:
        self._headers = {}
        self._stream_tried = asyncio.Event()
        response = await self._post(hello)
        if session_id := response.headers.get(_SESSION_ID):
            self._headers[_SESSION_ID] = session_id
        self.welcome = welcome = accepted(await self._answer(response, hello))
        asked, agreed = (codec.text(fields.get("protocolVersion")) for fields in (hello.params, welcome.result()))
        if agreed == MODERN_VERSION != asked:  # A polite refusal: that version has no sessions.
            raise Rejected(400)
        self._headers |= version_header(welcome)
        with suppress(Rejected):  # Some servers take no notifications, and work all the same.
            await self.send(INITIALIZED)
        if self._outlet.listening:
            self._listener = background.start(self._listen())
            asyncio.get_running_loop().call_later(_STREAM_SECONDS, self._stream_tried.set)
        else:
            self._stream_tried.set()

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        if not self._stream_tried.is_set() and request.method not in LISTS:
            await self._stream_tried.wait()  # A server drops what it would ask on a stream that is not yet open.
        try:
            return await self._answer(await self._post(request), request)
        except Rejected as rejected:
            may_be_the_tools = request.method == "tools/call" and rejected.answer is not None
            if self._is_lost(rejected) and not (may_be_the_tools and await self._is_alive()):
                raise SessionLost from None
            raise

    async def send(self, message: Message) -> None:
        response = await self._post(message)
        if response.status >= 300:
            raise await replies.rejection(response)
        response.close()

    async def close(self) -> None:
        await super().close()
        if _SESSION_ID in self._headers:
            with suppress(Problem, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    (await self._endpoint.send("DELETE", self._headers)).close()

    async def _post(self, message: Message) -> "Response":
        return await self._endpoint.send("POST", POST_HEADERS | self._headers, message.line)

    async def _get(self, last_id: str) -> "Response":
        resumption = {"Last-Event-ID": last_id} if last_id else {}
        response = await self._endpoint.send("GET", STREAM_HEADERS | self._headers | resumption)
        if response.status != 200 or not replies.is_stream(response):
            raise await replies.rejection(response)
        return response

    async def _answer(self, response: "Response", request: Message) -> Message:
        """Resume a broken stream for as long as the server lets it be. The request is never sent again."""
        parser = EventParser()
        try:
            return await replies.read_answer(response, request, self._outlet, parser)
        except MayHaveRun:
            if not parser.last_id:
                raise
        pause, failures = parser.retry or _RESUME_SECONDS, 0
        while failures < _FAILED_RESUMES:
            await asyncio.sleep(max(pause * 2**failures, _SHORTEST_PAUSE))
            resumed = EventParser(parser.last_id)
            try:
                return await replies.read_answer(await self._get(parser.last_id), request, self._outlet, resumed)
            except (Unavailable, Rejected) as problem:
                if isinstance(problem, Rejected) and not problem.is_outage and problem.status != 409:
                    break
            except replies.BadReply:
                raise
            except Problem:  # Not passed on, since it would say that the request did not run.
                break
            alive = resumed.last_id != parser.last_id or resumed.retry is not None
            parser, pause, failures = resumed, resumed.retry or pause, 0 if alive else failures + 1
        raise replies.cut_short()

    async def _listen(self) -> None:
        parser, pauses, has_worked = EventParser(), background.back_off(_RESUME_SECONDS, 60), False
        while True:
            started, wanted_pause = time.monotonic(), None
            try:
                try:
                    response = await self._get(parser.last_id)
                finally:
                    self._stream_tried.set()
                parser, has_worked = EventParser(parser.last_id, parser.retry), True
                await self._deliver_all(response, parser)
                wanted_pause = parser.retry and max(parser.retry, _SHORTEST_PAUSE)
            except Rejected as rejected:
                if has_worked and self._is_lost(rejected):
                    return self._on_lost(self)
                if not rejected.is_outage and rejected.status != 409:
                    if not parser.last_id:
                        return None  # The server offers no stream.
                    parser = EventParser()  # It cannot resume from there, but may start anew.
            except replies.BadReply:
                parser = EventParser()  # Resuming would bring the same message again.
            except (Unavailable, Locked):
                pass
            if time.monotonic() - started > _HEALTHY_SECONDS:
                pauses = background.back_off(_RESUME_SECONDS, 60)
            await asyncio.sleep(wanted_pause or max(next(pauses), parser.retry or 0))

    async def _deliver_all(self, response: "Response", parser: EventParser) -> None:
        try:
            while event := await replies.next_event(response, parser, self._outlet):
                for message in replies.messages_in(event, self._outlet):
                    if isinstance(message, Message) and not message.is_answer:
                        await self._outlet.deliver(message)
        finally:
            response.close()

    async def _is_alive(self) -> bool:
        """A tool that ran and failed can give the same error as a lost session, and must not run again."""
        ping = messages.request("ping")
        try:
            async with asyncio.timeout(_PING_SECONDS):
                await self._answer(await self._post(ping), ping)
        except Rejected as rejected:
            return not rejected.is_outage and not self._is_lost(rejected)
        except (Problem, TimeoutError):
            return False
        return True

    def _is_lost(self, rejected: Rejected) -> bool:
        return rejected.code == UNSUPPORTED_VERSION or (_SESSION_ID in self._headers and means_lost(rejected))
