"""Where a connection's sign-in stands, and every way in which that changes."""

from enum import Enum, StrEnum, auto


class Status(StrEnum):
    NEW = "new"
    OPEN = "open"
    """The server needs no sign-in."""
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


class Change(Enum):
    SIGNED_IN = auto()
    FOUND_OPEN = auto()
    REFUSED = auto()
    """The provider will not take the credential, or asks for one."""
    CLEARED = auto()
    """The way to sign in changed, and the old credential went."""
    REVOKED = auto()


_CHANGES: dict[Change, dict[Status, Status]] = {
    Change.SIGNED_IN: dict.fromkeys(Status, Status.ACTIVE),
    Change.FOUND_OPEN: dict.fromkeys(Status, Status.OPEN),
    Change.REFUSED: {Status.ACTIVE: Status.EXPIRED, Status.OPEN: Status.NEW},
    Change.CLEARED: {Status.ACTIVE: Status.NEW, Status.EXPIRED: Status.NEW, Status.OPEN: Status.NEW},
    Change.REVOKED: dict.fromkeys(Status, Status.REVOKED),
}


def after(status: Status, change: Change) -> Status:
    return _CHANGES[change].get(status, status)
