"""Carries what one server sends unasked to an assistant that shares its channel among many."""

import asyncio

from keyspan import background
from keyspan.hub.attachment import Attachment
from keyspan.hub.connection import Connection
from keyspan.hub.conversation import Conversation
from keyspan.mcp import messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import changed_feature
from keyspan.upstream.client import OWN_HELLO

_ABOUT_A_CALL = ("notifications/progress", "notifications/elicitation/complete")


class Courier:
    def __init__(self, conversation: Conversation, connection: Connection) -> None:
        self._conversation = conversation
        self._questions: dict[bytes, asyncio.Task[None]] = {}
        self.attachment = Attachment(connection, conversation.caller, conversation.outlet(self._carry))
        self.attachment.link.hello = conversation.caller.hello

    def _carry(self, message: Message) -> None:
        if message.id:
            key = messages.key(message.id)
            self._questions[key] = background.start(self._answer(message))
            self._questions[key].add_done_callback(lambda _: self._questions.pop(key, None))
        elif question := self._questions.get(message.cancels):
            question.cancel()
        elif message.method in _ABOUT_A_CALL:
            self._conversation.write(message)
        elif feature := changed_feature(message.method):
            self.attachment.connection.shelf.outdate(feature)

    async def _answer(self, request: Message) -> None:
        if request.method == "ping":
            answer = messages.result(request, {})
        elif self._conversation.caller.hello is OWN_HELLO:  # A modern assistant takes no requests.
            answer = messages.unknown_method(request)
        else:  # Under an id of Keyspan's own, since two servers may use the same.
            answer = await self._conversation.ask(request.replace(id=messages.own_id()))
        await self.attachment.link.send(answer.answering(request))
