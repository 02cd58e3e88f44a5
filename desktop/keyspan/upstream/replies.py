"""Reads what a server sends back, as one JSON body or as a stream of events, within Keyspan's limits."""

import asyncio
import io
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.errors import MayHaveRun, Problem, Unsupported
from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Malformed, Message
from keyspan.net.sse import Event, EventParser
from keyspan.text import one_line
from keyspan.upstream.redaction import redacted
from keyspan.upstream.sink import MessageSink

if TYPE_CHECKING:
    from keyspan.net.http import Response

_LARGE = 64 * 1024
_GULP = 512 * 1024
_STALL_SECONDS = 30
"""For a message that has begun. Between messages a server may be silent for as long as it likes."""
_CLOSING_SECONDS = 2
_FRAMING = 1024
_ERROR_SIZE = 1024 * 1024
_ERROR_SECONDS = 5


class Rejected(Problem):
    """An HTTP error, or a JSON-RPC error where Keyspan needed a result."""

    def __init__(self, status: int, answer: Message | None = None, body: bytes = b"") -> None:
        self.status = status
        self.answer = answer
        """The server's own error, if it sent one."""
        self.code = answer.error_code if answer else None
        self.mentions_session = b"session" in body[:1024].lower()
        self.is_outage = status >= 500 or status in (408, 429)
        if answer and answer.error:
            what = f"The server refused: {one_line(codec.text(answer.error.get('message')))} ({self.code})."
        else:
            what = f"The server answered with HTTP {status}."
        super().__init__(what, _REMEDIES.get(status, _AFTER_AN_OUTAGE if self.is_outage else "Check the URL."))


_AFTER_AN_OUTAGE = "Try again later. If this was a tool call, the tool may have run."
_REMEDIES = {
    200: "",
    403: "Check that your account may use it.",
    413: "Send less at a time.",
    429: "It is limiting requests, so try again later.",
}


class BadReply(Unsupported):
    def __init__(self, malformed: Malformed) -> None:
        super().__init__(f"The server's reply {malformed.what}.", "If this was a tool call, the tool may have run.")
        self.malformed = malformed


def is_refusal(problem: Problem) -> bool:
    """Whether it shows that the server speaks otherwise. An outage or a lack of permission shows nothing."""
    return isinstance(problem, BadReply) or (
        isinstance(problem, Rejected) and not problem.is_outage and problem.status != 403
    )


def is_stream(response: "Response") -> bool:
    return response.headers.get("Content-Type", "").lower().startswith("text/event-stream")


def cut_short() -> MayHaveRun:
    return MayHaveRun(
        "The server ended its reply without answering.", "The request may have run, so check before you repeat it."
    )


async def read_answer(
    response: "Response", request: Message, outlet: MessageSink, parser: EventParser | None = None
) -> Message:
    """Deliver what comes before the answer to `request`, and return the answer. It always closes `response`."""
    if response.status >= 300:
        raise await rejection(response, request)
    if is_stream(response):
        return await _streamed_answer(response, request, outlet, parser or EventParser())
    try:
        received = messages.parse_all(await _read_body(response, outlet))
    except Malformed as malformed:
        raise BadReply(malformed) from None
    for message in received:
        if message.is_answer:
            return redacted(message.answering(request), response.proof)
        await outlet.deliver(message)
    raise cut_short()


async def rejection(response: "Response", request: Message | None = None) -> Rejected:
    body = b""
    with suppress(Problem, TimeoutError):
        async with asyncio.timeout(_ERROR_SECONDS):
            body = await _read_body(response, MessageSink(), _ERROR_SIZE)
        answer = redacted(messages.parse_one(body), response.proof)
        if isinstance(answer.error_code, int):
            return Rejected(response.status, answer.answering(request) if request and request.id else answer, body)
    return Rejected(response.status, None, body)


