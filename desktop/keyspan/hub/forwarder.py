"""Serves an assistant one connection, as if it were the server itself."""

import asyncio
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem
from keyspan.guard.calls import Call
from keyspan.hub.attachment import Attachment
from keyspan.hub.connection import Connection
from keyspan.hub.conversation import Conversation
from keyspan.hub.hub import Hub
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, LISTS, SETTINGS, UNCACHED, changed_feature, list_changed
from keyspan.upstream import listing, welcomes
from keyspan.upstream.list_cache import ListResult
from keyspan.upstream.list_fetcher import PATIENCE_SECONDS
from keyspan.upstream.session import INITIALIZED
from keyspan.upstream.sink import MessageSink
from keyspan.upstream.subscriptions import Subscriptions


class Forwarder:
    def __init__(self, hub: Hub, conversation: Conversation, connection: Connection) -> None:
        self.name = connection.profile.name
        self._hub = hub
        self._conversation = conversation
        self._outlet = conversation.outlet(self._from_server)
        self._attachment = self._attach(connection)
        self._subscriptions = Subscriptions(
            conversation.write, self._outlet, lambda: self._attachment.suspect_changes()
        )
        self._promised_everything = False
        self._features: tuple[str, ...] = ()
        """Those that a legacy handshake has offered."""

    async def answer(self, request: Message) -> Message:
        attachment, method = self._current(), request.method
        if method == "tools/call":
            return await attachment.call(Call(attachment.caller, request))
        if method == "initialize":
            return await self._welcome(attachment, request)
        if method == "server/discover":
            return await self._discover(attachment, request)
        if method in LISTS:
            return await self._list(attachment, request, method)
        if request.modern_version:
            if method == "subscriptions/listen":
                return await self._subscriptions.serve(request, self._listen)
        elif method == "ping":
            return await self._ping(attachment, request)
        elif method in SETTINGS:
            return await self._set(attachment, request)
        return await attachment.request(request)

    async def hear(self, message: Message) -> None:
        if message.method != INITIALIZED.method:  # The link sends its own with each handshake.
            await self._attachment.link.send(message)

    def resume(self, earlier: list[Message]) -> None:
        self._promised_everything, self._features = True, FEATURES
        self._attachment.resume(earlier[0], earlier[1:])

    async def close(self) -> None:
        await self._attachment.close()

    def _current(self) -> Attachment:
        """Look at config.toml, so that a new rule holds from the next request."""
        connection = self._hub.connection(self.name)
        if connection is not self._attachment.connection:
            old, self._attachment = self._attachment, self._attach(connection)
            self._attachment.succeed(old.link)
            background.start(old.close())
        return self._attachment

    def _attach(self, connection: Connection) -> Attachment:
        return Attachment(connection, self._conversation.caller, self._outlet, self._announce)

    def _announce(self, feature: str) -> None:
        if feature in self._features:
            self._conversation.write(messages.notification(list_changed(feature)))
        self._subscriptions.announce(feature)

    async def _listen(self, request: Message, outlet: MessageSink) -> Message:
        return await self._current().link.listen(request, outlet)

    def _from_server(self, message: Message) -> None:
        if feature := changed_feature(message.method):
            self._attachment.connection.shelf.outdate(feature)
        self._conversation.write(message)

    def _keep(self) -> None:
        link = self._attachment.link
        self._conversation.keep([link.hello, *link.settings.values()])

    async def _ping(self, attachment: Attachment, ping: Message) -> Message:
        """Assistants drop a server that fails one, and Keyspan is still of use while the server is away."""
        if attachment.link.is_open:
            with suppress(Problem, TimeoutError):
                return await asyncio.wait_for(attachment.link.request(ping), PATIENCE_SECONDS)
        return messages.result(ping, {})

    async def _set(self, attachment: Attachment, setting: Message) -> Message:
        if setting.method == "logging/setLevel" and not attachment.link.is_open:
            attachment.link.remember(setting)  # It is part of many assistants' start, which must not wait.
            answer = messages.result(setting, {})
        else:
            answer = await attachment.request(setting)
        self._keep()
        return answer

    async def _welcome(self, attachment: Attachment, hello: Message) -> Message:
        attachment.link.retire()
        attachment.link.hello = hello
        self._keep()
        content = await attachment.greeting(hello)
        self._promised_everything = content is None
        result = welcomes.adapted(hello, content.members) if content else welcomes.invented(hello, self.name)
        self._features = welcomes.features(result)
        return messages.result(hello, result)

    async def _discover(self, attachment: Attachment, request: Message) -> Message:
        """A plain error makes the assistant fall back to `initialize`, which works with every server."""
        content = await attachment.greeting(request) if request.modern_version else None
        if content is None or content.result == listing.LEGACY_ONLY:
            return messages.unknown_method(request)
        return messages.result(request, welcomes.announcing(content.members))

    async def _list(self, attachment: Attachment, request: Message, method: str) -> Message:
        modern = bool(request.modern_version)
        if any(name != "_meta" and bytes(value) != b"null" for name, value in request.params.items()):
            answer = await attachment.request(request)  # A later page, or a kind of list that nobody has saved.
            if answer.error is not None or method != "tools/list":
                return answer
            content = ListResult(method, codec.encode(answer.result()))
        else:
            content = await attachment.listed(method, request, promised=self._promised_everything)
        if method == "tools/list":
            return messages.result(request, Raw(attachment.connection.policy.present(content, modern=modern)))
        return messages.result(request, {**UNCACHED, **content.members} if modern else Raw(content.result))
