"""Decides when a connection may open a sign-in: one at a time, and not again soon after one came to nothing."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from keyspan import background
from keyspan.auth.secrets.store import SecretStore
from keyspan.errors import Locked, Problem, Refused, SignInNeeded, Unavailable
from keyspan.hub.connection import Connection
from keyspan.hub.front_ends import FrontEnd, FrontEnds
from keyspan.hub.sign_in.attempt import Asked, Attempt, OAuthState, SignInRequest
from keyspan.hub.sign_in.progress import SignInProgress, not_waiting
from keyspan.model import Secrets
from keyspan.net.route import Routing

_QUIET_SECONDS = 300
_MOST_FOR_ONE_CALL = 3


class StillSigningIn(Refused):
    """An assistant's wait ran out. The sign-in goes on."""


class _Failure(NamedTuple):
    problem: Problem
    would_recur: bool
    """Whether signing in again cannot help until the problem's own advice is followed."""
    quiet_from: float


class SignInManager:
    """The sign-ins that are under way, and why each connection's last one failed."""

    def __init__(
        self, secrets: SecretStore, routing: Routing, front_ends: FrontEnds, on_change: Callable[[], None]
    ) -> None:
        self.attempts: dict[Connection, Attempt] = {}
        self._failures: dict[Connection, _Failure] = {}
        self._shared = OAuthState(secrets, routing)
        self._front_ends = front_ends
        self._on_change = on_change

    def failure(self, connection: Connection) -> Problem | None:
        """Return why a connection's last sign-in failed, until another starts."""
        return failure.problem if (failure := self._failures.get(connection)) else None

    def progress(self, connection: Connection) -> SignInProgress:
        """Return the user's side of the sign-in that is under way, or raise if there is none."""
        if connection not in self.attempts:
            raise not_waiting(connection.name)
        return self.attempts[connection].progress

    async def for_user(self, connection: Connection, request: SignInRequest, requester: FrontEnd) -> Attempt:
        """Start a sign-in, or join the one under way if it is for the same thing."""
        while attempt := self.attempts.get(connection):
            same = (attempt.request.config, attempt.request.device) == (request.config, request.device)
            if same and request.secrets == Secrets():
                attempt.progress.add_follower(requester, in_tab=request.in_tab)
                return attempt
            await self.cancel(connection)
        return self._begin(connection, request, requester)

    def for_assistant(
        self, connection: Connection, need: SignInNeeded, reason: str, tried: set[Asked], may_open: bool
    ) -> Attempt:
        """Start or join a sign-in that a request needs, or raise why there is none."""
        connection.authenticator.check_not_revoked()  # `need` may date from just before.
        if attempt := self.attempts.get(connection):
            return attempt
        failure = self._failures.get(connection)
        quiet_from = failure.quiet_from if failure else connection.authenticator.state.declined_at
        if 0 <= time.time() - quiet_from < _QUIET_SECONDS:
            raise self._refusal(connection, need)
        can_open = self._front_ends.can_open_links and not connection.is_removed
        if not (may_open and can_open) or len(tried) >= _MOST_FOR_ONE_CALL:
            raise Refused(need.what, action=need.action)
        request = SignInRequest(config=connection.config, need=need, reason=reason, tried=frozenset(tried))
        return self._begin(connection, request, None)

    async def wait(self, attempt: Attempt, need: SignInNeeded, seconds: float) -> None:
        """Wait for a sign-in on an assistant's behalf. The sign-in outlives the wait."""
        await asyncio.wait([attempt.task], timeout=seconds)
        if not attempt.task.done():
            what = f"{need.what} Keyspan is waiting for the user to sign in, in their browser."
            raise StillSigningIn(what, "Try again once they have.")
        if attempt.connection in self._failures:
            raise self._refusal(attempt.connection, need)

    async def cancel(self, connection: Connection, *, forget: bool = False) -> None:
        """Cancel a connection's sign-in, and wait until it has ended. `forget` also drops its last failure."""
        if attempt := self.attempts.get(connection):
            attempt.task.cancel()
            await asyncio.wait([attempt.task])
        if forget:
            self._failures.pop(connection, None)

    def _refusal(self, connection: Connection, need: SignInNeeded) -> Refused:
        unfinished = _Failure(Problem("The last sign-in was not completed."), False, 0)
        problem, would_recur, _ = self._failures.get(connection, unfinished)
        step = problem if would_recur and problem.remedy else need
        return Refused(f"{need.what} {problem.what}", step.advice, step.action)

    def _begin(self, connection: Connection, request: SignInRequest, requester: FrontEnd | None) -> Attempt:
        progress = SignInProgress(request.config, request.reason, requester, self._front_ends, self._on_change)
        attempt = self.attempts[connection] = Attempt(connection, request, progress, self._shared)
        self._failures.pop(connection, None)
        attempt.task.add_done_callback(lambda _: self._ended(attempt))
        self._on_change()
        return attempt

    def _ended(self, attempt: Attempt) -> None:
        connection, was_shown = attempt.connection, attempt.progress.shown_at is not None
        del self.attempts[connection]
        if problem := attempt.failure:
            connection.log(f"sign-in failed: {problem.what}")
            is_quiet = was_shown or (attempt.request.need and not isinstance(problem, Unavailable | Locked))
            would_recur = not was_shown or isinstance(problem, Locked)
            self._failures[connection] = _Failure(problem, would_recur, time.time() if is_quiet else 0)
            if was_shown and not attempt.task.cancelled():  # A hub that is stopping cancels, too.
                background.start(connection.authenticator.update_state(declined_at=time.time()))
        self._on_change()