async def next_event(response: "Response", parser: EventParser, outlet: MessageSink) -> Event | None:
    """Return None at the end of the stream."""
    try:
        await _fill(response, outlet, parser, lambda: bool(parser.events))
    except Malformed as malformed:
        raise BadReply(malformed) from None
    return parser.events.popleft() if parser.events else None


def messages_in(event: Event, outlet: MessageSink) -> list[Message | Malformed]:
    if event.kind != b"message":
        return []
    try:
        return [*messages.parse_all(event.data)]
    except Malformed as malformed:
        if malformed.is_request:
            outlet.refuse(malformed)
        return [] if malformed.is_request else [malformed]


async def _streamed_answer(response: "Response", request: Message, outlet: MessageSink, parser: EventParser) -> Message:
    problem: Problem | None = None
    answered = False
    try:
        while event := await next_event(response, parser, outlet):
            if event.kind == b"endpoint":  # An HTTP+SSE server that takes a POST for a GET.
                raise Rejected(405)
            for message in messages_in(event, outlet):
                if isinstance(message, Malformed):
                    problem = BadReply(message)
                    if message.is_answer or messages.key(message.id) == messages.key(request.id):
                        raise problem
                elif not message.is_answer:
                    await outlet.deliver(message)
                elif _answers(message, request):
                    answered = True
                    return redacted(message.answering(request), response.proof)
        raise problem or cut_short()
    finally:
        if answered and not response.ended:
            background.start(let_end(response))
        else:
            response.close()


def _answers(answer: Message, request: Message) -> bool:
    if answer.id in (request.id, b"", b"null") or messages.key(answer.id) == messages.key(request.id):
        return True
    try:
        return float(answer.id) == float(request.id)  # JavaScript rounds a large id.
    except ValueError:
        return False


async def let_end(response: "Response") -> None:
    """A connection can be used again only after its response has ended."""
    try:
        with suppress(MayHaveRun):
            await response.chunk(_CLOSING_SECONDS)
    finally:
        response.close()


class _Body:
    def __init__(self, expected: int) -> None:
        self.size = 0
        self.has_begun = False
        self._expected = expected
        self._content = io.BytesIO()  # Joining chunks would hold the body twice.

    def feed(self, chunk: bytes) -> None:
        if self._expected > self.size >= _LARGE:  # Only now, as it has had to wait its turn.
            self._make_room()
        self.size += len(chunk)
        if self.has_begun or not chunk.isspace():  # Some servers send blanks to keep a slow call's connection open.
            self.has_begun = True
            self._content.write(chunk)

    def whole(self) -> bytes:
        self._content.truncate()
        return self._content.getvalue()

    def _make_room(self) -> None:
        """Growing step by step would copy the body, and touch twice its size in fresh memory."""
        position = self._content.tell()
        self._content.seek(self._expected)
        self._content.write(b" ")
        self._content.seek(position)
        self._expected = 0


async def _read_body(response: "Response", outlet: MessageSink, limit: int = MAX_MESSAGE) -> bytes:
    body = _Body(min(response.length, limit))
    try:
        await _fill(response, outlet, body, lambda: response.ended, limit)
    finally:
        response.close()
    return body.whole()


async def _fill(
    response: "Response",
    outlet: MessageSink,
    buffer: _Body | EventParser,
    full: Callable[[], bool],
    limit: int = MAX_MESSAGE,
) -> None:
    has_turn = False
    try:
        while not full():
            if buffer.size >= _LARGE and not has_turn:
                await outlet.take_turn()
                has_turn = True
            patience = _STALL_SECONDS if buffer.has_begun else None
            if not (chunk := await response.chunk(patience, _GULP if has_turn else _LARGE)):
                return
            buffer.feed(chunk)
            if buffer.size > limit + _FRAMING:
                raise messages.too_large(b"")
            if len(chunk) > _LARGE // 2:
                await asyncio.sleep(0)  # What is compressed arrives without a wait, and would starve everyone else.
    finally:
        if has_turn:
            outlet.end_turn()
