"""One sign-in, from discovery to a verified and stored credential."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.auth.record import Record, with_secrets
from keyspan.auth.revocation import tell_provider
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem, SignInNeeded, Unavailable, Unsupported
from keyspan.hub.front_ends import Watcher
from keyspan.hub.presenter import Presenter
from keyspan.hub.survey import Findings, Surveyor
from keyspan.ipc.views import Phase, SignIn
from keyspan.model import AuthMethod, Secrets
from keyspan.net.auth import RequestAuth
from keyspan.urls import KEY_SLOT

if TYPE_CHECKING:
    from keyspan.auth.oauth.flow import Flow
    from keyspan.hub.connection import Connection

Request = tuple[str, frozenset[str]]
"""An issuer and the scopes asked of it. Asking the same twice for one call cannot help."""


@dataclass(frozen=True, kw_only=True)
class Wish:
    profile: ResolvedConnection
    """As it will be saved, if the sign-in works."""
    secrets: Secrets = field(default_factory=Secrets)
    in_tab: bool = True
    device: bool = False
    need: SignInNeeded | None = None
    """Set if an assistant, and not the user, started it."""
    reason: str = ""
    tried: frozenset[Request] = frozenset()


class Attempt:
    def __init__(self, connection: "Connection", wish: Wish, requester: Watcher | None) -> None:
        self.wish = wish
        self.presenter = Presenter(wish.profile, connection.services, wish.reason, requester)
        self.asked: Request | None = None
        self._profile = wish.profile
        self._connection = connection
        self._keeper = connection.keeper
        self._services = connection.services
        self._surveyor = Surveyor(wish.profile, self._services.routing)
        self.task = background.start(self._run())

    @property
    def failure(self) -> Problem | None:
        """Why it failed, if it did. It must have finished."""
        if self.task.cancelled():
            return Problem("The sign-in was cancelled.")
        error = self.task.exception()
        if error is None or isinstance(error, Problem):
            return error
        return Problem("The sign-in failed inside Keyspan.", "See the hub's log, and please report it.")

    async def _run(self) -> None:
        steps = {
            AuthMethod.OAUTH: self._as_person,
            AuthMethod.CLIENT_CREDENTIALS: self._as_client,
            AuthMethod.KEY: self._with_key,
        }
        try:
            record = with_secrets(await self._keeper.locker.basis(self._profile), self.wish.secrets)
            await steps[self._profile.entry.way](record)
        finally:
            await self._surveyor.endpoint.close()

    async def _with_key(self, record: Record) -> None:
        if not record.api_key and (KEY_SLOT in self._profile.entry.url or not record.headers):
            raise Problem(f"{self._profile.name} needs a key.", f"Run: {self._profile.connect_command}")
        await self._services.vault.unlock()
        await self._finish(record, await self._verify(record))

    async def _as_client(self, record: Record) -> None:
        await self._services.vault.unlock()
        oauth = await self._keeper.renewer.oauth(record, profile=self._profile)
        record = record.with_grant(await oauth.client_credentials())
        await self._finish(record, await self._verify(record))

    async def _as_person(self, record: Record) -> None:
        flow = await (self._discover(record, self.wish.need) if self.wish.need else self._look_around(record))
        if isinstance(flow, Findings):
            return await self._accept(record, flow, another_account=False)
        await self._services.vault.unlock()  # Before the browser, so that nobody consents in vain.
        try:
            return await self._authorize(flow, record)
        except Problem as problem:
            if not (moved := await self._new_issuer(flow, record, problem)):
                raise
        return await self._authorize(moved, record)

    async def _look_around(self, record: Record) -> "Flow | Findings":
        """Return how to sign in or, if the server needs no sign-in, what it offers. A wrong URL fails here."""
        provider, entry = self._profile.provider, self._profile.entry
        if provider.ways:
            background.start(background.preload("keyspan.auth.oauth.browser"))
        try:
            findings = await self._surveyor.survey(RequestAuth(record.headers), signed_in=False)
        except SignInNeeded as need:
            return await self._discover(record, need)
        except Problem as refusal:  # Not every server that wants a sign-in says so with a 401.
            if not (
                isinstance(refusal, Unavailable) or (isinstance(refusal, Unsupported) and not self._profile.provider_id)
            ):
                with suppress(Problem):
                    return await self._discover(record, None)
            raise
        if record.grant or provider.tools.open or entry.client_id or entry.issuer:
            return await self._discover(record, None)
        if provider.ways:  # Listing is open, but calls may not be.
            with suppress(Problem):
                return await self._discover(record, None)
        return findings

    async def _discover(self, record: Record, need: SignInNeeded | None) -> "Flow":
        provider = self._profile.provider
        if provider.ways and AuthMethod.OAUTH not in provider.ways:
            flag = "--api-key" if AuthMethod.KEY in provider.ways else "--client-credentials"
            raise Problem(f"{provider.title} has no sign-in by browser.", f"Connect with {flag}.")
        await background.preload("keyspan.auth.oauth.browser")
        from keyspan.auth.oauth.client import OAuth
        from keyspan.auth.oauth.flow import Flow

        url = self._connection.endpoint.url if self.wish.need else self._surveyor.endpoint.url
        oauth = OAuth(self._profile, record, await self._services.routing(), url, need)
        discovery = await oauth.discover()
        scopes = await oauth.scopes(discovery)
        self.asked = discovery.authorization_server.issuer, frozenset(scopes)
        if need and self.asked in self.wish.tried:
            raise Problem("Signing in again did not help.", "Check what your account may do at the provider.")
        show = partial(self.presenter.show_link, in_tab=self.wish.in_tab)
        return Flow(
            oauth=oauth, discovery=discovery, scopes=scopes, registrations=self._services.registrations, show=show
        )

    async def _new_issuer(self, flow: "Flow", record: Record, failure: Problem) -> "Flow | None":
        """A server that refuses a new token may have just moved to another issuer."""
        if isinstance(need := failure.__cause__, SignInNeeded):
            with suppress(Problem):
                if (found := await self._discover(record, need)).issuer != flow.issuer:
                    return found
        return None

    async def _authorize(self, flow: "Flow", record: Record) -> None:
        from keyspan.auth.oauth import browser as browser_flow
        from keyspan.auth.oauth import device as device_flow

        callbacks = self._services.callbacks
        async with device_flow.sign_in(flow) if self.wish.device else browser_flow.sign_in(flow, callbacks) as given:
            new, is_another = record.with_grant(given.grant), False
            try:
                findings = await self._verify(new)
                if not self._profile.provider.account:
                    findings.account_id, findings.account = given.account_id, given.account
                is_another = self._is_another_account(findings)
                await self._finish(new, findings)
            except BaseException:
                # The provider may count two sign-ins to one account as one grant, and end the good one too.
                if is_another or not record.grant:
                    background.start(tell_provider(self._keeper, new))
                raise

    async def _verify(self, record: Record) -> Findings:
        self.presenter.show(SignIn(phase=Phase.VERIFYING))
        try:
            return await self._surveyor.survey(record.proof(self._profile))
        except Problem as problem:
            what, remedy = (
                ("key", "Check the key.") if record.way is AuthMethod.KEY else ("new token", "Check the scopes.")
            )
            raise Problem(
                f"The {what} could not list the server's tools, so it was not kept. {record.redact(problem.what)}",
                problem.remedy or remedy,
            ) from problem

    def _is_another_account(self, findings: Findings) -> bool:
        """One that should have been named, and was not, counts as another."""
        old = self._keeper.locker.standing.account_id
        return bool(old and (findings.account_id or self._profile.provider.account) and findings.account_id != old)

    async def _finish(self, record: Record, findings: Findings) -> None:
        old, is_another = self._keeper.locker.standing.account, self._is_another_account(findings)
        if is_another and not await self.presenter.confirm_account(old, findings.account or "an unknown account"):
            raise Problem(
                f"That is another account than {old}, so {self._profile.name} was left as it was.",
                "To hold both, connect again with a new --name.",
            )
        await self._accept(record, findings, another_account=is_another)

    async def _accept(self, record: Record, findings: Findings, *, another_account: bool) -> None:
        """It is too late to cancel, and whoever tries must wait: a revocation may not be overtaken by this."""
        work = background.start(self._connection.accept(self.wish, record, findings, another_account=another_account))
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        work.result()
