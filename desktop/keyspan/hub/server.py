"""Takes in the hub's clients: bridges and front ends."""

import asyncio
import re
from collections.abc import Callable

from keyspan import __version__
from keyspan.hub.control import FrontEnd
from keyspan.hub.conversation import Conversation, Service
from keyspan.hub.forwarder import Forwarder
from keyspan.hub.hub import Hub
from keyspan.hub.integrations import Integrations
from keyspan.ipc.listener import FrameProtocol, Handler

_PARTING_SECONDS = 3


class Reception:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def greet(self, peer: FrameProtocol, hello: dict[str, str]) -> Handler | None:
        hub = self._hub
        if _numbers(hello.get("version", "")) > _numbers(__version__):
            hub.stopping.set()  # The client will start a hub of its own version.
        if hub.stopping.is_set():
            return None
        hub.network.adopt(hello)
        if hello.get("role") == "control":
            return FrontEnd(peer, hub)
        return Conversation(peer, hub, self._service(hello), hello.get("space"), hello.get("resume"))

    async def close(self) -> None:
        """Bridges answer for their requests in flight. Front ends stay, so as to see the process end."""
        parting = [conversation.hang_up() for conversation in list(self._hub.conversations)]
        if parting:
            await asyncio.wait(parting, timeout=_PARTING_SECONDS)

    def _service(self, hello: dict[str, str]) -> Callable[[Conversation], Service]:
        hub = self._hub
        if hello.get("role") == "all":
            return lambda conversation: Integrations(hub, conversation)
        connection = hub.for_bridge(hello.get("target", ""), may_add="resume" not in hello)
        if hello.get("space"):
            connection.spaces.source()
        return lambda conversation: Forwarder(hub, conversation, connection)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
