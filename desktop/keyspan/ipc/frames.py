"""The frames that cross the socket: a kind, a ticket, a length, then the payload.

A client numbers what it sends with tickets. The hub's frame with the same ticket settles it, so a bridge knows what is
in flight without parsing anything. Ticket 0 settles nothing. Old bridges outlive upgrades: never renumber a kind.
"""

from struct import Struct

HEADER = Struct("!BQI")
MAX_MESSAGE = 64 * 1024 * 1024

HELLO = 1
"""Opens a channel, with `pack_fields`. The hub sends it back, empty, to accept."""
REFUSED = 2
"""From the hub, in place of HELLO or a control reply: what happened, a NUL, and what to do."""
MESSAGE = 3
"""One line of MCP, or a control request, reply or event. Empty if it only settles a ticket."""
OVERSIZE = 4
"""From a bridge, in place of a line over MAX_MESSAGE: its two ends, where the id will be."""
RESUME = 5
"""What a new hub needs to restore the assistant's handshake. The bridge keeps the latest and sends it back."""


def frame(kind: int, ticket: int, payload: bytes) -> bytes:
    return HEADER.pack(kind, ticket, len(payload)) + payload


def pack_fields(fields: dict[str, str]) -> bytes:
    return "\0".join(f"{name}={value}" for name, value in fields.items()).encode(errors="replace")


def unpack_fields(payload: bytes) -> dict[str, str]:
    pairs = (field.partition("=") for field in payload.decode().split("\0"))
    return {name: value for name, _, value in pairs}
