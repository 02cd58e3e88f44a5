"""Accepts the hub's clients, and connects each bridge to an assistant session."""

import asyncio
import re
from functools import partial

from keyspan import __version__
from keyspan.errors import Sandboxed
from keyspan.guard.spaces import source_of
from keyspan.hub.control.dispatch import ControlHandler
from keyspan.hub.hub import Hub
from keyspan.hub.serve.aggregate import Aggregate
from keyspan.hub.serve.proxy import Proxy
from keyspan.hub.serve.session import Assistant, AssistantSession
from keyspan.ipc import proof
from keyspan.ipc.frames import MESSAGE, OVERSIZE, RESUME
from keyspan.ipc.listener import FrameProtocol, Handler
from keyspan.model import Options
from keyspan.net import descriptors

_CLOSING_SECONDS = 3


class Server:
    """Gives each client that connects its handler."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._bridges: set[BridgeHandler] = set()

    def accept(self, protocol: FrameProtocol, hello: dict[str, str]) -> Handler | None:
        """Return the handler for a client's hello. None disconnects it, as when this hub makes way for a newer one."""
        hub = self._hub
        is_verified = proof.take(hello.get("proof", ""))
        if is_verified and _numbers(hello.get("version", "")) > _numbers(__version__):
            hub.stopping.set()  # The client will start a hub of its own version.
        if hub.stopping.is_set():
            return None
        descriptors.make_room()
        if is_verified:
            hub.network.use_environment(hello, protocol)
        assistant = Assistant(
            pinned_space=hello.get("space"), folder=hello.get("cwd") if is_verified else None, is_verified=is_verified
        )
        if hello.get("role") == "control":
            return ControlHandler(
                protocol, hub, assistant.folder if "command" in hello else None, is_verified=is_verified
            )
        if claimed := hello.get("as"):
            assistant.identify(claimed)
        name = None if hello.get("role") == "all" else self._connection_name(hello, is_verified=is_verified)
        return BridgeHandler(protocol, hub, name, assistant, hello.get("resume"), self._bridges)

    async def close(self) -> None:
        """Disconnect the bridges, which then answer their requests in flight. Front ends stay, to see the hub exit."""
        if closing := [bridge.disconnect() for bridge in list(self._bridges)]:
            await asyncio.wait(closing, timeout=_CLOSING_SECONDS)

    def _connection_name(self, hello: dict[str, str], *, is_verified: bool) -> str:
        """Find a bridge's connection. A URL is added on first use, but not again once the user has removed it."""
        registry, target = self._hub.registry, hello.get("target", "")
        registry.reload()
        if "://" in target:
            config = registry.resolve(target, Options())
            if not is_verified and config.name not in registry.connections:
                raise Sandboxed
            target = config.name if "resume" in hello else registry.ensure(config).name
        if not registry.mistake_for(target):  # Otherwise the bridge stays, and each call says what is wrong.
            connection = registry.get(target)
            if hello.get("space") and not connection.mistake:
                source_of(connection.config)
        return target


class BridgeHandler:
    """Turns a bridge's frames into lines for its session, and is the sink that the session writes to."""

    def __init__(
        self,
        protocol: FrameProtocol,
        hub: Hub,
        name: str | None,
        assistant: Assistant,
        kept: str | None,
        bridges: set["BridgeHandler"],
    ) -> None:
        self.drained = protocol.drained
        self.gather = protocol.gather
        self._protocol = protocol
        self._hub = hub
        self._bridges = bridges
        self._session = session = AssistantSession(self, assistant, hub.changed)
        session.start(Proxy(hub, session, name) if name else Aggregate(hub, session), kept)
        bridges.add(self)
        hub.bridges = len(bridges)

    def receive(self, kind: int, frame_id: int, payload: bytes) -> None:
        """Take a frame from the bridge."""
        self._session.receive(payload, partial(self._reply, frame_id), is_cut=kind == OVERSIZE)

    def write(self, line: bytes) -> None:
        """Send the assistant a message that answers none of its own."""
        self._protocol.send_line(0, line)

    def keep(self, state: bytes) -> None:
        """Have the bridge keep what the next hub needs to resume the session."""
        self._protocol.send(RESUME, 0, state)

    def disconnect(self) -> asyncio.Task[None]:
        """Close the bridge's socket, and end its session."""
        self._protocol.close()
        return self.closed()

    def closed(self) -> asyncio.Task[None]:
        """End the session, since the socket has closed."""
        self._bridges.discard(self)
        self._hub.bridges = len(self._bridges)
        return self._session.close()

    def _reply(self, frame_id: int, line: bytes | None) -> None:
        if line is None:
            self._protocol.send(MESSAGE, frame_id, b"")
        else:
            self._protocol.send_line(frame_id, line)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
