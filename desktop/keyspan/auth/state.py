"""A sign-in's state, the events that change it, and when it will end. Times are wall-clock, since machines sleep."""

import math
from enum import Enum, StrEnum, auto

import msgspec

from keyspan.config.catalog import TokenPolicy
from keyspan.model import AuthMethod

DAY = 86_400
_WARNING_SECONDS = 3 * DAY


class Status(StrEnum):
    """Whether a connection is signed in."""

    NEW = "new"
    OPEN = "open"
    """The server needs no sign-in."""
    ACTIVE = "active"
    EXPIRED = "expired"
    REVOKED = "revoked"


class Event(Enum):
    """What changes a status."""

    SIGNED_IN = auto()
    FOUND_OPEN = auto()
    REFUSED = auto()
    """The provider will not take the credential, or asks for one."""
    CLEARED = auto()
    """The auth method changed, and the old credential was deleted."""
    REVOKED = auto()


TRANSITIONS: dict[Event, dict[Status, Status]] = {
    Event.SIGNED_IN: dict.fromkeys(Status, Status.ACTIVE),
    Event.FOUND_OPEN: dict.fromkeys(Status, Status.OPEN),
    Event.REFUSED: {Status.ACTIVE: Status.EXPIRED, Status.OPEN: Status.NEW},
    Event.CLEARED: {Status.ACTIVE: Status.NEW, Status.EXPIRED: Status.NEW, Status.OPEN: Status.NEW},
    Event.REVOKED: dict.fromkeys(Status, Status.REVOKED),
}


class SignInState(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that is stored about a sign-in and is not secret."""

    origin: str
    way: AuthMethod
    status: Status = Status.NEW
    account_id: str = ""
    account: str = ""
    scopes: list[str] = []
    signed_in_at: float | None = None
    refreshed_at: float | None = None
    ends_at: float | None = None
    """Set if the access token expires and cannot be refreshed."""
    client_ends_at: float | None = None
    """When the client registration that the grant belongs to lapses."""
    declined_at: float = 0
    """When the user last denied or abandoned a sign-in."""
    refusal: str = ""
    """Why the server last refused credentials that Keyspan has no reason to drop, until it accepts them."""
    used: bool = False
    """Whether first use, during which an assistant may open a sign-in tab, is over."""
    unanswered: int = 0
    """How often the refresh token of `unanswered_generation` was sent with no reply. Raised before each sending."""
    unanswered_generation: int = 0

    @property
    def has_ended(self) -> bool:
        """Whether the provider or the user has ended the sign-in."""
        return self.status in (Status.EXPIRED, Status.REVOKED)

    def end(self, policy: TokenPolicy) -> float | None:
        """Return when the provider will end the sign-in whatever Keyspan does, if that is known."""
        if self.status is not Status.ACTIVE or not self.signed_in_at or not self.refreshed_at:
            return None
        ends = self.client_ends_at, policy.max_days and self.signed_in_at + policy.max_days * DAY
        # If a refresh has worked since one of these times, the provider does not enforce it.
        return self.ends_at or min((each for each in ends if each and each > self.refreshed_at), default=None)

    def warning_time(self, policy: TokenPolicy) -> float:
        """Return when to tell the user of that end."""
        if (end := self.end(policy)) is None or self.signed_in_at is None:
            return math.inf
        return end - min(_WARNING_SECONDS, (end - self.signed_in_at) / 10)

    def idle_refresh_time(self, policy: TokenPolicy) -> float:
        """Return when to refresh an unused sign-in: halfway to its idle limit, or at its end to learn that it came."""
        if self.status is not Status.ACTIVE or self.refreshed_at is None:
            return math.inf
        halfway = self.refreshed_at + policy.idle_days * DAY / 2 if policy.idle_days else math.inf
        return min(halfway, self.end(policy) or math.inf)
