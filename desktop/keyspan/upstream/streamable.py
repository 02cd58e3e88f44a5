"""Legacy Streamable HTTP: a POST for each message, and a GET stream for what the server sends unasked."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.errors import Locked, MayHaveRun, Problem, Unavailable
from keyspan.mcp import codec
from keyspan.mcp.initialize import INITIALIZED
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import LISTS, MODERN_VERSION, UNSUPPORTED_VERSION
from keyspan.mcp.tools import Tool
from keyspan.net.sse import EventParser
from keyspan.upstream import replies, retry
from keyspan.upstream.endpoint import POST_HEADERS, STREAM_HEADERS
from keyspan.upstream.replies import HttpError, Rejected
from keyspan.upstream.session import Session, may_mean_lost, session_lost, version_header

if TYPE_CHECKING:
    from keyspan.net.http import Response

_SESSION_ID = "Mcp-Session-Id"
_RESUME_SECONDS = 0.5
_SHORTEST_PAUSE = 0.05  # Whatever `retry` a server asks for.
_FAILED_RESUMES = 4
_STREAM_SECONDS = 2  # Some proxies hold back a stream's headers until its first event.
_CLOSE_SECONDS = 2
_HEALTHY_SECONDS = 10


class StreamableSession(Session):
    """A session over Streamable HTTP."""

    async def open(self, initialize_request: Message) -> None:
        self._headers: dict[str, str] = {}
        self._stream_tried = asyncio.Event()
        response = await self._post(initialize_request)
        if session_id := response.headers.get(_SESSION_ID):
            self._headers[_SESSION_ID] = session_id
        self.initialize_answer = answer = replies.require_result(await self._answer(response, initialize_request))
        asked, agreed = (
            codec.text(each.get("protocolVersion")) for each in (initialize_request.params, answer.result())
        )
        if agreed == MODERN_VERSION != asked:  # That version has no sessions, so this is a refusal.
            raise Rejected("The server speaks only the modern protocol.")
        self._headers |= version_header(answer)
        with suppress(Rejected):  # Some servers take no notifications, and work all the same.
            await retry.send(lambda: self.notify(INITIALIZED))
        if self._sink.has_reader:
            self._listener = background.start(self._listen())
            asyncio.get_running_loop().call_later(_STREAM_SECONDS, self._stream_tried.set)
        else:
            self._stream_tried.set()

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        if not self._stream_tried.is_set() and request.method not in LISTS:
            await self._stream_tried.wait()  # A server drops what it would ask on a stream that is not yet open.
        try:
            return await self._answer(await self._post(request), request)
        except HttpError as error:
            if await self._is_lost(error, is_probe=request.method == "tools/list"):
                raise session_lost() from None
            raise

    async def notify(self, message: Message) -> None:
        response = await self._post(message)
        if response.status >= 300:
            raise await replies.rejection(response)
        response.close()

    async def close(self) -> None:
        await super().close()
        if _SESSION_ID in self._headers:
            with suppress(Problem, TimeoutError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    (await retry.send(lambda: self._endpoint.send("DELETE", self._headers))).close()

    async def _post(self, message: Message) -> "Response":
        return await self._endpoint.send("POST", POST_HEADERS | self._headers, message.line)

    async def _get(self, last_id: str) -> "Response":
        headers = STREAM_HEADERS | self._headers | ({"Last-Event-ID": last_id} if last_id else {})
        response = await retry.send(lambda: self._endpoint.send("GET", headers))
        if response.status != 200 or not replies.is_stream(response):
            raise await replies.rejection(response)
        return response

    async def _answer(self, response: "Response", request: Message) -> Message:
        """Read the answer, resuming a broken stream for as long as the server allows."""
        parser = EventParser()
        try:
            return await replies.read_answer(response, request, self._sink, parser)
        except MayHaveRun:
            if not parser.last_id:
                raise
        pause, failures = parser.retry or _RESUME_SECONDS, 0
        while failures < _FAILED_RESUMES:
            await asyncio.sleep(max(pause * 2**failures, _SHORTEST_PAUSE))
            resumed = EventParser(parser.last_id)
            try:
                return await replies.read_answer(await self._get(parser.last_id), request, self._sink, resumed)
            except replies.BadReply:
                raise
            except Problem as problem:
                if not _is_temporary(problem):
                    break  # The problem is not passed on, since it would say that the request did not run.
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
            except HttpError as error:
                if has_worked and await self._is_lost(error):
                    return self._on_lost(self)
                if not _is_temporary(error):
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
            while event := await replies.next_event(response, parser, self._sink):
                for message in replies.messages_in(event, response, self._sink):
                    if isinstance(message, Message) and not message.is_answer:
                        await self._sink.deliver(message)
        finally:
            response.close()

    async def _is_lost(self, error: HttpError, *, is_probe: bool = False) -> bool:
        if error.code == UNSUPPORTED_VERSION:
            return True
        if _SESSION_ID not in self._headers or not may_mean_lost(error):
            return False
        return is_probe or await self._endpoint.refuses_everything(error, self._headers)


def _is_temporary(problem: Problem) -> bool:
    """Whether to ask for a stream again. A 409 means that the server has yet to notice that the old one closed."""
    return replies.is_outage(problem) or (isinstance(problem, HttpError) and problem.status == 409)
