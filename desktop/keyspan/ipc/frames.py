"""The frames that clients and the hub exchange: a kind, an id, a length, then the payload.

A client numbers the frames that it sends, and the hub's reply has the same id, so a bridge knows what is in flight
without parsing anything. Id 0 replies to nothing. Old bridges outlive upgrades: never renumber a kind.
"""

from struct import Struct

HEADER = Struct("!BQI")
MAX_MESSAGE = 64 * 1024 * 1024

HELLO = 1
"""A client's first frame, made with `pack_fields`. The hub sends it back, empty, to accept."""
REFUSED = 2
"""From the hub, in place of HELLO (what happened, a NUL, what to do) or of a control reply (a `views.Failure`)."""
MESSAGE = 3
"""One line of MCP, or a control request, reply or event. Empty if it only marks a frame as dealt with."""
OVERSIZE = 4
"""From a bridge, in place of a line over MAX_MESSAGE: its two ends, where its JSON-RPC id will be."""
RESUME = 5
"""What a new hub needs to restore the assistant's handshake. The bridge keeps the latest and sends it back."""
HEARTBEAT = 6
"""From the hub, each second that it owes a reply, if the client's HELLO asks for it. It tells slow from stuck."""


def frame(kind: int, frame_id: int, payload: bytes) -> bytes:
    """Encode one frame."""
    return HEADER.pack(kind, frame_id, len(payload)) + payload


def pack_fields(fields: dict[str, str]) -> bytes:
    """Encode a HELLO frame's payload: NAME=VALUE pairs, separated by NULs."""
    return "\0".join(f"{name}={value}" for name, value in fields.items()).encode(errors="replace")


def unpack_fields(payload: bytes) -> dict[str, str]:
    """Decode a HELLO frame's payload."""
    pairs = (field.partition("=") for field in payload.decode().split("\0"))
    return {name: value for name, _, value in pairs}
