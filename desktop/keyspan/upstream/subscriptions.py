"""The modern era's `subscriptions/listen`, held open through outages and sign-outs."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from msgspec import Raw

from keyspan import background
from keyspan.errors import NeedsUser, Unavailable
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, METHOD_NOT_FOUND, SUBSCRIPTION_KEY, list_changed
from keyspan.upstream.replies import Rejected
from keyspan.upstream.sink import MessageSink

_ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
_ACKNOWLEDGE_SECONDS = 1

Listen = Callable[[Message, MessageSink], Awaitable[Message]]


async def hold(
    listen: Listen, request: Message, outlet: MessageSink, acknowledged: Callable[[Message], None]
) -> Message:
    """Return the server's last word. Its acknowledgement of each new stream goes to `acknowledged` alone."""
    pauses = background.back_off(1, 60)

    def sift(message: Message) -> bool:
        nonlocal pauses
        if message.method == _ACKNOWLEDGED:
            pauses = background.back_off(1, 60)
            acknowledged(message)
        return message.method != _ACKNOWLEDGED

    while True:
        try:
            return await listen(request, outlet.through(sift))
        except Rejected as rejected:
            if rejected.is_outage:
                pass
            elif rejected.answer:
                return rejected.answer
            else:
                raise
        except (Unavailable, NeedsUser):
            pass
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
    """One modern assistant's. They carry Keyspan's own word that a list has changed, whatever the server offers."""

    def __init__(self, write: Callable[[Message], None], outlet: MessageSink, on_gap: Callable[[], None]) -> None:
        """`on_gap` is called when the server is heard again after a time in which its news may have been missed."""
        self._write = write
        self._outlet = outlet
        self._on_gap = on_gap
        self._open: list[_Subscription] = []
        self._untold: set[str] = set()
        """Assistants often list first and subscribe afterwards."""

    async def serve(self, request: Message, listen: Listen) -> Message:
        subscription = _Subscription(request)
        self._open.append(subscription)
        unasked = asyncio.get_running_loop().call_later(
            _ACKNOWLEDGE_SECONDS, lambda: self._acknowledge(subscription, subscription.wanted)
        )
        try:
            answer = await hold(listen, request, self._outlet, lambda message: self._heard(subscription, message))
            if subscription.served or answer.error_code not in (None, METHOD_NOT_FOUND) or not subscription.features:
                return answer
            self._acknowledge(subscription, {})
            return await asyncio.Future[Message]()  # The server has nothing to say, but Keyspan may have.
        finally:
            unasked.cancel()
            self._open.remove(subscription)

    def announce(self, feature: str) -> None:
        self._untold.add(feature)
        for subscription in self._open:
            if subscription.is_acknowledged and feature in subscription.features:
                self._untold.discard(feature)
                self._write(messages.notification(list_changed(feature), subscription.tag))

    def _heard(self, subscription: _Subscription, acknowledgement: Message) -> None:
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
        for feature in self._untold.intersection(subscription.features):
            self.announce(feature)
