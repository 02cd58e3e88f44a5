"""JSON-RPC with one assistant: every request that it does not cancel gets exactly one answer."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from msgspec import Raw

from keyspan import background
from keyspan.assistant_names import assistant_id, known_assistant
from keyspan.errors import MayHaveRun, NeedsUser, Problem, Refused, Unavailable
from keyspan.ipc.frames import MAX_MESSAGE
from keyspan.mcp import codec, initialize, messages, protocol, results
from keyspan.mcp.messages import MAX_IN_FLIGHT, Malformed, Message
from keyspan.text import one_line
from keyspan.upstream.client import ConnectionChanged
from keyspan.upstream.replies import Rejected
from keyspan.upstream.sink import MessageSink, PendingRequests

_UNVERIFIED = " (unverified)"
_MAX_HELD = 1024 * 1024
_TOO_MANY = f"Keyspan allows {MAX_IN_FLIGHT:,} requests in flight for one assistant. Wait for some to finish."
_BATCH_TOO_LARGE = (
    f"Keyspan: this request was answered, but its batch's answers pass the limit of {MAX_MESSAGE >> 20} MiB. "
    "Send such requests one by one."
)
_CODES = {NeedsUser: protocol.NEEDS_USER, MayHaveRun: protocol.INTERRUPTED, Unavailable: protocol.UNREACHABLE}

Reply = Callable[[bytes | None], None]
"""Called once for each message, with its answer if it has one."""


@dataclass(eq=False, kw_only=True)
class Assistant:
    """Who is calling: an assistant for as long as its bridge runs, or a front end for one request."""

    name: str = "an assistant"
    pinned_space: str | None = None
    initialize_request: Message = initialize.OWN_REQUEST
    ask: Callable[[Message], Awaitable[Message]] | None = None
    """Sends a legacy assistant a request."""
    notify: Callable[[Message], None] = lambda _: None
    front_end: object = None
    id: str | None = None
    """What rules know it by. None until it has given a name, and if it is not verified."""
    folder: str | None = None
    is_verified: bool = True
    """Whether it can write to Keyspan's home, and so gains nothing by lying about who it is."""
    holds_calls: bool = False

    def identify(self, name: str, title: str = "") -> None:
        """Take the name that it gives, and look up its entry."""
        known = known_assistant(name)
        self.name = known.title if known else one_line(title or name, 80) or self.name
        self.holds_calls = bool(known and known.holds_calls)
        if self.is_verified:
            self.id = assistant_id(name) or None
        elif not self.name.endswith(_UNVERIFIED):
            self.name += _UNVERIFIED


class AssistantSink(Protocol):
    """Where a session's messages go. `drained` is set while the assistant is reading them."""

    drained: asyncio.Event

    @property
    def gather(self) -> Callable[[], None]:
        """Hints that more messages will follow in this turn of the event loop."""

    def write(self, line: bytes) -> None:
        """Send a message that answers none of the assistant's own."""

    def keep(self, state: bytes) -> None:
        """Keep what the next hub needs to resume the session."""


class Service(Protocol):
    """The MCP server that an assistant sees."""

    name: str

    async def answer(self, request: Message) -> Message:
        """Return the answer to a request."""

    async def notify(self, message: Message) -> None:
        """Take a notification, or an answer to the server's request."""

    def resume(self, earlier: list[Message]) -> None:
        """Carry on from the requests that `AssistantSession.keep` was given under an earlier hub."""

    async def close(self) -> None:
        """End the sessions with the servers."""


