"""The demo's OAuth 2.1 authorization server, on Authlib. It is as strict as real providers are."""

import secrets
import time
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import AuthorizationServer, JsonRequest, OAuth2Request, grants
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7591 import ClientRegistrationEndpoint
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9207 import IssuerParameter
from starlette.responses import JSONResponse, Response

from keyspan.demo.store import Account, Client, Code, Store, TokenFamily, Tokens

AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]

Request = OAuth2Request[Client, Account]


class AuthServer(AuthorizationServer[Client, Account, Response]):
    """Issues tokens for one resource. It requires PKCE, rotates refresh tokens, and detects their reuse."""

    lifetime = 3600
    """An access token's lifetime, in seconds."""

    def __init__(self, issuer: str, resource: str, scopes: list[str]) -> None:
        super().__init__()
        self.issuer, self.resource, self.scopes = issuer, resource, scopes
        self.store = Store()
        self.register_token_generator("default", self.mint)
        self.register_grant(_CodeGrant, [_Pkce()])
        self.register_grant(_RefreshGrant)
        self.register_endpoint(_Registration(self))
        self.register_endpoint(_Revocation(self.store))
        self.register_extension(_Issuer(issuer))

    def metadata(self) -> dict[str, Any]:
        """Return the authorization server's metadata (RFC 8414)."""
        return {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "registration_endpoint": f"{self.issuer}/register",
            "revocation_endpoint": f"{self.issuer}/revoke",
            "scopes_supported": self.scopes,
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": _Pkce.SUPPORTED_CODE_CHALLENGE_METHOD,
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "authorization_response_iss_parameter_supported": True,
        }

    def check_resource(self, request: Request, redirect_uri: str | None = None) -> None:
        """Refuse a request that does not name this server's resource (RFC 8707)."""
        if request.payload.data.get("resource") != self.resource:
            description = f"The resource must be {self.resource}"
            raise OAuth2Error(description, error="invalid_target", redirect_uri=redirect_uri)

    def mint(
        self, client: Client, scope: str | None, include_refresh_token: bool, request: Request, **_: object
    ) -> dict[str, Any]:
        """Make new tokens, and return the token endpoint's reply."""
        self.check_resource(request)
        reply = {
            "token_type": "Bearer",
            "access_token": f"demo_at_{secrets.token_urlsafe()}",
            "expires_in": self.lifetime,
            "scope": client.get_allowed_scope(scope),
        }
        return reply | ({"refresh_token": f"demo_rt_{secrets.token_urlsafe()}"} if include_refresh_token else {})

    def save_token(self, token: dict[str, Any], request: Request) -> None:
        if request.refresh_token:
            family = request.refresh_token.family
        else:
            family = TokenFamily(client=request.client, account=request.user)
            self.store.families.append(family)
        tokens = Tokens(family=family, scope=token["scope"], expires_at=time.time() + self.lifetime)
        self.store.by_access_token[token["access_token"]] = tokens
        if "refresh_token" in token:
            self.store.by_refresh_token[token["refresh_token"]] = tokens

    def query_client(self, client_id: str) -> Client | None:
        return self.store.clients.get(client_id)

    def create_oauth2_request(self, request: Request) -> Request:
        return request

    def create_json_request(self, request: JsonRequest) -> JsonRequest:
        return request

    def handle_response(
        self, status: int | None, body: dict[str, Any] | str | None, headers: list[tuple[str, str]]
    ) -> Response:
        kind = JSONResponse if isinstance(body, dict) else Response
        return kind(body, status or 200, dict(headers))

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Ignore Authlib's signals, which nothing here needs."""


class _Pkce(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]

    def is_code_challenge_required(self, request: Request) -> bool:
        return True


class _Issuer(IssuerParameter):
    def __init__(self, issuer: str) -> None:
        self._issuer = issuer

    def get_issuer(self) -> str:
        return self._issuer


class _CodeGrant(grants.AuthorizationCodeGrant[Client, Account, Code]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    server: AuthServer

    def validate_authorization_request(self) -> str:
        redirect_uri = super().validate_authorization_request()
        self.server.check_resource(self.request, redirect_uri)
        return redirect_uri

    def save_authorization_code(self, code: str, request: Request) -> None:
        self.server.store.codes[code] = Code(
            value=code,
            client=request.client,
            account=request.user,
            scope=request.scope,
            redirect_uri=request.payload.redirect_uri,
            code_challenge=request.payload.data.get("code_challenge"),
            code_challenge_method=request.payload.data.get("code_challenge_method"),
        )

    def query_authorization_code(self, code: str, client: Client) -> Code | None:
        found = self.server.store.codes.get(code)
        return found if found and found.client.id == client.id else None

    def delete_authorization_code(self, authorization_code: Code) -> None:
        del self.server.store.codes[authorization_code.value]

    def authenticate_user(self, authorization_code: Code) -> Account:
        return authorization_code.account


class _RefreshGrant(grants.RefreshTokenGrant[Client, Account, Tokens]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS
    INCLUDE_NEW_REFRESH_TOKEN = True
    server: AuthServer

    def authenticate_refresh_token(self, refresh_token: str) -> Tokens | None:
        tokens = self.server.store.by_refresh_token.get(refresh_token)
        if tokens and tokens.spent:  # Two parties hold this token, and one of them may be a thief.
            self.server.store.replays += 1
            tokens.family.revoked = True
        return None if tokens is None or tokens.family.revoked else tokens

    def authenticate_user(self, refresh_token: Tokens) -> Account:
        return refresh_token.family.account

    def revoke_old_credential(self, refresh_token: Tokens) -> None:
        refresh_token.spent = True
        self.server.store.refreshes += 1


class _Registration(ClientRegistrationEndpoint[Client]):
    def __init__(self, auth_server: AuthServer) -> None:
        super().__init__()
        self._auth_server = auth_server

    def authenticate_token(self, request: JsonRequest) -> bool:
        return True  # Anyone may register.

    def get_server_metadata(self) -> dict[str, Any]:
        return self._auth_server.metadata() | {"scopes_supported": None}  # Unknown scopes are ignored, not refused.

    def save_client(self, client_info: dict[str, Any], client_metadata: dict[str, Any], request: JsonRequest) -> Client:
        client = Client(
            id=client_info["client_id"],
            secret=client_info.get("client_secret"),
            name=client_metadata.get("client_name") or "An unnamed app",
            redirect_uris=client_metadata.get("redirect_uris") or [],
            grant_types=client_metadata.get("grant_types") or ["authorization_code"],
            scopes=self._auth_server.scopes,
        )
        self._auth_server.store.clients[client.id] = client
        return client


class _Revocation(RevocationEndpoint[Client, Account, Tokens]):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    def query_token(self, token_string: str, token_type_hint: str) -> Tokens | None:
        return self._store.by_refresh_token.get(token_string) or self._store.by_access_token.get(token_string)

    def revoke_token(self, token: Tokens, request: Request) -> None:
        token.family.revoked = True
