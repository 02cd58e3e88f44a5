"""What the three ways of serving a legacy assistant have in common."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from keyspan.errors import Outage
from keyspan.relay import codec, messages
from keyspan.relay.endpoint import Endpoint
from keyspan.relay.messages import Message
from keyspan.relay.outlet import Outlet
from keyspan.relay.protocol import METHOD_NOT_FOUND, SERVER_ERROR
from keyspan.relay.replies import Rejected
from keyspan.relay.tools import Tool

INITIALIZED = messages.notification("notifications/initialized")


class SessionLost(Outage):
    """The request did not run, and can be sent again after a new handshake."""

    def __init__(self) -> None:
        super().__init__("The server keeps forgetting its session.", "Try again later.")


class Session(ABC):
    def __init__(self, endpoint: Endpoint, outlet: Outlet, on_lost: Callable[["Session"], None]) -> None:
        self.requests = 0
        """How many are in flight."""
        self._endpoint = endpoint
        self._outlet = outlet
        self._on_lost = on_lost
        self._listener: asyncio.Task[None] | None = None

    @abstractmethod
    async def open(self, hello: Message) -> Message:
        """Make the whole handshake, and return the answer to `hello`."""

    @abstractmethod
    async def request(self, request: Message, tool: Tool | None = None) -> Message: ...

    @abstractmethod
    async def send(self, message: Message) -> None:
        """Send a notification, or an answer to the server's request."""

    async def close(self) -> None:
        if self._listener:
            self._listener.cancel()


def accepted(answer: Message) -> Message:
    if answer.error is not None:
        raise Rejected(200, answer)
    return answer


def version_header(welcome: Message) -> dict[str, str]:
    version = codec.text(welcome.result().get("protocolVersion"))
    return {"MCP-Protocol-Version": version} if version.isascii() and version.isprintable() and version else {}


def means_lost(rejected: Rejected) -> bool:
    """The specification says 404, but many servers answer 400."""
    if rejected.status == 404:
        return rejected.code != METHOD_NOT_FOUND
    return rejected.status == 400 and (rejected.code == SERVER_ERROR or rejected.mentions_session)
