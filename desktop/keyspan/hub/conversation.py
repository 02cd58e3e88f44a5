"""JSON-RPC with one assistant: every request that it does not cancel gets exactly one answer."""

import asyncio
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem
from keyspan.guard.calls import Caller
from keyspan.guard.elicitation import InputNeeded
from keyspan.hub.failures import failure
from keyspan.ipc.frames import MAX_MESSAGE, MESSAGE, OVERSIZE, RESUME
from keyspan.ipc.listener import FrameProtocol
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import MAX_IN_FLIGHT, Malformed, Message
from keyspan.mcp.protocol import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, TOO_LARGE, TOO_MANY
from keyspan.upstream.client import Changed
from keyspan.upstream.sink import MessageSink, PendingRequests

if TYPE_CHECKING:
    from keyspan.hub.hub import Hub

_MAX_HELD = 1024 * 1024
_TOO_MANY = f"Keyspan allows {MAX_IN_FLIGHT:,} requests in flight for one assistant. Wait for some to finish."
_BATCH_TOO_LARGE = (
    f"Keyspan: this request was answered, but its batch's answers pass the limit of {MAX_MESSAGE >> 20} MiB. "
    "Send such requests one by one."
)

Reply = Callable[[bytes | None], None]
"""Called once for each message, with its answer if it has one."""


class Service(Protocol):
    name: str

    async def answer(self, request: Message) -> Message: ...

    async def hear(self, message: Message) -> None:
        """Take a notification, or an answer to the server's request."""

    def resume(self, earlier: list[Message]) -> None:
        """Carry on from what `Conversation.keep` was given under an earlier hub."""

    async def close(self) -> None: ...


class Conversation:
    def __init__(
        self,
        peer: FrameProtocol,
        hub: "Hub",
        serve: Callable[["Conversation"], Service],
        space: str | None,
        kept: str | None,
    ) -> None:
        self.caller = Caller(pinned_space=space, ask=self.ask)
        self._peer = peer
        self._hub = hub
        self._in_flight: dict[bytes, asyncio.Task[None]] = {}
        self._awaited = PendingRequests()
        self._held: bytearray | None = None
        """What came for a legacy assistant before it had finished its handshake."""
        self._is_introduced = False
        self._closing: asyncio.Task[None] | None = None
        self._service = serve(self)
        hub.conversations.add(self)
        if earlier := [Message(bytes(line)) for line in codec.items((kept or "").encode())]:
            self.caller.introduce(earlier[0])
            self._is_introduced = True
            self._service.resume(earlier)

    def outlet(self, write: Callable[[Message], None]) -> MessageSink:
        return MessageSink(write, self._peer.drained)

    def write(self, message: Message) -> None:
        if self._held is None:
            self._peer.send_line(0, message.line)
        else:
            self._held += message.line + b"\n"
            if len(self._held) > _MAX_HELD:  # Early is better than lost.
                self._release()

    def keep(self, requests: list[Message]) -> None:
        """Have the bridge hold the handshake and what followed from it, in case this hub dies."""
        self._peer.send(RESUME, 0, codec.encode([Raw(request.line) for request in requests]))

    async def ask(self, request: Message) -> Message:
        with self._awaited.expect(request) as answer:
            self.write(request)
            try:
                return await answer
            except asyncio.CancelledError:
                self.write(messages.cancellation(request))
                raise

    def receive(self, kind: int, ticket: int, payload: bytes) -> None:
        def reply(line: bytes | None) -> None:
            if line is None:
                self._peer.send(MESSAGE, ticket, b"")
            else:
                self._peer.send_line(ticket, line)

        try:
            if kind == OVERSIZE:
                raise messages.too_large(payload)
            parsed = messages.parse(payload)
        except Malformed as malformed:
            self._refuse(malformed, reply)
        else:
            if isinstance(parsed, Message):
                self._take(parsed, reply)
            else:
                self._take_batch(parsed, reply)

    def hang_up(self) -> asyncio.Task[None]:
        self._peer.close()
        return self.leave()

    def leave(self) -> asyncio.Task[None]:
        if not self._closing:
            for task in self._in_flight.values():
                task.cancel()
            self._hub.conversations.discard(self)
            self._hub.changed()
            self._closing = background.start(self._service.close())
        return self._closing

    def _take_batch(self, lines: list[bytes], reply: Reply) -> None:
        """Its members travel one by one, so that each meets the same checks."""
        answers: list[bytes | None] = []
        size = 1

        def collect(line: bytes | None) -> None:
            nonlocal size
            if line and size + len(line) >= MAX_MESSAGE:
                line = messages.error(Message(line).id, TOO_LARGE, _BATCH_TOO_LARGE).line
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
            self._hear(message)
            return reply(None)
        key = messages.key(message.id)
        if key in self._in_flight:
            return reply(messages.error(message.id, INVALID_REQUEST, "A request with this id is in flight.").line)
        if len(self._in_flight) >= MAX_IN_FLIGHT:
            return reply(messages.error(message.id, TOO_MANY, _TOO_MANY).line)
        if not self._is_introduced or message.method == "initialize":
            self._meet(message)
        task = self._in_flight[key] = asyncio.create_task(self._answer(key, message.unambiguous(), reply))
        task.add_done_callback(lambda _: self._settle(key, task, reply))
        return None

    def _release(self) -> None:
        held, self._held = self._held, None
        if held:
            self._peer.send(MESSAGE, 0, bytes(held))

    def _meet(self, request: Message) -> None:
        self._is_introduced = True
        self.caller.introduce(request)
        if request.method == "initialize":
            self._held = self._held or bytearray()
        self._hub.changed()

    def _hear(self, message: Message) -> None:
        if cancelled := message.cancels:
            if not (task := self._in_flight.get(cancelled)):
                return
            task.cancel()
        # A call that wants no answer would otherwise slip past the guard.
        if message.method != "tools/call" and not self._awaited.settle(message):
            background.start(self._service.hear(message.unambiguous()))

    def _refuse(self, malformed: Malformed, reply: Reply) -> None:
        if malformed.is_answer and malformed.id:  # Whoever waits for it must not wait for ever.
            self._hear(malformed.error(malformed.id))
            reply(None)
        else:
            reply(malformed.error(b"" if malformed.code == PARSE_ERROR else malformed.id).line)

    async def _answer(self, key: bytes, request: Message, reply: Reply) -> None:
        try:
            if not self._peer.drained.is_set():
                await self._peer.drained.wait()
            answer = await self._service.answer(request)
        except InputNeeded as needed:
            answer = messages.result(request, needed.result)
        except Problem as problem:
            answer = failure(request, problem, self._service.name)
        except asyncio.CancelledError:
            if self._in_flight[key].cancelling():
                raise
            answer = failure(request, Changed(), self._service.name)  # It was waiting on work that has been called off.
        except Exception:
            logging.exception("Answering %r failed", request.method)
            answer = messages.error(request.id, INTERNAL_ERROR, "Keyspan failed on this request. See its log.")
        del self._in_flight[key]
        if self._in_flight:
            self._peer.gather()
        reply(answer.line)

    def _settle(self, key: bytes, task: asyncio.Task[None], reply: Reply) -> None:
        """Not in `_answer`, which never starts if it is cancelled at once."""
        if self._in_flight.get(key) is task:
            del self._in_flight[key]
            reply(None)
