"""Plays a legacy server for the assistant, on top of a server that is modern only."""

import asyncio
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import Problem
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, LOG_LEVEL_KEY, MODERN_VERSION, UNSUPPORTED_VERSION, list_changed
from keyspan.mcp.tools import Tool
from keyspan.text import one_line
from keyspan.upstream import replies, subscriptions, translation
from keyspan.upstream import stateless as modern
from keyspan.upstream.replies import Rejected
from keyspan.upstream.session import Session, SessionLost, accepted
from keyspan.upstream.sink import MessageSink, PendingRequests

_MAX_ROUNDS = 16
_ACKNOWLEDGEMENT_SECONDS = 5
_LEGACY_ONLY = ("notifications/roots/list_changed", "notifications/progress")


class Translator(Session):
    async def open(self, hello: Message) -> None:
        self._meta = translation.request_meta(hello)
        self._awaited = PendingRequests()
        self._resources: set[str] = set()
        self._subscribing = asyncio.Lock()
        discovered = await self._discover()
        self._capabilities = codec.members(discovered.get("capabilities"))
        self.welcome = translation.welcome(hello, discovered)
        self._subscribe()

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        match request.method:
            case "ping":
                pass
            case "logging/setLevel":
                self._meta[LOG_LEVEL_KEY] = codec.text(request.params.get("level"))
            case "resources/subscribe" | "resources/unsubscribe":
                change = self._resources.add if request.method == "resources/subscribe" else self._resources.discard
                change(codec.text(request.params.get("uri")))
                await background.join(background.start(self._resubscribe()))
            case "tools/call":
                return translation.legacy_tool_result(await self._complete(request, tool), tool)
            case _:
                return await self._complete(request, tool)
        return messages.result(request, {})

    async def send(self, message: Message) -> None:
        if not self._awaited.settle(message) and message.method not in (None, *_LEGACY_ONLY):
            await modern.notify(self._endpoint, self._stamp(message))

    async def close(self) -> None:
        self._capabilities = {}  # A change of subscription that is under way must not start another.
        self._resources.clear()
        await super().close()

    async def _discover(self) -> dict[str, Raw]:
        discovered = accepted(await self._exchange(messages.request("server/discover"))).result()
        if MODERN_VERSION not in map(codec.text, codec.items(discovered.get("supportedVersions"))):
            raise Rejected(400)
        return discovered

    async def _has_left_the_era(self) -> bool:
        """As after a rollback."""
        try:
            await self._discover()
        except Problem as problem:
            return replies.is_refusal(problem)
        return False

    async def _complete(self, request: Message, tool: Tool | None) -> Message:
        """Ask the assistant for whatever the server needs, for as many rounds as it takes."""
        attempt = request.with_params(task=None) if "task" in request.params else request
        for _ in range(_MAX_ROUNDS):
            try:
                answer = await self._exchange(attempt, tool)
            except Rejected as rejected:
                if rejected.status == 400 and attempt.id == request.id and await self._has_left_the_era():
                    raise SessionLost from None
                raise
            if not answer.needs_input:
                return answer.answering(request)
            result = answer.result()
            given = {name: await self._ask(asked) for name, asked in codec.members(result.get("inputRequests")).items()}
            attempt = attempt.with_params(inputResponses=given or None, requestState=result.get("requestState"))
            attempt = attempt.replace(id=messages.own_id())
        raise Problem(f"The server still wanted more input after {_MAX_ROUNDS} rounds.", "Tell the server's owner.")

    async def _ask(self, asked: Raw) -> Raw:
        question = translation.input_request(asked)
        with self._awaited.expect(question) as expected:
            try:
                await self._outlet.deliver(question)
                answer = await expected
            except asyncio.CancelledError:
                background.start(self._outlet.deliver(messages.cancellation(question)))
                raise
        if answer.error is not None:
            reason = one_line(codec.text(answer.error.get("message")))
            raise Problem(f"The server needs {one_line(question.method or '')}, which the assistant refused: {reason}")
        return codec.members(answer.line)["result"]

    async def _exchange(self, request: Message, tool: Tool | None = None) -> Message:
        stamped = self._stamp(request)
        try:
            return await modern.exchange(self._endpoint, self._outlet, stamped, tool)
        except Rejected as rejected:
            if rejected.code != UNSUPPORTED_VERSION or MODERN_VERSION not in _supported(rejected):
                raise
        return await modern.exchange(self._endpoint, self._outlet, stamped, tool)  # As during a rolling upgrade.

    def _stamp(self, message: Message) -> Message:
        return message.with_params(_meta=message.meta | self._meta)

    async def _resubscribe(self) -> None:
        """The old subscription lasts until the server has the new one, so that nothing is missed in between."""
        async with self._subscribing:
            previous = self._listener
            with suppress(TimeoutError):
                await asyncio.wait_for(self._subscribe().wait(), _ACKNOWLEDGEMENT_SECONDS)
            if previous:
                previous.cancel()

    def _subscribe(self) -> asyncio.Event:
        """The event is set once the server has the subscription, or never will."""
        settled = asyncio.Event()
        wanted = translation.wanted_notifications(self._capabilities, self._resources)
        if wanted and self._outlet.listening:
            self._listener = background.start(self._listen(wanted, settled))
            self._listener.add_done_callback(lambda _: settled.set())
        else:
            settled.set()
        return settled

    async def _listen(self, wanted: dict[str, object], settled: asyncio.Event) -> None:
        def acknowledged(_: Message) -> None:
            if settled.is_set():  # Anything may have changed while the stream was down.
                for feature in (feature for feature in FEATURES if f"{feature}ListChanged" in wanted):
                    background.start(self._outlet.deliver(messages.notification(list_changed(feature))))
            settled.set()

        async def listen(request: Message, outlet: MessageSink) -> Message:
            answer = await modern.exchange(self._endpoint, outlet, request)
            if answer.error is None:  # The server is shutting down, and a legacy assistant would never ask again.
                raise replies.cut_short()
            return answer

        request = self._stamp(messages.request("subscriptions/listen", {"notifications": wanted}))
        await subscriptions.hold(listen, request, self._outlet, acknowledged)


def _supported(rejected: Rejected) -> list[str]:
    data = codec.members(rejected.answer.error.get("data")) if rejected.answer and rejected.answer.error else {}
    return [codec.text(version) for version in codec.items(data.get("supported"))]
