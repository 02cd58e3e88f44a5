"""The modern era's `subscriptions/listen`, kept open through outages and sign-outs."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from msgspec import Raw

from keyspan import background
from keyspan.errors import NeedsUser, Problem
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, METHOD_NOT_FOUND, SUBSCRIPTION_KEY, list_changed
from keyspan.upstream.replies import Rejected, is_outage
from keyspan.upstream.sink import MessageSink

_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_ACKNOWLEDGE_SECONDS = 1

Listen = Callable[[Message, MessageSink], Awaitable[Message]]


async def keep_open(
    listen: Listen, request: Message, sink: MessageSink, acknowledged: Callable[[Message], None]
) -> Message:
    """Reconnect a subscription until the server ends it. Each acknowledgement goes to `acknowledged` alone."""
    pauses = background.back_off(1, 60)

    def accept(message: Message) -> bool:
        nonlocal pauses
        if message.method == _ACKNOWLEDGED:
            pauses = background.back_off(1, 60)
            acknowledged(message)
        return message.method != _ACKNOWLEDGED

    while True:
        try:
            return await listen(request, sink.filtered(accept))
        except Problem as problem:
            if isinstance(problem, Rejected) and problem.answer and not problem.is_temporary:
                return problem.answer.answering(request)
            if not (is_outage(problem) or isinstance(problem, NeedsUser)):
                raise
        await asyncio.sleep(next(pauses))


@dataclass(eq=False)
class _Subscription:
    request: Message
    served: dict[str, Raw] = field(default_factory=dict)
    """What the server has agreed to send."""
    is_acknowledged: bool = False

    @property
    def wanted(self) -> dict[str, Raw]:
        return codec.members(self.request.params.get("notifications"))

    @property
    def features(self) -> list[str]:
        return [feature for feature in FEATURES if codec.decode(self.wanted.get(f"{feature}ListChanged")) is True]

    @property
    def tag(self) -> dict[str, object]:
        return {"_meta": {SUBSCRIPTION_KEY: Raw(self.request.id)}}


class Subscriptions:
    """One modern assistant's subscriptions. They carry Keyspan's own list changes, whatever the server offers."""

    def __init__(self, write: Callable[[Message], None], sink: MessageSink, on_gap: Callable[[], None]) -> None:
        """`on_gap` is called after a reconnection, since notifications may have been missed."""
        self._write = write
        self._sink = sink
        self._on_gap = on_gap
        self._open: list[_Subscription] = []
        self._unannounced: set[str] = set()
        """Features that changed before the assistant subscribed, as many list first."""

    async def serve(self, request: Message, listen: Listen) -> Message:
        """Serve a `subscriptions/listen` request until it ends."""
        subscription = _Subscription(request)
        self._open.append(subscription)
        fallback = asyncio.get_running_loop().call_later(
            _ACKNOWLEDGE_SECONDS, lambda: self._acknowledge(subscription, subscription.wanted)
        )
        try:
            answer = await keep_open(
                listen, request, self._sink, lambda message: self._server_acknowledged(subscription, message)
            )
            if subscription.served or answer.error_code not in (None, METHOD_NOT_FOUND) or not subscription.features:
                return answer
            self._acknowledge(subscription, {})
            return await asyncio.Future[Message]()  # The server has nothing to say, but Keyspan may have.
        finally:
            fallback.cancel()
            self._open.remove(subscription)

    def announce(self, feature: str) -> None:
        """Tell the assistant that a feature's lists have changed."""
        self._unannounced.add(feature)
        for subscription in self._open:
            if subscription.is_acknowledged and feature in subscription.features:
                self._unannounced.discard(feature)
                self._write(messages.notification(list_changed(feature), subscription.tag))

    def _server_acknowledged(self, subscription: _Subscription, acknowledgement: Message) -> None:
        subscription.served = codec.members(acknowledgement.params.get("notifications"))
        if subscription.is_acknowledged:
            self._on_gap()
        self._acknowledge(subscription, subscription.served, **acknowledgement.params)

    def _acknowledge(self, subscription: _Subscription, agreed: dict[str, Raw], /, **params: Raw) -> None:
        if subscription.is_acknowledged:
            return
        subscription.is_acknowledged = True
        own = {f"{feature}ListChanged": True for feature in subscription.features}
        self._write(messages.notification(_ACKNOWLEDGED, subscription.tag | params | {"notifications": agreed | own}))
        for feature in self._unannounced.intersection(subscription.features):
            self.announce(feature)
