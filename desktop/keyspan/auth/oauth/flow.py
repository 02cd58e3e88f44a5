"""What the authorization code flow and the device grant have in common."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from mcp.client.oauth import Discovery, RegisteredClient, Tokens

from keyspan.auth.oauth.callback import PendingRedirect
from keyspan.auth.oauth.client import OAuthClient
from keyspan.auth.oauth.registration import Registrations
from keyspan.auth.record import Grant
from keyspan.errors import Problem
from keyspan.ipc.views import SignIn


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
