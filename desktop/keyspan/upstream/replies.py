"""Reads what a server sends back, as one JSON body or as a stream of events, within Keyspan's limits."""

import asyncio
import io
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.errors import MayHaveRun, Problem, Unavailable, Unsupported
from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Malformed, Message
from keyspan.net.sse import Event, EventParser
from keyspan.text import one_line
from keyspan.upstream.sink import MessageSink

if TYPE_CHECKING:
    from keyspan.net.http import Response

_LARGE = 64 * 1024
_LARGE_CHUNK = 512 * 1024
_CLOSING_SECONDS = 2
_FRAMING = 1024
_ERROR_SIZE = 1024 * 1024
_ERROR_SECONDS = 5
_ADVICE = {
    401: "Check that your account may use it.",
    403: "Check that your account may use it.",
    413: "Send less at a time.",
    429: "It is limiting requests, so try again later.",
}


class Rejected(Problem):
    """The server answered with an error. `answer` is its own JSON-RPC error, if it sent one."""

    is_temporary = False

    def __init__(self, what: str, advice: str = "", answer: Message | None = None) -> None:
        self.answer = answer
        self.code = answer.error_code if answer else None
        if answer and answer.error:
            what = f"The server refused: {one_line(codec.text(answer.error.get('message')))} ({self.code})."
        super().__init__(what, advice)


class HttpError(Rejected):
    """A rejection with an HTTP status, which only this package looks at."""

    def __init__(self, response: "Response", answer: Message | None) -> None:
        self.response, self.status = response, response.status
        self.is_temporary = self.status >= 500 or self.status in (408, 429)
        advice = _ADVICE.get(self.status, "Try again later." if self.is_temporary else "Check the URL.")
        super().__init__(f"The server answered with HTTP {self.status}.", advice, answer)


class BadReply(Unsupported):
    """The server sent something that is not a JSON-RPC message within the limits."""

    def __init__(self, malformed: Malformed) -> None:
        super().__init__(f"The server's reply {malformed.what}.", "If this was a tool call, the tool may have run.")
        self.malformed = malformed


def is_outage(problem: Problem) -> bool:
    """Whether the same request may work later."""
    return isinstance(problem, Unavailable) or (isinstance(problem, Rejected) and problem.is_temporary)


def is_refusal(problem: Problem) -> bool:
    """Whether it shows that the server speaks another transport or era. An outage or a lack of permission does not."""
    is_forbidden = isinstance(problem, HttpError) and problem.status in (401, 403)
    return isinstance(problem, BadReply | Rejected) and not is_outage(problem) and not is_forbidden


def require_result(answer: Message) -> Message:
    """Return an answer, or raise Rejected if it is an error."""
    if answer.error is not None:
        raise Rejected("The server answered with an error.", answer=answer)
    return answer


def is_stream(response: "Response") -> bool:
    """Whether a response is a stream of server-sent events."""
    return response.headers.get("Content-Type", "").lower().startswith("text/event-stream")


def cut_short() -> MayHaveRun:
    """Return the failure of a reply that ended before its answer."""
    return MayHaveRun(
        "The server ended its reply without answering.", "The request may have run, so check before you repeat it."
    )


async def read_answer(
    response: "Response", request: Message, sink: MessageSink, parser: EventParser | None = None
) -> Message:
    """Deliver what comes before the answer to `request`, and return the answer. It always closes `response`."""
    if response.status >= 300:
        raise await rejection(response, request)
    if is_stream(response):
        return await _streamed_answer(response, request, sink, parser or EventParser())
    try:
        received = [*map(response.redact, messages.parse_all(await _read_body(response, sink)))]
    except Malformed as malformed:
        raise BadReply(malformed) from None
    for message in received:
        if not message.is_answer:
            await sink.deliver(message)
    answers: list[Message] = [message for message in received if message.is_answer and _answers(message, request)]
    if not answers:
        raise cut_short()
    return next((answer for answer in answers if answer.id == request.id), answers[0]).answering(request)


