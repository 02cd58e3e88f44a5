"""One sign-in, from discovery to a verified and stored credential."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec

from keyspan import background
from keyspan.auth.record import Record, blank, with_secrets
from keyspan.auth.revocation import tell_provider
from keyspan.channel.requests import Secrets
from keyspan.channel.views import Phase, Progress, SignIn, Way
from keyspan.connections.profile import Profile
from keyspan.errors import NotMcp, Outage, Problem, SignInNeeded
from keyspan.hub.audience import Watcher
from keyspan.hub.survey import Findings, Surveyor

if TYPE_CHECKING:
    from keyspan.auth.callback import Visit
    from keyspan.auth.flow import Flow
    from keyspan.hub.connection import Connection

_CONFIRM_SECONDS = 600

Request = tuple[str, frozenset[str]]
"""An issuer and the scopes asked of it. Asking the same twice for one call cannot help."""


@dataclass(frozen=True, kw_only=True)
class Wish:
    profile: Profile
    """As it will be saved, if the sign-in works."""
    secrets: Secrets = field(default_factory=Secrets)
    browser: bool = True
    device: bool = False
    need: SignInNeeded | None = None
    """Set if an assistant, and not the user, started it."""
    reason: str = ""
    tried: frozenset[Request] = frozenset()


class Attempt:
    def __init__(self, connection: "Connection", wish: Wish, requester: Watcher | None) -> None:
        self.wish = wish
        self.view = SignIn(phase=Phase.PREPARING, reason=wish.reason)
        self.followers = [requester] if requester else []
        self.asked: Request | None = None
        self.shown_at: float | None = None
        self.visit: Visit | None = None
        self.confirmation: asyncio.Future[bool] | None = None
        self._connection = connection
        self._services = connection.services
        self._surveyor = Surveyor(wish.profile, self._services.routing)
        self.task = background.start(self._run())

    async def _run(self) -> None:
        profile = self.wish.profile
        try:
            stored = await self._connection.keeper.locker.stored()
            record = with_secrets(stored if stored and stored.fits(profile) else blank(profile), self.wish.secrets)
            if profile.entry.way is Way.OAUTH:
                return await self._as_person(record)
            await self._services.vault.unlock()
            if profile.entry.way is Way.CLIENT_CREDENTIALS:
                grant = await (
                    await self._connection.keeper.renewer.oauth(record, profile=profile)
                ).client_credentials()
                record = record.with_grant(grant)
            elif not record.api_key and not record.headers:
                raise Problem(f"{profile.name} needs a key.", f"Run: {profile.connect_command}")
            return await self._finish(record, await self._verify(record))
        finally:
            await self._surveyor.endpoint.close()

    async def _as_person(self, record: Record) -> None:
        profile, need = self.wish.profile, self.wish.need
        loading = background.start(background.preload("keyspan.auth.browser_flow")) if profile.provider.ways else None
        signed_out: Findings | Problem | None = None
        if not need:
            signed_out = await self._try_signed_out(record)
            need = signed_out if isinstance(signed_out, SignInNeeded) else None
        is_open = isinstance(signed_out, Findings) and not profile.provider.tools.open and not record.grant
        try:
            if is_open and not loading:
                raise NotMcp("It needs no sign-in.")
            flow = await self._discover(record, need)
        except Problem as problem:
            if is_open and isinstance(signed_out, Findings):
                return await self._connection.accept(self.wish, None, signed_out, another_account=False)
            raise signed_out if isinstance(signed_out, Problem) and not need else problem from None
        await self._services.vault.unlock()  # Before the browser, so that nobody consents in vain.
        try:
            return await self._authorize(flow, record)
        except Problem as problem:
            issuer = flow.discovery.authorization_server.issuer
            if isinstance(problem.__cause__, SignInNeeded):  # The server may have just moved to another issuer.
                with suppress(Problem):
                    flow = await self._discover(record, problem.__cause__)
            if flow.discovery.authorization_server.issuer == issuer:
                raise
        return await self._authorize(flow, record)

    async def _authorize(self, flow: "Flow", record: Record) -> None:
        from keyspan.auth import browser_flow, device_flow

        signing_in = (
            device_flow.sign_in(flow) if self.wish.device else browser_flow.sign_in(flow, self._services.callbacks)
        )
        async with signing_in as authorized:
            new = record.with_grant(authorized.grant)
            try:
                findings = await self._verify(new)
            except Problem:
                if not record.grant:  # Otherwise the provider may count both as one grant, and end the good one too.
                    await tell_provider(self._connection.keeper, new)
                raise
            if not self.wish.profile.provider.account:
                findings.account_id, findings.account = authorized.account_id, authorized.account
            return await self._finish(new, findings)

    async def _try_signed_out(self, record: Record) -> Findings | Problem:
        """This finds a wrong URL before a tab opens. A listed provider's URL is right, however it refuses."""
        try:
            return await self._surveyor.survey(record.headers, signed_in=False)
        except Problem as problem:
            if isinstance(problem, Outage) or (isinstance(problem, NotMcp) and not self.wish.profile.provider_id):
                raise
            return problem

    async def _discover(self, record: Record, need: SignInNeeded | None) -> "Flow":
        await background.preload("keyspan.auth.browser_flow")
        from keyspan.auth.flow import Flow
        from keyspan.auth.oauth import OAuth

        url = self._connection.endpoint.url if self.wish.need else self._surveyor.endpoint.url
        oauth = OAuth(self.wish.profile, record, await self._services.routing(), url, need)
        discovery = await oauth.discover()
        scopes = await oauth.scopes(discovery)
        self.asked = discovery.authorization_server.issuer, frozenset(scopes)
        if need and self.asked in self.wish.tried:
            raise Problem("Signing in again did not help.", "Check what your account may do at the provider.")
        registrations = self._services.registrations
        return Flow(oauth=oauth, discovery=discovery, scopes=scopes, registrations=registrations, show=self._show_link)

    async def _verify(self, record: Record) -> Findings:
        self._show(SignIn(phase=Phase.VERIFYING))
        what = "key" if record.way is Way.KEY else "new token"
        try:
            return await self._surveyor.survey(record.request_headers(self.wish.profile))
        except Problem as problem:
            remedy = problem.remedy or ("Check it, and try again." if record.way is Way.KEY else "Check the scopes.")
            raise Problem(
                f"The {what} could not list the server's tools, so it was not kept. {problem.what}", remedy
            ) from problem

    async def _finish(self, record: Record, findings: Findings) -> None:
        old = self._connection.keeper.locker.standing
        knowable = findings.account_id or self.wish.profile.provider.account
        another = bool(old.account_id and knowable and findings.account_id != old.account_id)
        if another and not await self._confirm(old.account, findings.account or "an unknown account"):
            await tell_provider(self._connection.keeper, record)
            raise Problem(
                f"That is another account than {old.account}, so {self.wish.profile.name} was left as it was.",
                "To hold both, connect again with a new --name.",
            )
        accepting = self._connection.accept(self.wish, record, findings, another_account=another)
        await background.join(background.start(accepting))  # Too late to cancel: half of it would be worse than all.

    async def _confirm(self, old: str, new: str) -> bool:
        self.confirmation = asyncio.get_running_loop().create_future()
        deadline = time.time() + _CONFIRM_SECONDS
        self._show(SignIn(phase=Phase.CONFIRMING, old_account=old, new_account=new, deadline=deadline))
        if self.visit:
            command = self.wish.profile.connect_command
            self.visit.tell("neutral", "This is another account", f"Confirm the change in Keyspan, or run: {command}")
        if not self.followers:
            await self._services.audience.summon_tray()
        with suppress(TimeoutError):
            return await asyncio.wait_for(self.confirmation, _CONFIRM_SECONDS)
        return False

    def _show_link(self, view: SignIn, visit: "Visit | None") -> None:
        self.visit, self.shown_at = visit, time.monotonic()
        self._show(view)
        opener = self.followers[0] if self.followers else None
        if self.wish.browser and not self.wish.device and not self._services.audience.open_link(view.url, opener):
            raise Problem("No browser could be opened.", f"Run: {self.wish.profile.connect_command} --no-browser")

    def _show(self, view: SignIn) -> None:
        self.view = msgspec.structs.replace(view, reason=self.wish.reason)
        for follower in self.followers:
            follower.tell(Progress(connection=self.wish.profile.name, sign_in=self.view))
        self._services.changed()
