"""One sign-in, from discovery to verified and stored credentials."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.auth import oauth
from keyspan.auth.record import Record, with_secrets
from keyspan.auth.secrets.store import SecretStore
from keyspan.auth.state import Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem, SignInNeeded, Unavailable, Unsupported
from keyspan.hub.connection import Change, Connection
from keyspan.hub.sign_in.probe import FixedCredentials, ProbeResult, probe
from keyspan.hub.sign_in.progress import SignInProgress
from keyspan.ipc.views import Phase, SignIn
from keyspan.mcp.initialize import OWN_REQUEST
from keyspan.mcp.protocol import FEATURES
from keyspan.model import AuthMethod, Secrets
from keyspan.net.auth import RequestAuth
from keyspan.net.route import Routing
from keyspan.upstream.endpoint import Endpoint
from keyspan.upstream.list_cache import client_key
from keyspan.urls import KEY_SLOT

if TYPE_CHECKING:
    from keyspan.auth.oauth.callback import CallbackServer
    from keyspan.auth.oauth.flow import Flow, Registrations

Asked = tuple[str, frozenset[str]]
"""An issuer and the scopes asked of it. Asking the same twice for one call cannot help."""


@dataclass(frozen=True, kw_only=True)
class SignInRequest:
    """What a sign-in is for. `config` is what will be saved if it works."""

    config: ResolvedConnection
    secrets: Secrets = field(default_factory=Secrets)
    in_tab: bool = True
    device: bool = False
    need: SignInNeeded | None = None
    """Set if an assistant, and not the user, started it."""
    reason: str = ""
    tried: frozenset[Asked] = frozenset()


@dataclass
class OAuthState:
    """What all sign-ins share. Its OAuth parts are slow to import, so they are made on first use."""

    secrets: SecretStore
    routing: Routing

    @cached_property
    def callbacks(self) -> "CallbackServer":
        """The listener that browsers are redirected to."""
        from keyspan.auth.oauth.callback import CallbackServer

        return CallbackServer()

    @cached_property
    def registrations(self) -> "Registrations":
        """The clients that Keyspan has registered."""
        from keyspan.auth.oauth.flow import Registrations

        return Registrations(self.secrets)


class Attempt:
    """Runs one sign-in as `task`. Nothing is saved until the server has accepted the new credentials."""

    def __init__(
        self, connection: Connection, request: SignInRequest, progress: SignInProgress, shared: OAuthState
    ) -> None:
        self.connection = connection
        self.request = request
        self.progress = progress
        self.asked: Asked | None = None
        self._config = request.config
        self._authenticator = connection.authenticator
        self._shared = shared
        self._credentials = FixedCredentials()
        limits = connection.account.endpoint.limits
        self._endpoint = Endpoint(self._config.entry.url, self._credentials, shared.routing, limits)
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
        config = self._config
        try:
            record = with_secrets(await self._authenticator.record_for(config), self.request.secrets)
            if record.way is AuthMethod.OAUTH:
                return await self._sign_in_user(record)
            has_key = record.api_key or (record.headers and KEY_SLOT not in config.entry.url)
            if record.way is AuthMethod.KEY and not has_key:
                raise Problem(f"{config.name} needs a key.", action=config.sign_in)
            await self._shared.secrets.unlock()
            if record.way is AuthMethod.CLIENT_CREDENTIALS:
                client = await oauth.open_client(config, record, self._shared.routing, is_new_sign_in=True)
                record = record.with_grant(await client.client_credentials())
            return await self._confirm_and_store(record, await self._verify(record))
        finally:
            await self._endpoint.close()

    async def _sign_in_user(self, record: Record) -> None:
        need = self.request.need
        flow = await (self._discover(record, need) if need else self._try_signed_out(record))
        if isinstance(flow, ProbeResult):
            return await self._store(record, flow, is_another_account=False)
        await self._shared.secrets.unlock()  # Before the browser, so that nobody consents in vain.
        try:
            return await self._authorize(flow, record)
        except Problem as problem:
            if not (moved := await self._new_issuer(flow, record, problem)):
                raise
        return await self._authorize(moved, record)

    async def _try_signed_out(self, record: Record) -> "Flow | ProbeResult":
        """Return how to sign in or, if the server needs no sign-in, what it offers. A wrong URL fails here."""
        config, provider = self._config, self._config.provider
        if provider.ways:
            background.start(background.preload("keyspan.auth.oauth.browser"))
        try:
            self._credentials.auth = RequestAuth(record.headers)
            result = await probe(self._endpoint, self.connection, None)
        except SignInNeeded as need:
            return await self._discover(record, need)
        except Problem as refusal:  # Not every server that wants a sign-in says so with a 401.
            if not (isinstance(refusal, Unavailable) or (isinstance(refusal, Unsupported) and not config.provider_id)):
                with suppress(Problem):
                    return await self._discover(record, None)
            raise
        if record.grant or provider.tools.open or config.entry.client_id or config.entry.issuer:
            return await self._discover(record, None)
        if provider.ways:  # Listing is open, but calls may not be.
            with suppress(Problem):
                return await self._discover(record, None)
        return result

    async def _discover(self, record: Record, need: SignInNeeded | None) -> "Flow":
        provider, shared = self._config.provider, self._shared
        if provider.ways and AuthMethod.OAUTH not in provider.ways:
            flag = "--api-key" if AuthMethod.KEY in provider.ways else "--client-credentials"
            raise Problem(f"{provider.title} has no sign-in by browser.", f"Connect with {flag}.")
        await background.preload("keyspan.auth.oauth.browser")
        from keyspan.auth.oauth.flow import Flow

        url = (self.connection.account.endpoint if self.request.need else self._endpoint).url
        challenge = need.challenge if need else None
        client = await oauth.open_client(
            self._config, record, shared.routing, server_url=url, challenge=challenge, is_new_sign_in=True
        )
        discovery = await client.discover()
        scopes = await client.scopes(discovery)
        self.asked = discovery.authorization_server.issuer, frozenset(scopes)
        if need and self.asked in self.request.tried:
            raise Problem("Signing in again did not help.", "Check what your account may do at the provider.")
        show = partial(self.progress.show_link, in_tab=self.request.in_tab)
        return Flow(oauth=client, discovery=discovery, scopes=scopes, registrations=shared.registrations, show=show)

    async def _new_issuer(self, flow: "Flow", record: Record, failure: Problem) -> "Flow | None":
        """Return another flow, if the server refused a new token because it has just moved to another issuer."""
        if isinstance(need := failure.__cause__, SignInNeeded):
            with suppress(Problem):
                if (found := await self._discover(record, need)).issuer != flow.issuer:
                    return found
        return None

    async def _authorize(self, flow: "Flow", record: Record) -> None:
        from keyspan.auth.oauth import browser, device

        callbacks = self._shared.callbacks
        async with device.sign_in(flow) if self.request.device else browser.sign_in(flow, callbacks) as given:
            new, is_another = record.with_grant(given.grant), False
            try:
                result = await self._verify(new)
                if not self._config.provider.account:
                    result.account_id, result.account = given.account_id, given.account
                is_another = self._is_another_account(result)
                await self._confirm_and_store(new, result)
            except BaseException:
                # The provider may count two sign-ins to one account as one grant, and end the good one too.
                if is_another or not record.grant:
                    background.start(self._authenticator.revoke_at_provider(new))
                raise

    async def _verify(self, record: Record) -> ProbeResult:
        self.progress.show(SignIn(phase=Phase.VERIFYING))
        self._credentials.auth = record.auth(self._config)
        try:
            return await probe(self._endpoint, self.connection, self._config.provider)
        except Problem as problem:
            name, part = ("key", "key") if record.way is AuthMethod.KEY else ("new token", "scopes")
            what = f"The {name} could not list the server's tools, so it was not kept. {record.redact(problem.what)}"
            raise Problem(what, problem.advice if problem.remedy else f"Check the {part}.", problem.action) from problem

    def _is_another_account(self, result: ProbeResult) -> bool:
        """Whether the account has changed. One that should have been named, and was not, counts as another."""
        old = self._authenticator.state.account_id
        return bool(old and (result.account_id or self._config.provider.account) and result.account_id != old)

    async def _confirm_and_store(self, record: Record, result: ProbeResult) -> None:
        old, is_another = self._authenticator.state.account, self._is_another_account(result)
        if is_another and not await self.progress.confirm_account(old, result.account or "an unknown account"):
            what = f"That is another account than {old}, so {self._config.name} was left as it was."
            raise Problem(what, "To hold both, connect again with a new --name.")
        await self._store(record, result, is_another_account=is_another)

    async def _store(self, record: Record, result: ProbeResult, *, is_another_account: bool) -> None:
        """Put the sign-in in force. It cannot be cancelled now, so that a revocation is never overtaken by it."""
        connection, authenticator = self.connection, self._authenticator
        work = background.start(
            authenticator.store_verified(
                record,
                partial(self._switch, result, is_another_account),
                is_another_account=is_another_account,
                account_id=result.account_id,
                account=result.account,
                used=authenticator.state.used or not self.request.need,
            )
        )
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        work.result()
        connection.advice = None
        connection.log("connected" if authenticator.state.status is Status.OPEN else "signed in")

    def _switch(self, result: ProbeResult, is_another_account: bool) -> None:
        connection, need = self.connection, self.request.need
        connection.switch(self._config, is_another_account=is_another_account)
        connection.account.lists.outdate(*FEATURES)
        connection.account.endpoint.report(None)
        for method, raw in result.lists.items():
            saved = connection.account.lists.put(method, client_key(None, OWN_REQUEST), raw, time.time())
            if method == "tools/list":
                connection.observe(saved.result)
        if result.spaces is not None:
            with suppress(Problem):  # If config.toml cannot take a lone space, the user is told on choosing it.
                connection.set_spaces(result.spaces)
        if not need or need.missing_scope is None:  # A further scope leaves sessions as they are.
            connection.tell_clients(Change.CREDENTIALS)
        connection.tell_clients(Change.LISTS)