async def rejection(response: "Response", request: Message | None = None) -> HttpError:
    """Read an HTTP error, and close it."""
    with suppress(Problem, TimeoutError):
        async with asyncio.timeout(_ERROR_SECONDS):
            body = await _read_body(response, MessageSink(), _ERROR_SIZE)
        answer = response.redact(messages.parse_one(body))
        if isinstance(answer.error_code, int):
            return HttpError(response, answer.answering(request) if request and request.id else answer)
    return HttpError(response, None)


async def next_event(response: "Response", parser: EventParser, sink: MessageSink) -> Event | None:
    """Return a stream's next event, or None at its end."""
    try:
        await _fill(response, sink, parser, lambda: bool(parser.events))
    except Malformed as malformed:
        raise BadReply(malformed) from None
    return parser.events.popleft() if parser.events else None


def messages_in(event: Event, response: "Response", sink: MessageSink) -> list[Message | Malformed]:
    """Return an event's messages. A malformed request is refused to the server instead."""
    if event.kind != b"message":
        return []
    try:
        return [*map(response.redact, messages.parse_all(event.data))]
    except Malformed as malformed:
        if malformed.is_request:
            sink.refuse(malformed)
        return [] if malformed.is_request else [malformed]


async def _streamed_answer(response: "Response", request: Message, sink: MessageSink, parser: EventParser) -> Message:
    problem: Problem | None = None
    answered = False
    try:
        while event := await next_event(response, parser, sink):
            if event.kind == b"endpoint":  # An HTTP+SSE server that takes a POST for a GET.
                raise HttpError(response, None)
            for message in messages_in(event, response, sink):
                if isinstance(message, Malformed):
                    problem = BadReply(message)
                    if message.is_answer or messages.key(message.id) == messages.key(request.id):
                        raise problem
                elif not message.is_answer:
                    await sink.deliver(message)
                elif _answers(message, request):
                    answered = True
                    return message.answering(request)
        raise problem or cut_short()
    finally:
        if answered and not response.ended:
            background.start(drain(response))
        else:
            response.close()


def _answers(answer: Message, request: Message) -> bool:
    if answer.id in (request.id, b"", b"null") or messages.key(answer.id) == messages.key(request.id):
        return True
    try:
        return float(answer.id.strip(b'"')) == float(request.id)  # JavaScript rounds a large id; some quote one.
    except ValueError:
        return False


async def drain(response: "Response") -> None:
    """Wait briefly for a response to end, since only then can its connection be used again."""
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
        if self._expected > self.size >= _LARGE:  # Only now that it has been reserved.
            self._make_room()
        self.size += len(chunk)
        if self.has_begun or not chunk.isspace():  # Some servers send blanks to keep a slow call's connection open.
            self.has_begun = True
            self._content.write(chunk)

    def whole(self) -> bytes:
        self._content.truncate()
        return self._content.getvalue()

    def _make_room(self) -> None:
        """Allocate the whole body, since growing would copy it and touch twice its size in fresh memory."""
        position = self._content.tell()
        self._content.seek(self._expected)
        self._content.write(b" ")
        self._content.seek(position)
        self._expected = 0


async def _read_body(response: "Response", sink: MessageSink, limit: int = MAX_MESSAGE) -> bytes:
    body = _Body(min(response.length, limit))
    try:
        await _fill(response, sink, body, lambda: response.ended, limit)
    finally:
        response.close()
    return body.whole()


async def _fill(
    response: "Response",
    sink: MessageSink,
    buffer: _Body | EventParser,
    full: Callable[[], bool],
    limit: int = MAX_MESSAGE,
) -> None:
    is_reserved = False
    try:
        while not full():
            if buffer.size >= _LARGE and not is_reserved:
                await sink.reserve()
                is_reserved = True
            seconds = response.stall_seconds if buffer.has_begun else None
            if not (chunk := await response.chunk(seconds, _LARGE_CHUNK if is_reserved else _LARGE)):
                return
            buffer.feed(chunk)
            if buffer.size > limit + _FRAMING:
                raise messages.too_large(b"")
            if len(chunk) > _LARGE // 2:
                await asyncio.sleep(0)  # What is compressed arrives without a wait, and would starve everyone else.
    finally:
        if is_reserved:
            sink.release()
