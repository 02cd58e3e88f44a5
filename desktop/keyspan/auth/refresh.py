"""Renews one connection's tokens, one refresh at a time, and never spends a refresh token twice by accident."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.auth.credentials import CredentialCache
from keyspan.auth.record import ClientRejected, Grant, Record
from keyspan.auth.state import Change, Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import MayHaveRun, Problem, Refused, SignInNeeded, Unavailable
from keyspan.model import AuthMethod
from keyspan.net.route import Routing

if TYPE_CHECKING:
    from keyspan.auth.oauth.client import OAuth

_CALLS_WAIT_SECONDS = 4
"""The most back-off that a waiting call sits through: the network may be back long before the next quiet try."""


class TokenRefresher:
    def __init__(
        self, locker: CredentialCache, routing: Routing, on_change: Callable[[], None], log: Callable[[str], None]
    ) -> None:
        self.lock = asyncio.Lock()
        """Held by whoever changes the record."""
        self.problem: Problem | None = None
        self._locker = locker
        self._routing = routing
        self._on_change = on_change
        self._log = log
        self._renewing = background.Shared(self._renew)
        self._failures = 0
        self._failed_at = 0.0
        self._is_closed = False

    @property
    def retry_at(self) -> float:
        return self._failed_at + self._pause(300) if self.problem else 0

    @property
    def is_running(self) -> bool:
        return self._renewing.running is not None

    def doubts(self, record: Record) -> int:
        """Return how often this refresh token has gone out with no reply."""
        standing = self._locker.standing
        if not standing.unanswered or standing.unanswered_generation < record.generation:
            return 0
        return standing.unanswered if standing.unanswered_generation == record.generation else 2

    def start(self) -> asyncio.Task[None]:
        return self._renewing.start()

    async def renew(self) -> None:
        """Return with a new token, or with the sign-in ended. A caller that gives up does not stop it."""
        await self._renewing()

    def reset(self) -> None:
        self.problem, self._failures = None, 0

    async def close(self) -> None:
        """Wait until no token is in flight, and store the newest. No renewal starts after this."""
        self._is_closed = True
        async with self.lock:
            await self._locker.flush()

    async def oauth(
        self,
        record: Record,
        before_send: Callable[[], Awaitable[None]] | None = None,
        profile: ResolvedConnection | None = None,
    ) -> "OAuth":
        await background.preload("keyspan.auth.oauth.client")
        from keyspan.auth.oauth.client import OAuth

        profile = profile or self._locker.profile
        return OAuth(profile, record, await self._routing(), profile.entry.url, before_send=before_send)

    async def _renew(self) -> None:
        record = await self._locker.record()
        if self.problem and (wait := self._failed_at + self._pause(_CALLS_WAIT_SECONDS) - time.time()) > 0:
            if wait > _CALLS_WAIT_SECONDS and self._failed_at <= time.time():
                raise self.problem
            await asyncio.sleep(min(wait, _CALLS_WAIT_SECONDS))
        async with self.lock:
            if self._is_closed:
                raise Refused("The connection has been removed, or the hub is stopping.", "The request did not run.")
            current = self._locker.in_memory
            if current != record or self._locker.standing.status in (Status.REVOKED, Status.EXPIRED):
                return
            try:
                grant = await (
                    self._request(record) if record.way is AuthMethod.CLIENT_CREDENTIALS else self._refresh(record)
                )
            except SignInNeeded as refusal:
                self.reset()
                self._log(f"sign-in ended: {refusal.what}")
                await self._locker.note(Change.REFUSED)
            except Problem as problem:
                raise self._failed(problem) from None
            else:
                self.reset()
                await self._locker.rotate(record.with_grant(grant))
                self._log("token renewed")

    async def _request(self, record: Record) -> Grant:
        try:
            return await (await self.oauth(record)).client_credentials()
        except ClientRejected as rejected:
            if self._locker.standing.status is Status.ACTIVE:
                raise SignInNeeded(rejected.what) from None
            raise

    async def _refresh(self, record: Record) -> Grant:
        doubts = self.doubts(record)
        if not record.grant or not record.grant.refresh_token:
            raise SignInNeeded("The token has run out, and the provider gave no way to renew it.")
        if doubts >= (2 if self._locker.profile.provider.tokens.resend_refresh else 1):
            raise SignInNeeded("A renewal got no reply, and repeating it would count as a replay.")
        before = self._locker.standing

        async def note_sending() -> None:
            await self._locker.note(unanswered=doubts + 1, unanswered_generation=record.generation)

        try:
            return await (await self.oauth(record, note_sending)).refresh(record.grant)
        except MayHaveRun:
            raise
        except Problem:  # It was not sent, or the server said that it could not take it.
            if self._locker.standing != before:
                await self._locker.note(
                    unanswered=before.unanswered, unanswered_generation=before.unanswered_generation
                )
            raise

    def _failed(self, cause: Problem) -> Problem:
        what = f"The sign-in could not be renewed. {cause.what}"
        if isinstance(cause, Unavailable):
            remedy = "Try again." if isinstance(cause, MayHaveRun) else cause.remedy
            self.problem = outage = Unavailable(what, f"You are still signed in. {remedy}")
            outage.retry_after = cause.retry_after
        else:
            self.problem = Refused(what, cause.remedy)
        self._failures, self._failed_at = self._failures + 1, time.time()
        self._on_change()
        return self.problem

    def _pause(self, longest: float) -> float:
        asked = self.problem.retry_after if isinstance(self.problem, Unavailable) else 0
        return max(asked, min(math.pow(2, min(self._failures, 10) - 1), longest))
