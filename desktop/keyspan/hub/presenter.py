"""The user's side of one sign-in: what they are shown, and what they send back."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.hub.front_ends import Watcher
from keyspan.hub.services import Services
from keyspan.ipc.views import Phase, Progress, SignIn

if TYPE_CHECKING:
    from keyspan.auth.oauth.callback import Visit

_CONFIRM_SECONDS = 600
_REOPEN_AFTER_SECONDS = 10


class Presenter:
    def __init__(self, profile: ResolvedConnection, services: Services, reason: str, requester: Watcher | None) -> None:
        self.view = SignIn(phase=Phase.PREPARING, reason=reason)
        self.followers = [requester] if requester else []
        self.shown_at: float | None = None
        """When the user was given a link, if they were."""
        self._profile = profile
        self._services = services
        self._visit: Visit | None = None
        self._confirmation: asyncio.Future[bool] | None = None

    def show(self, view: SignIn) -> None:
        self.view = msgspec.structs.replace(view, reason=self.view.reason)
        for follower in self.followers:
            self._tell(follower)
        self._services.changed()

    def show_link(self, view: SignIn, visit: "Visit | None", *, in_tab: bool) -> None:
        self._visit, self.shown_at = visit, time.monotonic()
        self.show(view)
        if in_tab and not self._services.audience.open_link(view.url, next(iter(self.followers), None)):
            raise Problem("No browser could be opened.", f"Run: {self._profile.connect_command} --no-browser")

    def add_follower(self, follower: Watcher, *, in_tab: bool) -> None:
        """Someone who asks again after a while has probably closed the tab."""
        self.followers.append(follower)
        self._tell(follower)
        is_old = self.shown_at is not None and time.monotonic() - self.shown_at > _REOPEN_AFTER_SECONDS
        if in_tab and is_old and self.view.phase is Phase.WAITING:
            self._services.audience.open_link(self.view.url, follower)

    async def confirm_account(self, old: str, new: str) -> bool:
        self._confirmation = asyncio.get_running_loop().create_future()
        deadline = time.time() + _CONFIRM_SECONDS
        self.show(SignIn(phase=Phase.CONFIRMING, old_account=old, new_account=new, deadline=deadline))
        if self._visit:
            advice = f"Confirm the change in Keyspan, or run: {self._profile.connect_command}"
            self._visit.tell("neutral", "This is another account", advice)
        if not self.followers:
            await self._services.audience.summon_tray()
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._confirmation, _CONFIRM_SECONDS)
        return False

    def paste(self, url: str) -> None:
        if not self._visit:
            raise not_waiting(self._profile)
        self._visit.paste(url)

    def answer(self, accept: bool) -> None:
        if not self._confirmation or self._confirmation.done():
            raise not_waiting(self._profile)
        self._confirmation.set_result(accept)

    def _tell(self, follower: Watcher) -> None:
        follower.tell(Progress(connection=self._profile.name, sign_in=self.view))


def not_waiting(profile: ResolvedConnection) -> Problem:
    return Problem(f"No sign-in to {profile.name} is waiting for that.", "Start it again.")
