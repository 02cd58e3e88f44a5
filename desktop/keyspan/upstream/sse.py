"""HTTP+SSE, from 2024-11-05: one stream carries every answer, and its first event says where to POST."""

from typing import TYPE_CHECKING
from urllib.parse import urljoin

from keyspan import background
from keyspan.errors import Problem, Unsupported
from keyspan.mcp.messages import Malformed, Message
from keyspan.mcp.tools import Tool
from keyspan.net.auth import RequestAuth
from keyspan.net.sse import EventParser
from keyspan.upstream import replies
from keyspan.upstream.endpoint import POST_HEADERS, STREAM_HEADERS
from keyspan.upstream.redaction import redacted
from keyspan.upstream.session import INITIALIZED, Session, SessionLost, accepted, means_lost, version_header
from keyspan.upstream.sink import PendingRequests
from keyspan.urls import same_origin

if TYPE_CHECKING:
    from keyspan.net.http import Response


class ForeignEndpoint(Unsupported):
    def __init__(self) -> None:
        super().__init__(
            "The server wants its messages sent to another origin, where your sign-in must not go.",
            "Tell the server's owner.",
        )


class SseSession(Session):
    async def open(self, hello: Message) -> None:
        self._awaited = PendingRequests()
        self._headers = POST_HEADERS
        stream, parser = await self._endpoint.send("GET", STREAM_HEADERS), EventParser()
        try:
            self._post_url = await self._read_endpoint(stream, parser)
        except BaseException:
            stream.close()
            raise
        self._listener = background.start(self._listen(stream, parser))
        self._listener.add_done_callback(lambda _: stream.close())
        self.welcome = accepted(await self.request(hello))
        self._headers = POST_HEADERS | version_header(self.welcome)
        await self.send(INITIALIZED)

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        with self._awaited.expect(request) as answer:
            proof = await self._post(request)
            return redacted((await answer).answering(request), proof)

    async def send(self, message: Message) -> None:
        await self._post(message)

    async def _post(self, message: Message) -> RequestAuth:
        """Return what it was sent with."""
        if not self._listener or self._listener.done():
            raise SessionLost
        response = await self._endpoint.send("POST", self._headers, message.line, self._post_url)
        if response.status >= 300:
            rejected = await replies.rejection(response, message)
            raise SessionLost if means_lost(rejected) else rejected
        await replies.let_end(response)
        return response.proof

    async def _read_endpoint(self, stream: "Response", parser: EventParser) -> str:
        if stream.status != 200 or not replies.is_stream(stream):
            raise await replies.rejection(stream)
        event = await replies.next_event(stream, parser, self._outlet)
        if not event or event.kind != b"endpoint":
            raise replies.Rejected(stream.status)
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
            while event := await replies.next_event(stream, parser, self._outlet):
                for message in replies.messages_in(event, self._outlet):
                    if isinstance(message, Malformed):
                        self._awaited.fail(replies.BadReply(message), message.id)
                    elif message.is_answer:
                        self._awaited.settle(message)
                    else:
                        await self._outlet.deliver(message)
        except Problem as broken:
            problem = broken
        finally:
            self._awaited.fail(problem)
        self._on_lost(self)
