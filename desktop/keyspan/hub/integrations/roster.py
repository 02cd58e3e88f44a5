"""One assistant's attachments to the connections, made as they are needed."""

import asyncio

from keyspan import background
from keyspan.errors import Refused
from keyspan.hub.attachment import Attachment
from keyspan.hub.conversation import Conversation
from keyspan.hub.hub import Hub
from keyspan.hub.integrations import offer
from keyspan.hub.integrations.courier import Courier
from keyspan.mcp.messages import Message
from keyspan.text import one_line, suggestion


class Roster:
    def __init__(self, hub: Hub, conversation: Conversation) -> None:
        self._hub = hub
        self._conversation = conversation
        self._attachments: dict[str, Attachment] = {}

    def attachment(self, name: str) -> Attachment:
        self._follow_config()
        if name not in self._hub.connections:
            raise Refused(
                f"There is no integration named '{one_line(name)}'.{suggestion(name, self._hub.connections)}",
                f"{offer.FIND} names the integrations.",
            )
        return self._attached(name)

    def everyone(self) -> list[Attachment]:
        self._follow_config()
        return [self._attached(name) for name in self._hub.connections]

    async def tell_all(self, message: Message) -> None:
        await asyncio.gather(*(attachment.link.send(message) for attachment in self._attachments.values()))

    async def close(self) -> None:
        await asyncio.gather(*(attachment.close() for attachment in self._attachments.values()))

    def _follow_config(self) -> None:
        self._hub.follow_config()
        for name in [name for name, attachment in self._attachments.items() if attachment.connection.is_gone]:
            background.start(self._attachments.pop(name).close())

    def _attached(self, name: str) -> Attachment:
        if name not in self._attachments:
            self._attachments[name] = Courier(self._conversation, self._hub.connections[name]).attachment
        return self._attachments[name]
