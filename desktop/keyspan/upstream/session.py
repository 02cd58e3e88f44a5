"""The interface of a legacy session, whichever transport carries it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from keyspan import background
from keyspan.errors import Problem, Unavailable
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import INVALID_PARAMS, METHOD_NOT_FOUND
from keyspan.mcp.tools import Tool
from keyspan.upstream import retry
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.replies import HttpError
from keyspan.upstream.sink import MessageSink


class Session(ABC):
    """One assistant's session with a server. `on_lost` is called if the server ends it while it is idle."""

    initialize_answer: Message

    def __init__(self, endpoint: Endpoint, sink: MessageSink, on_lost: Callable[["Session"], None]) -> None:
        self.in_flight = 0
        self.server_requests: set[bytes] = set()
        """The keys of the server's requests that await the assistant's answer."""
        self._endpoint = endpoint
        self._sink = sink.filtered(self._track)
        self._sink.refuse = lambda malformed: background.start(self.deliver(malformed.error(malformed.id)))
        self._on_lost = on_lost
        self._listener: asyncio.Task[None] | None = None

    @abstractmethod
    async def open(self, initialize_request: Message) -> None:
        """Make the whole handshake."""

    @abstractmethod
    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        """Send a request once, and return its answer. `tool` is the one that it calls."""

    @abstractmethod
    async def notify(self, message: Message) -> None:
        """Send, once, a notification or an answer to the server's request."""

    async def deliver(self, message: Message) -> None:
        """Send one of those with retries, since a server ignores a second copy. Nobody can be told of a failure."""
        with suppress(Problem):
            await retry.send(lambda: self.notify(message))

    async def close(self) -> None:
        """End the session."""
        if self._listener:
            self._listener.cancel()

    def _track(self, message: Message) -> bool:
        if not message.id:
            self.server_requests.discard(message.cancels)
        elif self._sink.has_reader:
            self.server_requests.add(messages.key(message.id))
        else:  # No assistant is there, and the server would wait for ever.
            answer = messages.result(message, {}) if message.method == "ping" else messages.unknown_method(message)
            background.start(self.deliver(answer))
        return True


def session_lost() -> retry.Retry:
    """Return the failure of a request that did not run, because the server no longer knows its session."""
    problem = Unavailable("The server keeps forgetting its session.", "Try again later.")
    return retry.Retry(retry.Cause.SESSION, problem, did_not_run=True)


def may_mean_lost(error: HttpError) -> bool:
    """Whether an error is worth a probe for a lost session. The specification says 404, and many servers say 400."""
    return error.status in (400, 404) and error.code not in (INVALID_PARAMS, METHOD_NOT_FOUND)


def version_header(initialize_answer: Message) -> dict[str, str]:
    """Return the header that names the agreed protocol version."""
    version = codec.text(initialize_answer.result().get("protocolVersion"))
    return {"MCP-Protocol-Version": version} if version.isascii() and version.isprintable() and version else {}
