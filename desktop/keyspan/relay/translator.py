"""Plays a legacy server for the assistant, on top of a server that is modern only."""

import asyncio
from contextlib import suppress

from msgspec import Raw

from keyspan import background
from keyspan.errors import Outage, Problem
from keyspan.relay import codec, messages, modern, translation
from keyspan.relay.messages import Message
from keyspan.relay.outlet import Awaited, Outlet
from keyspan.relay.protocol import LOG_LEVEL_KEY, MODERN_VERSION, UNSUPPORTED_VERSION
from keyspan.relay.replies import Rejected
from keyspan.relay.session import Session, accepted
from keyspan.relay.tools import Tool
from keyspan.text import one_line

_MAX_ROUNDS = 16
_ACKNOWLEDGEMENT_SECONDS = 5
_LEGACY_ONLY = ("notifications/roots/list_changed", "notifications/progress")


class Translator(Session):
    async def open(self, hello: Message) -> Message:
        self._meta = translation.request_meta(hello)
        self._awaited = Awaited()
        self._resources: set[str] = set()
        discovered = accepted(await self._exchange(messages.request("server/discover"))).result()
        if MODERN_VERSION not in map(codec.text, codec.items(discovered.get("supportedVersions"))):
            raise Rejected(400)
        self._capabilities = codec.members(discovered.get("capabilities"))
        self._subscribe()
        return translation.welcome(hello, discovered)

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        match request.method:
            case "ping":
                pass
            case "logging/setLevel":
                self._meta[LOG_LEVEL_KEY] = codec.text(request.params.get("level"))
            case "resources/subscribe" | "resources/unsubscribe":
                change = self._resources.add if request.method == "resources/subscribe" else self._resources.discard
                change(codec.text(request.params.get("uri")))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._subscribe().wait(), _ACKNOWLEDGEMENT_SECONDS)
            case "tools/call":
                return translation.legacy_tool_result(await self._complete(request, tool), tool)
            case _:
                return await self._complete(request, tool)
        return messages.result(request, {})

    async def send(self, message: Message) -> None:
        if not self._awaited.settle(message) and message.method not in (None, *_LEGACY_ONLY):
            await modern.notify(self._endpoint, self._stamp(message))

    async def _complete(self, request: Message, tool: Tool | None) -> Message:
        """Ask the assistant for whatever the server needs, for as many rounds as it takes."""
        attempt = request.with_params(task=None) if "task" in request.params else request
        for _ in range(_MAX_ROUNDS):
            answer = await self._exchange(attempt, tool)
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
                withdrawal = messages.notification("notifications/cancelled", {"requestId": Raw(question.id)})
                background.start(self._outlet.deliver(withdrawal))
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

    def _subscribe(self) -> asyncio.Event:
        """Replace the one subscription. The event is set once the server has it, or never will."""
        acknowledged = asyncio.Event()
        if self._listener:
            self._listener.cancel()
        wanted = translation.wanted_notifications(self._capabilities, self._resources)
        if wanted and self._outlet.listening:
            self._listener = background.start(self._listen(wanted, _Subscription(self._outlet, acknowledged)))
            self._listener.add_done_callback(lambda _: acknowledged.set())
        else:
            acknowledged.set()
        return acknowledged

    async def _listen(self, wanted: dict[str, object], subscription: "_Subscription") -> None:
        while True:
            request = self._stamp(messages.request("subscriptions/listen", {"notifications": wanted}))
            try:
                accepted(await modern.exchange(self._endpoint, subscription, request))
            except Rejected as rejected:
                if not rejected.is_outage:
                    return
            except Outage:
                pass
            await asyncio.sleep(next(subscription.pauses))


class _Subscription(Outlet):
    """Keeps the acknowledgement from an assistant that would not know it."""

    def __init__(self, outlet: Outlet, acknowledged: asyncio.Event) -> None:
        super().__init__()
        self.pauses = background.back_off(1, 60)
        self._outlet = outlet
        self._acknowledged = acknowledged

    async def deliver(self, message: Message) -> None:
        if message.method == "notifications/subscriptions/acknowledged":
            self._acknowledged.set()
            self.pauses = background.back_off(1, 60)
        else:
            await self._outlet.deliver(message)


def _supported(rejected: Rejected) -> list[str]:
    data = codec.members(rejected.answer.error.get("data")) if rejected.answer and rejected.answer.error else {}
    return [codec.text(version) for version in codec.items(data.get("supported"))]
