"""Refreshes one connection's tokens, one refresh at a time, and never spends a refresh token twice by accident."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from keyspan import background
from keyspan.auth import oauth
from keyspan.auth.credentials import CredentialCache
from keyspan.auth.record import ClientRejected, Grant, Record
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import Event, Status
from keyspan.errors import Locked, MayHaveRun, Problem, Refused, SignInNeeded, Unavailable
from keyspan.model import AuthMethod
from keyspan.net.route import Routing

_CALLS_WAIT_SECONDS = 4
"""The most back-off that a waiting call sits through: the network may be back long before the next scheduled try."""


class TokenRefresher:
    """Gets new tokens, and backs off while the provider is unavailable."""

    def __init__(
        self,
        cache: CredentialCache,
        store: SecretStore,
        routing: Routing,
        on_change: Callable[[], None],
        log: Callable[[str], None],
    ) -> None:
        self.lock = asyncio.Lock()
        """Held by whoever changes the record."""
        self.problem: Problem | None = None
        """Why the last refresh failed, if it did."""
        self.refresh = background.Shared(self._refresh)
        """Ends with a new token, or with the sign-in ended. A caller that gives up does not stop it."""
        self.refresh_early = background.Shared(self._refresh_early)
        """The same while the access token still works, so only if the new tokens can be stored."""
        self._cache = cache
        self._store = store
        self._routing = routing
        self._on_change = on_change
        self._log = log
        self._failures = 0
        self._failed_at = 0.0
        self._is_closed = False

    def earliest(self, record: Record) -> float:
        """Return when the next refresh may start. A token that got no reply is held back while the old one works."""
        retry_at = self._failed_at + self._pause(30 if isinstance(self.problem, Locked) else 300) if self.problem else 0
        return max(retry_at, record.expires_at if self._unanswered(record) else 0)

    def reset(self) -> None:
        """Forget earlier failures."""
        self.problem, self._failures = None, 0

    async def close(self) -> None:
        """Wait until no token is in flight, and store the newest. No refresh starts after this."""
        self._is_closed = True
        async with self.lock:
            await self._cache.flush()

    async def _refresh_early(self) -> None:
        record = await self._cache.record()
        try:
            await self._store.check_writable()
        except Locked as locked:
            self._note_failure(locked)
        else:
            if self._cache.in_memory == record and time.time() >= self.earliest(record):
                await self.refresh()

    async def _refresh(self) -> None:
        record = await self._cache.record()
        if isinstance(self.problem, Locked):  # That held back only an early refresh.
            self.reset()
        if self.problem and (wait := self._failed_at + self._pause(_CALLS_WAIT_SECONDS) - time.time()) > 0:
            if wait > _CALLS_WAIT_SECONDS and self._failed_at <= time.time():
                raise self.problem
            await asyncio.sleep(min(wait, _CALLS_WAIT_SECONDS))
        async with self.lock:
            if self._is_closed:
                raise Refused("The connection has been removed, or the hub is stopping.", "The request did not run.")
            if self._cache.in_memory != record or self._cache.state.has_ended:
                return
            with self._store.hub_lock.refreshing():
                await self._replace_tokens(record)

    async def _replace_tokens(self, record: Record) -> None:
        is_client = record.way is AuthMethod.CLIENT_CREDENTIALS
        try:
            grant = await (self._use_client_credentials if is_client else self._use_refresh_token)(record)
        except SignInNeeded as refusal:
            self.reset()
            self._log(f"sign-in ended: {refusal.what}")
            await self._update_state(Event.REFUSED)
        except Problem as problem:
            raise self._failed(problem) from None
        else:
            self.reset()
            await self._cache.rotate(record.with_grant(grant))
            self._log("token renewed")

    async def _update_state(self, event: Event | None = None, **fields: int) -> None:
        with suppress(Locked):  # It holds in memory, and a full disk must not keep a call from its token.
            await self._cache.update_state(event, **fields)

    async def _use_client_credentials(self, record: Record) -> Grant:
        try:
            return await (await oauth.open_client(self._cache.config(), record, self._routing)).client_credentials()
        except ClientRejected as rejected:
            if self._cache.state.status is Status.ACTIVE:
                raise SignInNeeded(rejected.what) from None
            raise

    async def _use_refresh_token(self, record: Record) -> Grant:
        cache, unanswered, before = self._cache, self._unanswered(record), self._cache.state
        if not record.grant or not record.grant.refresh_token:
            raise SignInNeeded("The token has run out, and the provider gave no way to renew it.")
        if unanswered and not cache.config().provider.tokens.resend_refresh:
            raise SignInNeeded("A renewal got no reply, and repeating it would count as a replay.")

        async def note_sending() -> None:
            await self._update_state(unanswered=unanswered + 1, unanswered_generation=record.generation)

        client = await oauth.open_client(cache.config(), record, self._routing, before_send=note_sending)
        try:
            return await client.refresh(record.grant)
        except Problem as problem:
            if not isinstance(problem, MayHaveRun) and cache.state != before:  # The provider did not use the token.
                generation = before.unanswered_generation
                await self._update_state(unanswered=before.unanswered, unanswered_generation=generation)
            raise

    def _unanswered(self, record: Record) -> int:
        """Return how often this refresh token has been sent with no reply."""
        state = self._cache.state
        return state.unanswered if state.unanswered_generation >= record.generation else 0

    def _failed(self, cause: Problem) -> Problem:
        what = f"The sign-in could not be renewed. {cause.what}"
        if not isinstance(cause, Unavailable):
            return self._note_failure(Refused(what, cause.advice, cause.action))
        advice = "Try again." if isinstance(cause, MayHaveRun) else cause.advice
        outage = Unavailable(what, f"You are still signed in. {advice}".strip(), cause.action)
        outage.retry_after = cause.retry_after
        return self._note_failure(outage)

    def _note_failure(self, problem: Problem) -> Problem:
        self.problem, self._failures, self._failed_at = problem, self._failures + 1, time.time()
        self._on_change()
        return problem

    def _pause(self, longest: float) -> float:
        asked = self.problem.retry_after if isinstance(self.problem, Unavailable) else 0
        return max(asked, min(math.pow(2, min(self._failures, 10) - 1), longest))
