"""Where a server's messages go, and how a slow reader holds the server back."""

import asyncio
import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keyspan.mcp.messages import Malformed, Message, key

_LARGE_AT_ONCE = 4


class MessageSink:
    """One for each assistant, so that one that stops reading slows only itself."""

    def __init__(self, write: Callable[[Message], None] | None = None, drained: asyncio.Event | None = None) -> None:
        self.listening = write is not None
        """Whether anyone wants what the server sends unasked."""
        self.refuse: Callable[[Malformed], object] = lambda _: None
        """Takes a request of the server's that cannot be passed on."""
        self._write = write
        self._drained = drained
        self._turns = asyncio.Semaphore(_LARGE_AT_ONCE)

    def through(self, sift: Callable[[Message], bool]) -> "MessageSink":
        """Return the same outlet, for only the messages that `sift` lets pass."""
        sifted, write = copy.copy(self), self._write
        sifted._write = lambda message: write(message) if sift(message) and write else None
        return sifted

    async def deliver(self, message: Message) -> None:
        if self._write:
            self._write(message)
        await self._room()

    async def take_turn(self) -> None:
        """Wait until one more large message may be held in memory."""
        await self._turns.acquire()
        try:
            await self._room()
        except asyncio.CancelledError:
            self._turns.release()
            raise

    def end_turn(self) -> None:
        self._turns.release()

    async def _room(self) -> None:
        if self._drained:
            await self._drained.wait()


class PendingRequests:
    """Requests whose answers come back by another way than they went."""

    def __init__(self) -> None:
        self._answers: dict[bytes, asyncio.Future[Message]] = {}

    @contextmanager
    def expect(self, request: Message) -> Iterator[asyncio.Future[Message]]:
        answer = self._answers[key(request.id)] = asyncio.get_running_loop().create_future()
        try:
            yield answer
        finally:
            self._answers.pop(key(request.id), None)
            if not answer.cancel() and not answer.cancelled():
                answer.exception()  # Seen, even if the sender failed first.

    def settle(self, answer: Message) -> bool:
        """Return whether `answer` was for one of these requests."""
        waiting = self._answers.get(key(answer.id)) if answer.is_answer else None
        if waiting and not waiting.done():
            waiting.set_result(answer)
        return waiting is not None

    def fail(self, problem: Exception, request_id: bytes | None = None) -> None:
        for waiting_id, waiting in self._answers.items():
            if not waiting.done() and (request_id is None or waiting_id == key(request_id)):
                waiting.set_exception(problem)
