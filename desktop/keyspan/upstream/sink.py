"""Where a server's messages go, and how a slow reader holds the server back."""

import asyncio
import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keyspan.mcp.messages import Malformed, Message, key

_LARGE_AT_ONCE = 4


class MessageSink:
    """Takes a server's messages for one assistant, so that one that stops reading slows only itself."""

    def __init__(self, write: Callable[[Message], None] | None = None, drained: asyncio.Event | None = None) -> None:
        self.has_reader = write is not None
        """Whether anyone wants what the server sends unasked."""
        self.refuse: Callable[[Malformed], object] = lambda _: None
        """Takes a request of the server's that cannot be passed on."""
        self._write = write
        self._drained = drained
        self._large_messages = asyncio.Semaphore(_LARGE_AT_ONCE)

    def filtered(self, accept: Callable[[Message], bool]) -> "MessageSink":
        """Return the same sink, for only the messages that `accept` returns true for."""
        filtered, write = copy.copy(self), self._write
        filtered._write = lambda message: write(message) if accept(message) and write else None
        return filtered

    async def deliver(self, message: Message) -> None:
        """Write a message, and wait until the assistant is reading."""
        if self._write:
            self._write(message)
        await self._wait_for_reader()

    async def reserve(self) -> None:
        """Wait until one more large message may be held in memory."""
        await self._large_messages.acquire()
        try:
            await self._wait_for_reader()
        except asyncio.CancelledError:
            self._large_messages.release()
            raise

    def release(self) -> None:
        """Give back what `reserve` took."""
        self._large_messages.release()

    async def _wait_for_reader(self) -> None:
        if self._drained:
            await self._drained.wait()


class PendingRequests:
    """Matches answers to requests, where they come back by another way than they went."""

    def __init__(self) -> None:
        self._answers: dict[bytes, asyncio.Future[Message]] = {}

    @contextmanager
    def expect(self, request: Message) -> Iterator[asyncio.Future[Message]]:
        """Yield the future of a request's answer."""
        answer = self._answers[key(request.id)] = asyncio.get_running_loop().create_future()
        try:
            yield answer
        finally:
            self._answers.pop(key(request.id), None)
            if not answer.cancel() and not answer.cancelled():
                answer.exception()  # Seen, even if the sender failed first.

    def resolve(self, answer: Message) -> bool:
        """Hand an answer to its request. Return whether it was for one of these."""
        waiting = self._answers.get(key(answer.id)) if answer.is_answer else None
        if waiting and not waiting.done():
            waiting.set_result(answer)
        return waiting is not None

    def fail(self, problem: Exception, request_id: bytes | None = None) -> None:
        """Fail one request, or all of them."""
        for waiting_id, waiting in self._answers.items():
            if not waiting.done() and (request_id is None or waiting_id == key(request_id)):
                waiting.set_exception(problem)
