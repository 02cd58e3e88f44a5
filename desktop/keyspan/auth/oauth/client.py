"""Runs the SDK's OAuth steps on Keyspan's records."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import httpx2
from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Challenge,
    Discovery,
    OAuthError,
    OAuthSteps,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
)

from keyspan.auth.oauth.errors import explain, refresh_failure
from keyspan.auth.oauth.send_once import SendOnce
from keyspan.auth.record import Client, Grant, Record
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem, SignInNeeded
from keyspan.net.private import ServerLocation
from keyspan.net.route import Route
from keyspan.net.sdk_transport import Transport
from keyspan.text import one_line
from keyspan.urls import host, same_origin

STEPS = OAuthSteps()
_OFFLINE = "offline_access"
_REFRESH_WAITS = 10
"""The SDK waits 30 seconds for a reply, which may hold the only live refresh token. Unlike a deadline, a number of
waits is not used up while the machine sleeps."""


@dataclass(frozen=True)
class OAuthClient:
    """Talks to one connection's authorization server."""

    config: ResolvedConnection
    record: Record
    route: Route
    server_url: str
    challenge: dict[str, str] | None = None
    """The parameters of the server's Bearer challenge, if one led here."""
    before_send: Callable[[], Awaitable[None]] | None = None
    is_new_sign_in: bool = False

    @cached_property
    def _location(self) -> ServerLocation:
        grant = None if self.is_new_sign_in else self.record.grant
        return ServerLocation(grant.server_is_private if grant else None)

    def http_client(self) -> httpx2.AsyncClient:
        """Return an HTTP client that uses the route, and keeps to public addresses."""
        return _http_client(self._transport())

    def _transport(self) -> Transport:
        chosen = [self.server_url, *filter(None, [self.config.entry.issuer])]
        return Transport(
            route=self.route,
            chosen=chosen,
            server_headers=self.record.headers,
            location=self._location,
            before_send=self.before_send,
        )

    def context(self, **settings: Any) -> StepContext:
        """Return the SDK's context for this connection, with further `ServerSettings`."""
        entry = self.config.entry
        no_resource = {"resource": None} if entry.resource == "" else {}
        try:
            chosen = ServerSettings(
                issuer=entry.issuer,
                resource=entry.resource or None,
                scopes=entry.scopes or self.config.provider.default_scopes,
                authorization_params={**entry.authorize_params, **no_resource},
                token_params=no_resource,
                # Entra ID's metadata names a template as its issuer, and does not mention PKCE.
                skip_issuer_metadata_validation=bool(entry.issuer),
                assume_pkce_support=bool(entry.issuer),
                **settings,
            )
        except ValueError as error:
            raise Problem(f"The settings of {self.config.name} are not valid: {error}.", "Correct them.") from None
        return replace(
            self._bare_context(),
            settings=chosen,
            challenge=None if self.challenge is None else Challenge(server_url=self.server_url, params=self.challenge),
            tokens=self._tokens(self.record.grant) if self.record.grant else None,
        )

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn the SDK's errors into Problems."""
        try:
            yield
        except OAuthError as error:
            raise explain(error, self.config, self.record) from None

    async def discover(self) -> Discovery:
        """Fetch the server's and its authorization server's metadata."""
        with self.translating_errors():
            return await STEPS.discover(self.context())

    async def scopes(self, discovery: Discovery) -> list[str]:
        """Return the scopes to ask for."""
        scopes = await STEPS.select_scopes(self.context(), discovery)
        # The user chose what may be done, not to be signed out every hour.
        if self.config.entry.scopes and _OFFLINE in discovery.authorization_server.scopes_supported:
            scopes.append(_OFFLINE)
        return list(dict.fromkeys(scopes))

    def own_client(self, issuer: str) -> RegisteredClient | None:
        """Return the client that the user registered, if they did."""
        if not (client_id := self.config.entry.client_id):
            return None
        bound = self.record.client_issuer
        if bound and bound != issuer and not self.config.entry.issuer:
            raise Problem(
                f"The server now signs in at {host(issuer)}, but your client was registered at {host(bound)}.",
                "Register one there, and connect with its --client-id.",
            )
        return self.sdk_client(Client(id=client_id, kind="pre_registered"), issuer)

    def sdk_client(self, client: Client, issuer: str) -> RegisteredClient:
        """Return a stored client as the SDK takes it."""
        is_own = client.kind == "pre_registered" and client.id == self.config.entry.client_id
        secret = self.record.client_secret if is_own else client.secret
        key = self.record.private_key if is_own else None
        method = client.auth_method if client.auth_method not in ("none", "private_key_jwt") else None
        return RegisteredClient(
            issuer=issuer,
            client_id=client.id,
            kind=client.kind,
            client_secret=secret,
            client_secret_expires_at=client.expires_at,
            assertion_provider=_signer(client.id, key) if key else None,
            token_endpoint_auth_method=(method if is_own else client.auth_method) if secret or key else "none",
        )

    def grant(self, tokens: Tokens, client: RegisteredClient, *, first: bool = True) -> Grant:
        """Return the tokens as Keyspan keeps them, if their issuer is to be trusted."""
        server = tokens.authorization_server
        self._check_issuer(tokens.extra.get("issuer"), server.issuer, first)
        return Grant(
            access_token=tokens.access_token,
            refresh_token=tokens.refresh_token,
            issued_at=tokens.issued_at,
            expires_at=tokens.expires_at,
            scopes=list(tokens.scopes),
            requested_scopes=list(tokens.requested_scopes),
            resource=None if self.config.entry.resource == "" else tokens.resource,
            issuer=server.issuer,
            token_endpoint=server.token_endpoint,
            revocation_endpoint=server.revocation_endpoint,
            auth_methods=list(server.token_endpoint_auth_methods_supported),
            client=stored_client(client, (tokens.client or client).token_endpoint_auth_method),
            server_is_private=self._location.is_private,
        )

    async def refresh(self, grant: Grant) -> Grant:
        """Return new tokens. Raises SignInNeeded if refused, MayHaveRun if no reply came, and else Unavailable."""
        tokens = self._tokens(grant)
        assert tokens.client
        transport = SendOnce(self._transport())
        context = replace(self._bare_context(), http_client_factory=lambda: _http_client(transport))
        try:
            for waits_left in reversed(range(_REFRESH_WAITS)):
                try:
                    refreshed = await STEPS.refresh(context, tokens)
                    break
                except OAuthError as error:
                    if error.reason != "timeout" or not waits_left:
                        raise refresh_failure(error, self.config, self.record) from None
        finally:
            transport.cancel()
        try:
            return self.grant(refreshed, tokens.client, first=False)
        except Problem as problem:
            raise SignInNeeded(problem.what) from None

    async def client_credentials(self) -> Grant:
        """Return tokens from the client credentials grant."""
        discovery = await self.discover()
        client = self.own_client(discovery.authorization_server.issuer)
        if not client or not (client.client_secret or client.assertion_provider):
            raise Problem("Client credentials need a secret or a key.", "Give --client-secret or --private-key FILE.")
        context = self.context(client=client)
        scopes = discovery.scopes if context.settings.scopes is None else context.settings.scopes
        with self.translating_errors():
            tokens = await STEPS.request_tokens(context, discovery, client, scopes, grant_type="client_credentials")
        return self.grant(tokens, client)

    async def revoke(self, grant: Grant) -> bool:
        """Revoke a grant. Return False if the provider offers no way to."""
        tokens = self._tokens(grant)
        with self.translating_errors():
            revoked = await STEPS.revoke(self._bare_context(), tokens)
        if revoked and grant.refresh_token:
            try:  # Not every provider ends the access token with the refresh token, and not every one can.
                await STEPS.revoke(self._bare_context(), tokens.model_copy(update={"refresh_token": None}))
            except (OAuthError, Problem):
                return True
        return revoked

    def _bare_context(self) -> StepContext:
        """Return a context with no settings, since a grant is refreshed and revoked where it was issued."""
        return StepContext(server_url=self.server_url, client_name="Keyspan", http_client_factory=self.http_client)

    def _tokens(self, grant: Grant) -> Tokens:
        return Tokens(
            access_token=grant.access_token,
            refresh_token=grant.refresh_token,
            scopes=tuple(grant.scopes),
            requested_scopes=tuple(grant.requested_scopes),
            resource=grant.resource,
            client=self.sdk_client(grant.client, grant.issuer),
            authorization_server=AuthorizationServerMetadata(
                issuer=grant.issuer,
                token_endpoint=grant.token_endpoint,
                revocation_endpoint=grant.revocation_endpoint,
                token_endpoint_auth_methods_supported=tuple(grant.auth_methods),
            ),
        )

    def _check_issuer(self, named: object, discovered: str, first: bool) -> None:
        must_be_server = self.config.provider.tokens.issuer_is_server
        if named is None:
            trusted = not (must_be_server and first)
        else:
            trusted = str(named).rstrip("/") == discovered.rstrip("/")
            trusted &= not must_be_server or same_origin(str(named), self.server_url)
        if not trusted:
            raise Problem(
                f"The token names {one_line(str(named or 'nobody'))} as its issuer, which is a mismatch for "
                f"{host(self.server_url)}, so Keyspan did not trust it.",
                "Check the URL, or tell the provider.",
            )


def _http_client(transport: httpx2.AsyncBaseTransport) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=transport, trust_env=False)


def stored_client(client: RegisteredClient, auth_method: str | None) -> Client:
    """Return one of the SDK's clients as Keyspan stores it."""
    secret = client.client_secret if client.kind == "dynamic" else None
    ends = [client.client_secret_expires_at, client.extra.get("client_id_expires_at")]
    end = min((moment for moment in ends if isinstance(moment, int | float) and moment > 0), default=None)
    return Client(id=client.client_id, kind=client.kind, secret=secret, auth_method=auth_method, expires_at=end)


def _signer(client_id: str, pem: str) -> Callable[[str], Awaitable[str]]:
    from keyspan.auth.oauth.assertions import signer  # Slow to import, and few connections need it.

    return signer(client_id, pem)
