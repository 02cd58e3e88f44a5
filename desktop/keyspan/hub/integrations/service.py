"""Answers an assistant as a server with two tools."""

from keyspan.errors import Refused
from keyspan.hub.conversation import Conversation
from keyspan.hub.failures import tool_result
from keyspan.hub.hub import Hub
from keyspan.hub.integrations import calling, finding, offer
from keyspan.hub.integrations.roster import Roster
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import IDENTITY, MODERN_VERSION, SERVER_KEY, UNCACHED
from keyspan.text import one_line
from keyspan.upstream import welcomes


class Integrations:
    name = "all connections"

    def __init__(self, hub: Hub, conversation: Conversation) -> None:
        self._hub = hub
        self._conversation = conversation
        self._roster = Roster(hub, conversation)

    async def answer(self, request: Message) -> Message:
        match request.method:
            case "tools/call":
                return await self._run(request)
            case "initialize":
                self._conversation.keep([request])
                return self._greeting(request, welcomes.invented(request, IDENTITY["name"], ("tools",)))
            case "server/discover":
                abilities = {"supportedVersions": [MODERN_VERSION], "capabilities": {"tools": {}}}
                return self._greeting(request, {**UNCACHED, **abilities, "_meta": {SERVER_KEY: IDENTITY}})
            case "tools/list":
                return messages.result(request, {**(UNCACHED if request.modern_version else {}), "tools": offer.TOOLS})
            case "ping":
                return messages.result(request, {})
        return messages.unknown_method(request)

    async def hear(self, message: Message) -> None:
        """Answers to servers' requests do not come here, but through `Conversation.ask`."""
        if message.method == "notifications/roots/list_changed":
            await self._roster.tell_all(message)

    def resume(self, earlier: list[Message]) -> None:
        """The handshake is all there was, and the caller holds it."""

    async def close(self) -> None:
        await self._roster.close()

    def _greeting(self, request: Message, result: dict[str, object]) -> Message:
        return messages.result(request, result | {"instructions": offer.instructions(self._hub.connections)})

    async def _run(self, request: Message) -> Message:
        name, arguments = codec.text(request.params.get("name")), codec.members(request.params.get("arguments"))
        integration = codec.text(arguments.get("integration"))
        if name == offer.FIND:
            found = await finding.find(self._roster, codec.text(arguments.get("query")).strip(), integration)
            return tool_result(request, codec.encode(found).decode())
        if name == offer.CALL:
            return await calling.call(self._roster.attachment(integration), request, arguments)
        raise Refused(f"There is no tool named '{one_line(name)}'.", f"Use {offer.CALL}.")