class AssistantSession:
    """Parses an assistant's lines, applies the limits, and runs each request as a task of its service."""

    def __init__(self, sink: AssistantSink, assistant: Assistant, on_change: Callable[[], None]) -> None:
        self.assistant = assistant
        assistant.ask, assistant.notify = self.ask, self.write
        self._is_named = assistant.id is not None  # By `--as`, which counts for more than its own word.
        self._sink = sink
        self._on_change = on_change
        self._in_flight: dict[bytes, asyncio.Task[None]] = {}
        self._pending = PendingRequests()
        self._held: bytearray | None = None  # What came for a legacy assistant before it had finished its handshake.
        self._is_identified = False
        self._closing: asyncio.Task[None] | None = None

    def start(self, service: Service, kept: str | None) -> None:
        """Begin serving. `kept` is what an earlier hub gave the sink to keep."""
        self._service = service
        if earlier := [Message(bytes(line)) for line in codec.items((kept or "").encode())]:
            self._identify(earlier[0])
            service.resume(earlier)

    def sink_for(self, write: Callable[[Message], None]) -> MessageSink:
        """Return a sink for a server's messages, which holds the server back while this assistant is not reading."""
        return MessageSink(write, self._sink.drained)

    def write(self, message: Message) -> None:
        """Send the assistant a request or a notification."""
        if self._held is None:
            self._sink.write(message.line)
        else:
            self._held += message.line + b"\n"
            if len(self._held) > _MAX_HELD:  # Early is better than lost.
                self._release()

    def keep(self, requests: list[Message]) -> None:
        """Save the handshake and the settings that followed it, in case this hub dies."""
        self._sink.keep(codec.encode([Raw(request.line) for request in requests]))

    async def ask(self, request: Message) -> Message:
        """Send the assistant a request, and return its answer."""
        with self._pending.expect(request) as answer:
            self.write(request)
            try:
                return await answer
            except asyncio.CancelledError:
                self.write(messages.cancellation(request))
                raise

    def receive(self, line: bytes, reply: Reply, *, is_cut: bool = False) -> None:
        """Take a line from the assistant. If it `is_cut`, it was too long and only its two ends are here."""
        try:
            if is_cut:
                raise messages.too_large(line)
            parsed = messages.parse(line)
        except Malformed as malformed:
            return self._refuse(malformed, reply)
        return self._take(parsed, reply) if isinstance(parsed, Message) else self._take_batch(parsed, reply)

    def close(self) -> asyncio.Task[None]:
        """Cancel what is in flight, and return the task that closes the service."""
        if not self._closing:
            for task in self._in_flight.values():
                task.cancel()
            self._on_change()
            self._closing = background.start(self._service.close())
        return self._closing

    def _take_batch(self, lines: list[bytes], reply: Reply) -> None:
        """Handle a batch's members one by one, so that each meets the same checks."""
        answers: list[bytes | None] = []
        size = 1

        def collect(line: bytes | None) -> None:
            nonlocal size
            if line and size + len(line) >= MAX_MESSAGE:
                line = messages.error(Message(line).id, protocol.TOO_LARGE, _BATCH_TOO_LARGE).line
            size += len(line or b"") + 1
            answers.append(line)
            if len(answers) == len(lines):
                reply(b"[%b]" % b",".join(filter(None, answers)) if any(answers) else None)

        for line in lines:
            try:
                self._take(messages.parse_one(line), collect)
            except Malformed as malformed:
                self._refuse(malformed, collect)

    def _take(self, message: Message, reply: Reply) -> None:
        if self._held is not None and message.method not in ("initialize", "ping"):
            self._release()
        if message.method is None or not message.id:
            self._take_notification(message)
            return reply(None)
        key = messages.key(message.id)
        if key in self._in_flight:
            what = "A request with this id is in flight."
            return reply(messages.error(message.id, protocol.INVALID_REQUEST, what).line)
        if len(self._in_flight) >= MAX_IN_FLIGHT:
            return reply(messages.error(message.id, protocol.TOO_MANY, _TOO_MANY).line)
        if message.method == "initialize":
            self._held = self._held or bytearray()
        if not self._is_identified or message.method == "initialize":
            self._identify(message)
        task = self._in_flight[key] = asyncio.create_task(self._answer(key, message.unambiguous(), reply))
        task.add_done_callback(lambda _: self._forget(key, task, reply))
        return None

    def _release(self) -> None:
        held, self._held = self._held, None
        for line in bytes(held or b"").splitlines():
            self._sink.write(line)

    def _identify(self, request: Message) -> None:
        assistant, self._is_identified = self.assistant, True
        if request.method == "initialize":
            assistant.initialize_request = request
        info = codec.members(request.params.get("clientInfo") or request.meta.get(protocol.CLIENT_KEY))
        if not self._is_named:
            assistant.identify(codec.text(info.get("name")), codec.text(info.get("title")))
        self._on_change()

    def _take_notification(self, message: Message) -> None:
        if cancelled := message.cancels:
            if not (task := self._in_flight.get(cancelled)):
                return
            task.cancel()
        # A call that wants no answer would otherwise slip past the guard.
        if message.method != "tools/call" and not self._pending.resolve(message):
            background.start(self._service.notify(message.unambiguous()))

    def _refuse(self, malformed: Malformed, reply: Reply) -> None:
        if malformed.is_answer and malformed.id:  # Whoever waits for it must not wait for ever.
            self._take_notification(malformed.error(malformed.id))
            reply(None)
        else:
            reply(malformed.error(b"" if malformed.code == protocol.PARSE_ERROR else malformed.id).line)

    async def _answer(self, key: bytes, request: Message, reply: Reply) -> None:
        try:
            if not self._sink.drained.is_set():
                await self._sink.drained.wait()
            answer = await self._service.answer(request)
        except Problem as problem:
            answer = failure(request, problem, self._service.name)
        except asyncio.CancelledError:
            if self._in_flight[key].cancelling():
                raise
            answer = failure(request, ConnectionChanged(), self._service.name)  # What it waited for was cancelled.
        except Exception:
            logging.exception("Answering %r failed", request.method)
            answer = messages.error(request.id, protocol.INTERNAL_ERROR, "Keyspan failed on this request. See its log.")
        del self._in_flight[key]
        if self._in_flight:
            self._sink.gather()
        reply(answer.line)

    def _forget(self, key: bytes, task: asyncio.Task[None], reply: Reply) -> None:
        """Settle a cancelled request. `_answer` cannot, since it never starts if it is cancelled at once."""
        if self._in_flight.get(key) is task:
            del self._in_flight[key]
            reply(None)


def failure(request: Message, problem: Problem, connection: str) -> Message:
    """Return the answer that tells an assistant of a problem. A server's own error passes unchanged."""
    if isinstance(problem, Rejected) and problem.answer:
        return problem.answer.answering(request)
    is_call = request.method == "tools/call"
    text = f"Keyspan ({connection}): {problem.for_model if is_call or isinstance(problem, Refused) else problem}"
    # A model reads a tool's result, and can pass it on; an assistant that asked for a task expects no result.
    if isinstance(problem, NeedsUser) and is_call and "task" not in request.params:
        return results.tool_result(request, text, isError=True)
    code = next((code for kind, code in _CODES.items() if isinstance(problem, kind)), protocol.FAILED)
    return messages.error(request.id, code, text)
