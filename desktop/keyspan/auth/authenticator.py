"""Gives the relay a connection's credentials, and decides what a 401 means."""

import math
import re
import time
from collections.abc import Callable

from keyspan.auth import schedule
from keyspan.auth.credentials import CredentialCache
from keyspan.auth.record import Record
from keyspan.auth.refresh import TokenRefresher
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import Change, Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import NeedsUser, Refused, SignInNeeded
from keyspan.model import AuthMethod
from keyspan.net.auth import RequestAuth
from keyspan.net.route import Routing
from keyspan.text import one_line

_UNPROVEN_REFRESHES = 2
"""A server that refuses this many new tokens in a row will not take the next one either."""
_SULK_SECONDS = 60
_LOCKED_RETRY_SECONDS = 3600


class Authenticator:
    def __init__(
        self,
        profile: ResolvedConnection,
        vault: SecretStore,
        routing: Routing,
        on_change: Callable[[], None],
        log: Callable[[str], None],
    ) -> None:
        self.locker = CredentialCache(profile, vault, self._changed)
        self.renewer = TokenRefresher(self.locker, routing, self._changed, log)
        self.refusal: NeedsUser | None = None
        """Set while the server refuses a credential that Keyspan has no reason to drop."""
        self._on_change = on_change
        self._proof = RequestAuth()
        self._good_until = 0.0
        self._unproven = 0
        self._unproven_at = 0.0
        self._tried_at = 0.0

    def adopt(self, profile: ResolvedConnection) -> None:
        self.locker.profile = profile
        self._changed()

    async def proof(self) -> RequestAuth:
        if time.time() < self._good_until:
            return self._proof
        self.check_not_revoked()
        record = await self.locker.record()
        if self._is_live():
            lacks_token = record.way is AuthMethod.CLIENT_CREDENTIALS and not record.grant
            if lacks_token or time.time() >= schedule.expiry(record.grant):
                await self.renewer.renew()
            elif time.time() >= self._renewal(record):
                self.renewer.start()
        self.check_not_revoked()
        return self._current(self.locker.in_memory or record)

    def accepted(self, proof: RequestAuth) -> None:
        proof.worked = True
        if proof is self._proof:
            self._unproven = 0
            if self.refusal:
                self.refusal = None
                self._changed()

    async def rejected(self, proof: RequestAuth, status: int, challenge: str) -> None:
        if proof is not await self.proof():
            return  # It came late, and there is a newer token already.
        record = await self.locker.record()
        if status == 403:
            raise self._needs_scope(challenge)
        if record.way is AuthMethod.KEY:
            proof.worked = False
            raise self._refuse(Refused("The server refused the key.", self.locker.profile.how_to_sign_in))
        if not record.grant or not self._is_live():
            if self.locker.standing.status is Status.OPEN and not self.locker.profile.provider.tools.open:
                await self.locker.note(Change.REFUSED)
            raise self._needs_sign_in(status, challenge)
        if not proof.worked and not self.renewer.problem and not self._may_try_another():
            raise self._refuse(self._needs_sign_in(status, challenge, "The server refuses even a new token."))
        await self.renewer.renew()
        if not self._is_live() and not self.locker.profile.provider.tools.open:
            self.check_not_revoked()
            raise self._needs_sign_in(status, challenge)

    def check_not_revoked(self) -> None:
        if self.locker.standing.status is Status.REVOKED:
            profile = self.locker.profile
            raise Refused(
                f"Access to {profile.name} was revoked.", f"Only the user can undo that. {profile.how_to_sign_in}"
            )

    def reset(self) -> None:
        self.refusal, self._unproven = None, 0
        self.renewer.reset()
        self._changed()

    def due(self, attached: bool) -> float:
        """Return when `maintain` next has something to do."""
        record = self.locker.in_memory
        if not self._is_live():
            return math.inf
        due = schedule.idle_renewal(self.locker.standing, self.locker.profile.provider.tokens)
        if record is None:
            return max(due, self._tried_at + _LOCKED_RETRY_SECONDS)
        if not record.is_renewable:
            return math.inf
        if self.locker.unsaved:  # The standing cannot have noted the latest refresh.
            due = math.inf
        due = min(due, schedule.renewal(record.grant) if attached else math.inf)
        return max(due, self._earliest_renewal(record))

    async def maintain(self, attached: bool) -> None:
        """Renew ahead of time. It never opens a tab."""
        if time.time() >= self.due(attached):
            self._tried_at = time.time()
            await self.locker.record()
            self._tried_at = 0
            if time.time() >= self.due(attached):
                await self.renewer.renew()

    def _current(self, record: Record) -> RequestAuth:
        profile = self.locker.profile
        if self._is_live():
            proof = record.proof(profile)
        elif record.way is AuthMethod.OAUTH and profile.provider.tools.open:
            proof = RequestAuth(record.headers)
        else:
            raise self._needs_sign_in(0, "")
        if (proof.headers, proof.url_key) != (self._proof.headers, self._proof.url_key):
            # A stored token was verified at sign-in; only one that replaces another has yet to prove itself.
            proof.worked = not self._proof.secrets and not self.refusal
            self._proof = proof
        self._good_until = min(self._renewal(record), schedule.expiry(record.grant)) if self._is_live() else math.inf
        return self._proof

    def _renewal(self, record: Record) -> float:
        if not record.is_renewable:
            return math.inf
        return max(schedule.renewal(record.grant), self._earliest_renewal(record))

    def _earliest_renewal(self, record: Record) -> float:
        """A refresh token in doubt is kept back for as long as the access token works."""
        return max(self.renewer.retry_at, schedule.expiry(record.grant) if self.renewer.doubts(record) else 0)

    def _is_live(self) -> bool:
        return self.locker.standing.status not in (Status.EXPIRED, Status.REVOKED)

    def _may_try_another(self) -> bool:
        if self.renewer.is_running:
            return True
        if self._unproven >= _UNPROVEN_REFRESHES and 0 <= time.time() - self._unproven_at < _SULK_SECONDS:
            return False
        self._unproven, self._unproven_at = self._unproven + 1, time.time()
        return True

    def _refuse(self, refusal: NeedsUser) -> NeedsUser:
        self.refusal = refusal
        self._changed()
        return refusal

    def _needs_scope(self, challenge: str) -> NeedsUser:
        scope = re.search(r'\bscope="?([^",]+)', challenge)
        wanted = f"the scope '{one_line(scope[1])}'" if scope else "a further scope"
        return self._needs_sign_in(403, challenge, f"This needs {wanted}, which the sign-in lacks.")

    def _needs_sign_in(self, status: int, challenge: str, what: str = "") -> NeedsUser:
        profile = self.locker.profile
        ended = self.locker.standing.status is Status.EXPIRED
        what = what or (f"The sign-in to {profile.name} has ended." if ended else f"{profile.name} needs a sign-in.")
        if profile.entry.way is not AuthMethod.OAUTH:
            return Refused(what, profile.how_to_sign_in)
        need = SignInNeeded(what, profile.how_to_sign_in)
        need.status, need.challenge = status, challenge
        return need

    def _changed(self) -> None:
        self._good_until = 0
        self._on_change()
