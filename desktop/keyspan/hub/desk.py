"""Decides when a connection may open a sign-in: one at a time, and never again soon after one came to nothing."""

import asyncio
import time
from typing import TYPE_CHECKING

from keyspan.channel.requests import Secrets
from keyspan.channel.views import Phase, Progress
from keyspan.errors import Locked, Outage, Problem, Refused, SignInNeeded
from keyspan.hub.audience import Watcher
from keyspan.hub.sign_in import Attempt, Request, Wish

if TYPE_CHECKING:
    from keyspan.hub.connection import Connection

_QUIET_SECONDS = 300
_MOST_FOR_ONE_CALL = 3
_REOPEN_AFTER_SECONDS = 10


class StillSigningIn(Refused):
    """The wait ran out. The sign-in goes on."""


class Desk:
    def __init__(self, connection: "Connection") -> None:
        self.attempt: Attempt | None = None
        self.failure: Problem | None = None
        """Why the last attempt failed, until another starts."""
        self._connection = connection
        self._quiet_from = 0.0

    async def for_user(self, wish: Wish, requester: Watcher) -> Attempt:
        """Return the attempt to wait for: the one under way, if it is for the same thing."""
        while attempt := self.attempt:
            same = (attempt.wish.profile, attempt.wish.device) == (wish.profile, wish.device)
            if same and wish.secrets == Secrets():
                self._follow(attempt, wish, requester)
                return attempt
            await self.cancel()
        return self._begin(wish, requester)

    def for_assistant(self, need: SignInNeeded, reason: str, tried: set[Request], *, may_open: bool) -> Attempt:
        """Return the attempt to wait for, or raise why there is none."""
        if self.attempt:
            return self.attempt
        if 0 <= time.time() - self._quiet_from < _QUIET_SECONDS and self.failure:
            raise Refused(f"{need.what} {self.failure.what}", need.remedy)
        if not may_open or len(tried) >= _MOST_FOR_ONE_CALL or not self._connection.services.audience.can_open_links:
            raise Refused(need.what, need.remedy)
        return self._begin(
            Wish(profile=self._connection.profile, need=need, reason=reason, tried=frozenset(tried)), None
        )

    async def wait(self, attempt: Attempt, need: SignInNeeded, seconds: float) -> None:
        """Wait on an assistant's behalf. The sign-in outlives the wait."""
        await asyncio.wait([attempt.task], timeout=seconds)
        if not attempt.task.done():
            raise StillSigningIn(
                f"{need.what} Keyspan is waiting for the user to sign in, in their browser.",
                "Try again once they have.",
            )
        if self.attempt is None and (failure := self.failure):
            raise Refused(f"{need.what} {failure.what}", failure.remedy if isinstance(failure, Locked) else need.remedy)

    async def cancel(self) -> None:
        if attempt := self.attempt:
            attempt.task.cancel()
            await asyncio.wait([attempt.task])

    def paste(self, url: str) -> None:
        if not (self.attempt and self.attempt.visit):
            raise self._not_waiting()
        self.attempt.visit.paste(url)

    def confirm(self, accept: bool) -> None:
        if not (self.attempt and self.attempt.confirmation) or self.attempt.confirmation.done():
            raise self._not_waiting()
        self.attempt.confirmation.set_result(accept)

    def _begin(self, wish: Wish, requester: Watcher | None) -> Attempt:
        attempt = self.attempt = Attempt(self._connection, wish, requester)
        self.failure = None
        attempt.task.add_done_callback(lambda _: self._ended(attempt))
        self._connection.services.changed()
        return attempt

    def _follow(self, attempt: Attempt, wish: Wish, requester: Watcher) -> None:
        attempt.followers.append(requester)
        requester.tell(Progress(connection=wish.profile.name, sign_in=attempt.view))
        is_old = attempt.shown_at is not None and time.monotonic() - attempt.shown_at > _REOPEN_AFTER_SECONDS
        if wish.browser and not wish.device and attempt.view.phase is Phase.WAITING and is_old:
            self._connection.services.audience.open_link(attempt.view.url, requester)  # The tab has been closed.

    def _ended(self, attempt: Attempt) -> None:
        self.attempt = None
        if failure := outcome(attempt):
            self.failure = failure
            # Nothing was put to the user, and the cause may be gone by the next call.
            is_passing = attempt.shown_at is None and (not attempt.wish.need or isinstance(failure, Outage | Locked))
            self._quiet_from = 0 if is_passing else time.time()
            self._connection.log(f"sign-in failed: {failure.what}")
        self._connection.services.changed()

    def _not_waiting(self) -> Problem:
        return Problem(f"No sign-in to {self._connection.profile.name} is waiting for that.", "Start it again.")


def outcome(attempt: Attempt) -> Problem | None:
    """Return why a finished attempt failed, if it did."""
    if attempt.task.cancelled():
        return Problem("The sign-in was cancelled.")
    error = attempt.task.exception()
    if error is None or isinstance(error, Problem):
        return error
    return Problem("The sign-in failed inside Keyspan.", "See the hub's log, and please report it.")
