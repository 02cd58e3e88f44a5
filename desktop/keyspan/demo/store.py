"""What the demo provider keeps in memory. The methods of Client, Code and Tokens are those that Authlib calls."""

import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from authlib.oauth2.rfc6749 import AuthorizationCodeMixin, ClientMixin, TokenMixin

from keyspan.urls import is_loopback


@dataclass(frozen=True, kw_only=True)
class Account:
    """A user of the demo provider. `spaces` maps ids to names."""

    id: str
    email: str
    spaces: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Client(ClientMixin):
    """A registered OAuth client. The first of its `scopes` is the default."""

    id: str
    name: str
    redirect_uris: list[str]
    grant_types: list[str]
    scopes: list[str]
    secret: str | None = field(default=None, repr=False)

    def get_client_id(self) -> str:
        return self.id

    def get_default_redirect_uri(self) -> None:
        return None

    def get_allowed_scope(self, scope: str | None) -> str:
        return " ".join(name for name in (scope or "").split() if name in self.scopes) or self.scopes[0]

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return _without_loopback_port(redirect_uri) in map(_without_loopback_port, self.redirect_uris)

    def check_client_secret(self, client_secret: str) -> bool:
        return self.secret is not None and secrets.compare_digest(self.secret.encode(), client_secret.encode())

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self.secret is None)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in self.grant_types


@dataclass(frozen=True, kw_only=True)
class Code(AuthorizationCodeMixin):
    """An authorization code."""

    value: str = field(repr=False)
    client: Client
    account: Account
    scope: str | None
    redirect_uri: str | None
    code_challenge: str | None
    code_challenge_method: str | None

    def get_redirect_uri(self) -> str | None:
        return self.redirect_uri

    def get_scope(self) -> str | None:
        return self.scope


@dataclass(kw_only=True)
class TokenFamily:
    """The tokens that descend from one sign-in. They are revoked together."""

    client: Client
    account: Account
    revoked: bool = False


@dataclass(kw_only=True)
class Tokens(TokenMixin):
    """An access token, and the refresh token that came with it."""

    family: TokenFamily
    scope: str
    expires_at: float
    spent: bool = False
    """The refresh token has been used."""

    def check_client(self, client: Client) -> bool:
        return client.id == self.family.client.id

    def get_scope(self) -> str:
        return self.scope


@dataclass
class Store:
    """Everything that has been registered or issued. `replays` counts refresh tokens that were used twice."""

    clients: dict[str, Client] = field(default_factory=dict)
    codes: dict[str, Code] = field(default_factory=dict, repr=False)
    families: list[TokenFamily] = field(default_factory=list)
    by_access_token: dict[str, Tokens] = field(default_factory=dict, repr=False)
    by_refresh_token: dict[str, Tokens] = field(default_factory=dict, repr=False)
    refreshes: int = 0
    replays: int = 0

    def live(self, access_token: str) -> Tokens | None:
        """Return an access token's record, if the token is still valid."""
        tokens = self.by_access_token.get(access_token)
        return tokens if tokens and not tokens.family.revoked and time.time() < tokens.expires_at else None

    def expire_access_tokens(self) -> None:
        """Make every access token expire now."""
        for tokens in list(self.by_access_token.values()):
            tokens.expires_at = 0


def _without_loopback_port(uri: str) -> str:
    """Remove a loopback URI's port, which RFC 8252 lets a native app vary."""
    parts = urlsplit(uri)
    host = parts.hostname or ""
    return parts._replace(netloc=host).geturl() if is_loopback(host) and "@" not in parts.netloc else uri
