"""A tool call on its way through the guard, and who made it."""

import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field

from msgspec import Raw

from keyspan.errors import Refused
from keyspan.mcp import codec, messages
from keyspan.mcp.messages import Malformed, Message
from keyspan.mcp.protocol import CLIENT_KEY
from keyspan.model import Space
from keyspan.text import one_line
from keyspan.upstream.client import OWN_HELLO

WAIT_SECONDS = 50
"""For a sign-in and an approval together, since many assistants give up at 60."""


class Passes:
    """Each lets one call through, for a while."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._expiries: dict[Hashable, list[float]] = {}

    def give(self, key: Hashable) -> None:
        now = time.time()
        self._expiries = {known: ends for known, ends in self._expiries.items() if ends and ends[-1] > now}
        self._expiries.setdefault(key, []).append(now + self._seconds)

    def take(self, key: Hashable) -> bool:
        ends = self._expiries.get(key)
        return bool(ends and ends.pop() > time.time())


@dataclass(eq=False, kw_only=True)
class Caller:
    """An assistant for as long as its bridge runs, or a front end for one call."""

    name: str = "an assistant"
    pinned_space: str | None = None
    hello: Message = OWN_HELLO
    ask: Callable[[Message], Awaitable[Message]] | None = None
    """Sends a legacy assistant a request."""
    front_end: object = None
    allowed: set[Hashable] = field(default_factory=set)
    """By "Allow until this assistant exits"."""
    continuations: Passes = field(default_factory=lambda: Passes(3600))
    questions: Passes = field(default_factory=lambda: Passes(300))

    def introduce(self, request: Message) -> None:
        if request.method == "initialize":
            self.hello = request
            info = codec.members(request.params.get("clientInfo"))
        else:
            info = codec.members(request.meta.get(CLIENT_KEY))
        self.name = one_line(codec.text(info.get("title")) or codec.text(info.get("name")), 80) or self.name


class Call:
    __slots__ = ("approved", "caller", "decision", "name", "origin", "request", "space", "started")

    def __init__(self, caller: Caller, request: Message, origin: Message | None = None) -> None:
        self.caller = caller
        self.request = request
        self.origin = origin or request
        """What the assistant sent, if that only wrapped this call."""
        self.name = codec.text(request.params.get("name"))
        self.started = time.monotonic()
        self.space: Space | None = None
        self.decision = "refused"
        self.approved: Hashable = None
        """What exactly was approved, so that going round again after a sign-in does not ask twice."""

    @property
    def seconds_left(self) -> float:
        return max(self.started + WAIT_SECONDS - time.monotonic(), 0)

    def refusal(self, decision: str, what: str, remedy: str) -> Refused:
        """`decision` goes into the activity record."""
        self.decision = decision
        return Refused(what, remedy)


def tool_request(tool: str, written: bytes, message_id: bytes = b"") -> Message:
    """Return a call with arguments that a person or a model wrote out, held to the limits of any other message."""
    arguments = b"{}" if written.strip() in (b"", b"null") else written.strip()
    if not isinstance(codec.decode(arguments), dict):
        raise not_an_object()
    envelope = {"jsonrpc": "2.0", "id": Raw(message_id) or messages.own_id(), "method": "tools/call"}
    try:
        return messages.parse_one(codec.encode(envelope | {"params": {"name": tool, "arguments": Raw(arguments)}}))
    except Malformed as malformed:
        raise Refused(f"The call {malformed.what}.", "Send less.") from None


def not_an_object() -> Refused:
    return Refused("The arguments are not a JSON object.", """Write them like this: '{"text": "hello"}'""")
