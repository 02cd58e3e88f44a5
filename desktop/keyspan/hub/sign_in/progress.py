"""The user's side of one sign-in: what they are shown, and what they send back."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.hub.front_ends import FrontEnd, FrontEnds
from keyspan.ipc.views import Phase, Progress, SignIn

if TYPE_CHECKING:
    from keyspan.auth.oauth.callback import PendingRedirect

_CONFIRM_SECONDS = 600
_REOPEN_AFTER_SECONDS = 10


class SignInProgress:
    """Shows a sign-in to the front ends that follow it, and takes their input."""

    def __init__(
        self,
        config: ResolvedConnection,
        reason: str,
        requester: FrontEnd | None,
        front_ends: FrontEnds,
        on_change: Callable[[], None],
    ) -> None:
        self.view = SignIn(phase=Phase.PREPARING, reason=reason)
        self.followers = [requester] if requester else []
        self.shown_at: float | None = None
        """When the user was given a link, if they were."""
        self._config = config
        self._front_ends = front_ends
        self._on_change = on_change
        self._redirect: PendingRedirect | None = None
        self._confirmation: asyncio.Future[bool] | None = None

    def show(self, view: SignIn) -> None:
        """Move to another phase."""
        self.view = msgspec.structs.replace(view, reason=self.view.reason)
        for follower in self.followers:
            self._send(follower)
        self._on_change()

    def show_link(self, view: SignIn, redirect: "PendingRedirect | None", *, in_tab: bool) -> None:
        """Give the user the sign-in link, and open it if they want a tab."""
        self._redirect, self.shown_at = redirect, time.monotonic()
        self.show(view)
        if in_tab and not self._front_ends.open_link(view.url, next(iter(self.followers), None)):
            raise Problem("No browser could be opened.", f"Run: {self._config.sign_in.command} --no-browser")

    def add_follower(self, follower: FrontEnd, *, in_tab: bool) -> None:
        """Add a front end. Someone who asks again after a while has probably closed the tab, so it is opened again."""
        self.followers.append(follower)
        self._send(follower)
        is_old = self.shown_at is not None and time.monotonic() - self.shown_at > _REOPEN_AFTER_SECONDS
        if in_tab and is_old and self.view.phase is Phase.WAITING:
            self._front_ends.open_link(self.view.url, follower)

    async def confirm_account(self, old: str, new: str) -> bool:
        """Ask the user whether to switch to another account."""
        self._confirmation = asyncio.get_running_loop().create_future()
        deadline = time.time() + _CONFIRM_SECONDS
        self.show(SignIn(phase=Phase.CONFIRMING, old_account=old, new_account=new, deadline=deadline))
        if self._redirect:
            advice = f"Confirm the change in Keyspan, or run: {self._config.sign_in.command}"
            self._redirect.respond("neutral", "This is another account", advice)
        if not self.followers:
            await self._front_ends.find_tray()
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._confirmation, _CONFIRM_SECONDS)
        return False

    def paste(self, url: str) -> None:
        """Take the URL at which a browser on another machine ended up."""
        if not self._redirect:
            raise not_waiting(self._config.name)
        self._redirect.paste(url)

    def answer(self, accept: bool) -> None:
        """Take the answer to `confirm_account`."""
        if not self._confirmation or self._confirmation.done():
            raise not_waiting(self._config.name)
        self._confirmation.set_result(accept)

    def _send(self, follower: FrontEnd) -> None:
        follower.send(Progress(connection=self._config.name, sign_in=self.view))


def not_waiting(name: str) -> Problem:
    """Return the failure for input that no sign-in expects."""
    return Problem(f"No sign-in to {name} is waiting for that.", "Start it again.")
