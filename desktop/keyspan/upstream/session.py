"""What the three ways of serving a legacy assistant have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from keyspan import background
from keyspan.errors import Unavailable
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import INVALID_PARAMS, INVALID_REQUEST, SERVER_ERROR, SESSION_NOT_FOUND
from keyspan.mcp.tools import Tool
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.replies import Rejected
from keyspan.upstream.sink import MessageSink

INITIALIZED = messages.notification("notifications/initialized")


class SessionLost(Unavailable):
    """The request did not run, and can be sent again after a new handshake."""

    def __init__(self) -> None:
        super().__init__("The server keeps forgetting its session.", "Try again later.")


class Session(ABC):
    welcome: Message
    """The server's answer to the handshake, once there is one."""

    def __init__(self, endpoint: Endpoint, outlet: MessageSink, on_lost: Callable[["Session"], None]) -> None:
        self.requests = 0
        """How many are in flight."""
        self.asked: set[bytes] = set()
        """The keys of the server's requests that await the assistant's answer."""
        self._endpoint = endpoint
        self._outlet = outlet.through(self._note)
        self._outlet.refuse = lambda malformed: background.start(self.send(malformed.error(malformed.id)))
        self._on_lost = on_lost
        self._listener: asyncio.Task[None] | None = None

    @abstractmethod
    async def open(self, hello: Message) -> None:
        """Make the whole handshake."""

    @abstractmethod
    async def request(self, request: Message, tool: Tool | None = None) -> Message: ...

    @abstractmethod
    async def send(self, message: Message) -> None:
        """Send a notification, or an answer to the server's request."""

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()

    def _note(self, message: Message) -> bool:
        if not message.id:
            self.asked.discard(message.cancels)
        elif self._outlet.listening:
            self.asked.add(messages.key(message.id))
        else:  # No assistant is there, and the server would wait for ever.
            is_ping = message.method == "ping"
            background.start(self.send(messages.result(message, {}) if is_ping else messages.unknown_method(message)))
        return True


def accepted(answer: Message) -> Message:
    if answer.error is not None:
        raise Rejected(200, answer)
    return answer


def version_header(welcome: Message) -> dict[str, str]:
    version = codec.text(welcome.result().get("protocolVersion"))
    return {"MCP-Protocol-Version": version} if version.isascii() and version.isprintable() and version else {}


def means_lost(rejected: Rejected) -> bool:
    """The specification says 404, but many servers answer 400. An error about the request itself is neither."""
    if rejected.status not in (400, 404) or rejected.code == INVALID_PARAMS:
        return False
    codes = (SERVER_ERROR,) if rejected.status == 400 else (None, SERVER_ERROR, SESSION_NOT_FOUND, INVALID_REQUEST)
    return rejected.code in codes or rejected.mentions_session
