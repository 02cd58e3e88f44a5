"""What the authorization code flow and the device grant share: the client to use, and the result."""

import asyncio
import base64
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
from mcp.client.oauth import Discovery, RegisteredClient, Tokens

from keyspan.auth.oauth.callback import PendingRedirect
from keyspan.auth.oauth.client import STEPS, OAuthClient, stored_client
from keyspan.auth.record import Client, Grant, Stored
from keyspan.auth.secrets.index import RegistrationHistory
from keyspan.auth.secrets.store import SecretStore
from keyspan.errors import Problem
from keyspan.ipc.views import SignIn

_HOUR = 3600
_ON_SUSPICION_PER_HOUR = 3
_LONGEST_MARGIN = 35 * 24 * _HOUR
"""A grant dies with its client, so a new sign-in should not start on one that is near its end."""


class Registration(Stored, frozen=True, kw_only=True):
    """A dynamically registered client."""

    client: Client
    redirect_uri: str
    scopes: list[str] | None
    """Those that the server limited the client to, if it did."""
    renew_at: float | None


class Registrations:
    """One dynamic registration for each issuer, shared by all accounts. A device client's `name` has a suffix."""

    def __init__(self, store: SecretStore) -> None:
        self.locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """Held from `find` to `register`, so that sign-ins that start together register once."""
        self._store = store

    async def find(self, name: str, scopes: list[str]) -> Registration | None:
        """Return a stored registration that can still ask for these scopes."""
        slot = f"client/{name}"
        known = None if self._store.is_stranded(slot) else await self._store.read(slot, Registration)
        if not known or (known.renew_at is not None and time.time() >= known.renew_at):
            return None
        if known.scopes is not None and not set(scopes) <= set(known.scopes):
            return None
        history = self._history(name)
        return None if history.doubted and len(history.times) < _ON_SUSPICION_PER_HOUR else known

    async def register(
        self, name: str, oauth: OAuthClient, discovery: Discovery, scopes: list[str], **settings: Any
    ) -> Registration:
        """Register a new client, and store it."""
        # With every scope that a step-up might ask for, since some servers hold a client to those that it registered.
        wanted = list(dict.fromkeys([*scopes, *discovery.scopes, *oauth.config.provider.scopes]))
        context = replace(oauth.context(**settings), client_metadata_url=None)
        with oauth.translating_errors():
            client = await STEPS.get_client(context, discovery, wanted)
        kept, now = stored_client(client, client.token_endpoint_auth_method), time.time()
        end = kept.expires_at
        registration = Registration(
            client=kept,
            redirect_uri=settings["redirect_uri"],
            scopes=wanted if client.extra.get("scope") and wanted else None,
            renew_at=end and end - min(_LONGEST_MARGIN, (end - now) / 2),
        )
        history = self._history(name)
        history.times.append(now)
        history.doubted = False
        await self._store.write(f"client/{name}", registration)
        return registration

    async def doubt(self, name: str, doubted: bool) -> None:
        """Note whether the provider may have forgotten the client."""
        if (history := self._history(name)).doubted != doubted:
            history.doubted = doubted
            await self._store.index.save()

    async def discard(self, name: str) -> None:
        """Delete a registration that the provider has refused."""
        await self._store.delete(f"client/{name}")

    def _history(self, name: str) -> RegistrationHistory:
        history = self._store.index.registrations.setdefault(name, RegistrationHistory())
        history.times = [moment for moment in history.times if 0 <= time.time() - moment < _HOUR]
        return history


class _Claims(msgspec.Struct):
    sub: str = ""
    email: str = ""
    preferred_username: str = ""


@dataclass(frozen=True, kw_only=True)
class Authorization:
    """The result of a flow: a grant, and the account that its ID token names."""

    grant: Grant
    account_id: str
    account: str
    redirect: PendingRedirect | None = None


@dataclass(frozen=True, kw_only=True)
class Flow:
    """All that one interactive sign-in works with."""

    oauth: OAuthClient
    discovery: Discovery
    scopes: list[str]
    registrations: Registrations
    show: Callable[[SignIn, PendingRedirect | None], None]
    """Gives the user the link."""

    @property
    def issuer(self) -> str:
        """The authorization server's issuer."""
        return self.discovery.authorization_server.issuer

    def fixed_client(self) -> RegisteredClient | None:
        """Return the client that needs no registration, in the specification's order."""
        document = self.oauth.config.entry.client_metadata_url
        if own := self.oauth.own_client(self.issuer):
            return own
        if document and self.discovery.authorization_server.client_id_metadata_document_supported:
            return RegisteredClient(
                issuer=self.issuer, client_id=document, kind="metadata_document", token_endpoint_auth_method="none"
            )
        return None

    def authorized(
        self, tokens: Tokens, client: RegisteredClient, redirect: PendingRedirect | None = None
    ) -> Authorization:
        """Return the result of a flow that got these tokens."""
        claims = _Claims()
        with suppress(ValueError, IndexError):  # It came straight from the token endpoint, and only labels the account.
            payload = str(tokens.extra.get("id_token")).split(".")[1]
            claims = msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=_Claims)
        return Authorization(
            grant=self.oauth.grant(tokens, client),
            account_id=claims.sub,
            account=claims.email or claims.preferred_username or claims.sub,
            redirect=redirect,
        )


def timed_out() -> Problem:
    """Return the failure of a sign-in that the user did not finish."""
    return Problem("The sign-in was not finished in time.", "Sign in again.")
