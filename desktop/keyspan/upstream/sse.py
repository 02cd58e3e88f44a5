"""HTTP+SSE, from 2024-11-05: one stream carries every answer, and its first event says where to POST."""

from typing import TYPE_CHECKING
from urllib.parse import urljoin

from keyspan import background
from keyspan.errors import Problem, Unsupported
from keyspan.mcp.initialize import INITIALIZED
from keyspan.mcp.messages import Malformed, Message
from keyspan.mcp.tools import Tool
from keyspan.net.sse import EventParser
from keyspan.upstream import replies
from keyspan.upstream.endpoint import POST_HEADERS, STREAM_HEADERS
from keyspan.upstream.session import Session, may_mean_lost, session_lost, version_header
from keyspan.upstream.sink import PendingRequests
from keyspan.urls import same_origin

if TYPE_CHECKING:
    from keyspan.net.http import Response


class ForeignEndpoint(Unsupported):
    """The server's `endpoint` event names another origin."""

    def __init__(self) -> None:
        super().__init__(
            "The server wants its messages sent to another origin, where your sign-in must not go.",
            "Tell the server's owner.",
        )


class SseSession(Session):
    """A session over HTTP+SSE."""

    async def open(self, initialize_request: Message) -> None:
        self._pending = PendingRequests()
        self._headers = POST_HEADERS
        stream, parser = await self._endpoint.send("GET", STREAM_HEADERS), EventParser()
        try:
            self._post_url = await self._read_endpoint(stream, parser)
        except BaseException:
            stream.close()
            raise
        self._listener = background.start(self._listen(stream, parser))
        self._listener.add_done_callback(lambda _: stream.close())
        self.initialize_answer = replies.require_result(await self.request(initialize_request))
        self._headers = POST_HEADERS | version_header(self.initialize_answer)
        await self.notify(INITIALIZED)

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        with self._pending.expect(request) as answer:
            await self.notify(request)
            return (await answer).answering(request)

    async def notify(self, message: Message) -> None:
        if not self._listener or self._listener.done():
            raise session_lost()
        response = await self._endpoint.send("POST", self._headers, message.line, self._post_url)
        if response.status >= 300:
            error, endpoint = await replies.rejection(response, message), self._endpoint
            if may_mean_lost(error) and await endpoint.refuses_everything(error, self._headers, self._post_url):
                raise session_lost()
            raise error
        await replies.drain(response)

    async def _read_endpoint(self, stream: "Response", parser: EventParser) -> str:
        if stream.status != 200 or not replies.is_stream(stream):
            raise await replies.rejection(stream)
        event = await replies.next_event(stream, parser, self._sink)
        if not event or event.kind != b"endpoint":
            raise replies.Rejected("Its stream does not say where to send messages.")
        try:
            url = urljoin(self._endpoint.url, event.data.decode().strip())
        except ValueError:
            raise ForeignEndpoint from None
        if not same_origin(url, self._endpoint.url):
            raise ForeignEndpoint
        return url

    async def _listen(self, stream: "Response", parser: EventParser) -> None:
        problem: Problem = replies.cut_short()
        try:
            while event := await replies.next_event(stream, parser, self._sink):
                for message in replies.messages_in(event, stream, self._sink):
                    if isinstance(message, Malformed):
                        self._pending.fail(replies.BadReply(message), message.id)
                    elif message.is_answer:
                        self._pending.resolve(message)
                    else:
                        await self._sink.deliver(message)
        except Problem as broken:
            problem = broken
        finally:
            self._pending.fail(problem)
        self._on_lost(self)
