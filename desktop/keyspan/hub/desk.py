"""Decides when a connection may open a sign-in: one at a time, and never again soon after one came to nothing."""

import asyncio
import time
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.errors import Locked, Problem, Refused, SignInNeeded, Unavailable
from keyspan.hub.front_ends import Watcher
from keyspan.hub.presenter import Presenter, not_waiting
from keyspan.hub.sign_in import Attempt, Request, Wish
from keyspan.model import Secrets

if TYPE_CHECKING:
    from keyspan.hub.connection import Connection

_QUIET_SECONDS = 300
_MOST_FOR_ONE_CALL = 3


class StillSigningIn(Refused):
    """The wait ran out. The sign-in goes on."""


class Desk:
    def __init__(self, connection: "Connection") -> None:
        self.attempt: Attempt | None = None
        self.failure: Problem | None = None
        """Why the last attempt failed, until another starts."""
        self._would_recur = False
        """Whether signing in again cannot help until the failure's own remedy is applied."""
        self._connection = connection
        self._quiet_from = connection.keeper.locker.standing.declined_at

    async def for_user(self, wish: Wish, requester: Watcher) -> Attempt:
        """Return the attempt to wait for: the one under way, if it is for the same thing."""
        while attempt := self.attempt:
            same = (attempt.wish.profile, attempt.wish.device) == (wish.profile, wish.device)
            if same and wish.secrets == Secrets():
                attempt.presenter.add_follower(requester, in_tab=wish.in_tab)
                return attempt
            await self.cancel()
        return self._begin(wish, requester)

    def for_assistant(self, need: SignInNeeded, reason: str, tried: set[Request], *, may_open: bool) -> Attempt:
        """Return the attempt to wait for, or raise why there is none."""
        self._connection.keeper.check_not_revoked()  # `need` may date from just before.
        if self.attempt:
            return self.attempt
        if 0 <= time.time() - self._quiet_from < _QUIET_SECONDS:
            raise self._refusal(need)
        can_open = self._connection.services.audience.can_open_links and not self._connection.is_gone
        if not (may_open and can_open) or len(tried) >= _MOST_FOR_ONE_CALL:
            raise Refused(need.what, need.remedy)
        wish = Wish(profile=self._connection.profile, need=need, reason=reason, tried=frozenset(tried))
        return self._begin(wish, None)

    async def wait(self, attempt: Attempt, need: SignInNeeded, seconds: float) -> None:
        """Wait on an assistant's behalf. The sign-in outlives the wait."""
        await asyncio.wait([attempt.task], timeout=seconds)
        if not attempt.task.done():
            raise StillSigningIn(
                f"{need.what} Keyspan is waiting for the user to sign in, in their browser.",
                "Try again once they have.",
            )
        if self.attempt is None and self.failure:
            raise self._refusal(need)

    async def cancel(self) -> None:
        if attempt := self.attempt:
            attempt.task.cancel()
            await asyncio.wait([attempt.task])

    def paste(self, url: str) -> None:
        self._presenter().paste(url)

    def confirm(self, accept: bool) -> None:
        self._presenter().answer(accept)

    def _refusal(self, need: SignInNeeded) -> Refused:
        failure = self.failure or Problem("The last sign-in was not completed.")
        return Refused(f"{need.what} {failure.what}", (self._would_recur and failure.remedy) or need.remedy)

    def _presenter(self) -> Presenter:
        if not self.attempt:
            raise not_waiting(self._connection.profile)
        return self.attempt.presenter

    def _begin(self, wish: Wish, requester: Watcher | None) -> Attempt:
        attempt = self.attempt = Attempt(self._connection, wish, requester)
        self.failure, self._quiet_from = None, 0
        attempt.task.add_done_callback(lambda _: self._ended(attempt))
        self._connection.services.changed()
        return attempt

    def _ended(self, attempt: Attempt) -> None:
        self.attempt, self.failure = None, attempt.failure
        if self.failure:
            self._connection.log(f"sign-in failed: {self.failure.what}")
            was_shown = attempt.presenter.shown_at is not None
            self._would_recur = not was_shown or isinstance(self.failure, Locked)
            if was_shown or (attempt.wish.need and not isinstance(self.failure, Unavailable | Locked)):
                self._quiet_from = time.time()
            if was_shown and not attempt.task.cancelled():  # A hub that is stopping cancels, too.
                background.start(self._connection.keeper.locker.note(declined_at=self._quiet_from))
        self._connection.services.changed()
