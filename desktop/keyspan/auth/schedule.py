"""When a sign-in should be renewed, and when it will end. All times are wall-clock, since machines sleep."""

import math

from keyspan.auth.record import Grant
from keyspan.auth.secrets.index import SignInState
from keyspan.auth.state import Status
from keyspan.config.catalog import TokenPolicy

DAY = 86_400
WARNING_SECONDS = 3 * DAY
_LONGEST_MARGIN = 300


def expiry(grant: Grant | None) -> float:
    """With no stated lifetime, a token is used until it is refused."""
    return grant.expires_at if grant and grant.expires_at else math.inf


def renewal(grant: Grant | None) -> float:
    """Early enough that no call waits for it."""
    if not grant or not grant.expires_at:
        return math.inf
    return grant.expires_at - min(_LONGEST_MARGIN, (grant.expires_at - grant.issued_at) / 4)


def idle_renewal(standing: SignInState, policy: TokenPolicy) -> float:
    """Halfway, so that a machine that is off for days is still in time; and at the end, to learn that it has come."""
    if standing.status is not Status.ACTIVE or standing.refreshed_at is None:
        return math.inf
    halfway = standing.refreshed_at + policy.idle_days * DAY / 2 if policy.idle_days else math.inf
    return min(halfway, end(standing, policy) or math.inf)


def end(standing: SignInState, policy: TokenPolicy) -> float | None:
    """Return when the provider will end the sign-in whatever Keyspan does, if that is known."""
    if standing.status is not Status.ACTIVE or not standing.signed_in_at or not standing.refreshed_at:
        return None
    ends = standing.client_ends_at, policy.max_days and standing.signed_in_at + policy.max_days * DAY
    # An end that a renewal has outlived was not one.
    return standing.ends_at or min((each for each in ends if each and each > standing.refreshed_at), default=None)


def warning(standing: SignInState, policy: TokenPolicy) -> float:
    """Return when to tell the user of that end."""
    if (ends := end(standing, policy)) is None or standing.signed_in_at is None:
        return math.inf
    return ends - min(WARNING_SECONDS, (ends - standing.signed_in_at) / 10)
