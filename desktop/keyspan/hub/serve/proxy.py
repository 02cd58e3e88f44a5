"""Serves an assistant one connection, as if Keyspan were the server itself."""

import asyncio
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem
from keyspan.hub.hub import Hub
from keyspan.hub.serve.call import call_tool
from keyspan.hub.serve.client import Call, ConnectionClient
from keyspan.hub.serve.session import AssistantSession
from keyspan.mcp import codec, initialize, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, LISTS, SETTINGS, UNCACHED, changed_feature, list_changed
from keyspan.mcp.tools import ListResult
from keyspan.upstream.client import Upstream
from keyspan.upstream.list_fetcher import LEGACY_ONLY
from keyspan.upstream.subscriptions import Subscriptions

_HANDSHAKES = "initialize", "server/discover", "ping"
_HARMLESS = "ping", "logging/setLevel", "subscriptions/listen", "tasks/cancel"
"""These pass while a connection is off or paused, since they read and start nothing."""


class Proxy:
    """The `Service` behind `keyspan-bridge NAME`."""

    def __init__(self, hub: Hub, session: AssistantSession, name: str) -> None:
        self.name = name
        self._hub = hub
        self._session = session
        self._sink = session.sink_for(self._from_server)
        self._client: ConnectionClient | None = None  # Until config.toml has a valid entry for it.
        self._subscriptions = Subscriptions(session.write, self._sink, lambda: self._current().recheck_lists())
        self._features: tuple[str, ...] = ()  # Those that a legacy handshake has offered.
        self._features_are_a_guess = False
        with suppress(Problem):
            self._current()

    async def answer(self, request: Message) -> Message:
        method = request.method
        try:
            client = self._current()
        except Problem:
            if method not in _HANDSHAKES:
                raise
            return self._answer_alone(request)
        if method == "tools/call":
            return await call_tool(client, Call(request))
        if client.is_off and (method in LISTS or method in _HANDSHAKES):
            if method == "initialize":
                client.upstream.initialize_request = request
            return self._answer_alone(request)
        if method == "initialize":
            return await self._initialize(client, request)
        if method == "server/discover":
            return await self._discover(client, request)
        if method in LISTS:
            return await self._list(client, request, method)
        if method not in _HARMLESS:
            client.check_allowed()
        if request.modern_version:
            if method == "subscriptions/listen":
                return await self._subscriptions.serve(request, lambda *both: self._current().upstream.subscribe(*both))
        elif method == "ping":
            return await self._ping(client, request)
        elif method in SETTINGS:
            return await self._set(client, request)
        return await client.request(request)

    async def notify(self, message: Message) -> None:
        if self._client and message.method != initialize.INITIALIZED.method:  # Each session sends its own.
            await self._client.upstream.notify(message)

    def resume(self, earlier: list[Message]) -> None:
        self._features, self._features_are_a_guess = FEATURES, True
        if self._client:
            self._client.resume(earlier[0], earlier[1:])

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _current(self) -> ConnectionClient:
        """Return the client after a look at config.toml, so that a new rule holds from the next request."""
        connection, old = self._hub.registry.get(self.name), self._client
        if old and connection is old.connection:
            return old
        self._client = ConnectionClient(self._hub, connection, self._session.assistant, self._sink, self._announce)
        if old:
            self._client.take_over(old.upstream)
            background.start(old.close())
        else:
            for feature in self._features:
                self._announce(feature)
        return self._client

    def _answer_alone(self, request: Message) -> Message:
        """Answer a handshake, a ping or a list without the server, so that the assistant does not drop Keyspan."""
        if request.method in LISTS:
            return messages.result(request, {**(UNCACHED if request.modern_version else {}), LISTS[request.method]: []})
        if request.method == "initialize":
            self._features, self._features_are_a_guess = FEATURES, True
            self._session.keep([request])
            return messages.result(request, initialize.default_result(request, self.name))
        return messages.result(request, {}) if request.method == "ping" else messages.unknown_method(request)

    def _announce(self, feature: str) -> None:
        if feature in self._features:
            self._session.write(messages.notification(list_changed(feature)))
        self._subscriptions.announce(feature)

    def _from_server(self, message: Message) -> None:
        if self._client and (feature := changed_feature(message.method)):
            self._client.connection.account.lists.outdate(feature)
        self._session.write(message)

    def _keep(self, upstream: Upstream) -> None:
        self._session.keep([upstream.initialize_request, *upstream.settings.values()])

    async def _ping(self, client: ConnectionClient, ping: Message) -> Message:
        """Answer even while the server is away, since assistants drop a server that fails a ping."""
        if client.upstream.is_open:
            with suppress(Problem, TimeoutError):
                return await asyncio.wait_for(client.upstream.request(ping), self._hub.limits.list_wait)
        return messages.result(ping, {})

    async def _set(self, client: ConnectionClient, setting: Message) -> Message:
        if setting.method == "logging/setLevel" and not client.upstream.is_open:
            client.upstream.remember(setting)  # It is part of many assistants' start, which must not wait.
            answer = messages.result(setting, {})
        else:
            answer = await client.request(setting)
        self._keep(client.upstream)
        return answer

    async def _initialize(self, client: ConnectionClient, request: Message) -> Message:
        client.upstream.end_session()
        client.upstream.initialize_request = request
        self._keep(client.upstream)
        known = await client.handshake(request)
        result = initialize.adapted(request, known.members) if known else initialize.default_result(request, self.name)
        self._features, self._features_are_a_guess = initialize.features(result), known is None
        return messages.result(request, result)

    async def _discover(self, client: ConnectionClient, request: Message) -> Message:
        """Answer for a modern server. Otherwise a plain error makes the assistant fall back to `initialize`."""
        known = await client.handshake(request) if request.modern_version else None
        if known is None or known.raw == LEGACY_ONLY:
            return messages.unknown_method(request)
        return messages.result(request, {**UNCACHED, **initialize.with_list_changed(known.members)})

    async def _list(self, client: ConnectionClient, request: Message, method: str) -> Message:
        modern, connection = bool(request.modern_version), client.connection
        if any(name != "_meta" and bytes(value) != b"null" for name, value in request.params.items()):
            answer = await client.request(request)  # A later page, or a kind of list that nobody has saved.
            if answer.error is not None or method != "tools/list":
                return answer
            listed = ListResult(method, codec.encode(answer.result()))
        else:
            listed = await client.listed(method, request, may_lack=self._features_are_a_guess)
        if method == "tools/list":
            return messages.result(
                request, Raw(connection.account.present(listed, connection.config, client.caller(), modern=modern))
            )
        return messages.result(request, {**UNCACHED, **listed.members} if modern else Raw(listed.raw))
