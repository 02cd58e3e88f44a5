"""Puts the authorization server on HTTP. Authlib has no Starlette integration for servers."""

from contextlib import suppress
from html import escape
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import JsonRequest, OAuth2Request
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload, JsonPayload
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from keyspan.demo.auth_server import AuthServer
from keyspan.demo.page import page
from keyspan.demo.store import Account, Client


class Endpoints:
    def __init__(self, auth_server: AuthServer, accounts: list[Account], meanings: dict[str, str]) -> None:
        self._auth_server = auth_server
        self._accounts = accounts
        self._meanings = meanings

    def routes(self) -> list[Route]:
        return [
            Route("/.well-known/oauth-authorization-server", self._metadata),
            Route("/register", self._register, methods=["POST"]),
            Route("/authorize", self._authorize, methods=["GET", "POST"]),
            Route("/token", self._token, methods=["POST"]),
            Route("/revoke", self._revoke, methods=["POST"]),
        ]

    async def _metadata(self, _: Request) -> Response:
        return JSONResponse(self._auth_server.metadata())

    async def _register(self, request: Request) -> Response:
        body = None
        with suppress(ValueError):  # Authlib answers a missing body.
            body = await request.json()
        registration = JsonRequest(request.method, str(request.url), request.headers)
        registration.payload = _JsonBody(body)
        return self._auth_server.create_endpoint_response("client_registration", registration)

    async def _token(self, request: Request) -> Response:
        return self._auth_server.create_token_response(_FormRequest(request, await _form(request)))

    async def _revoke(self, request: Request) -> Response:
        return self._auth_server.create_endpoint_response("revocation", _FormRequest(request, await _form(request)))

    async def _authorize(self, request: Request) -> Response:
        asked = _FormRequest(request, dict(request.query_params))
        try:
            grant = self._auth_server.get_consent_grant(asked, end_user=self._accounts[0])
        except OAuth2Error as error:
            return self._auth_server.handle_error_response(asked, error)
        if request.method != "POST":
            return self._consent_page(asked.client, asked.scope)
        answer = await _form(request)
        chosen = next((account for account in self._accounts if account.id == answer.get("account")), None)
        allowed = chosen if answer.get("decision") == "allow" else None
        return self._auth_server.create_authorization_response(asked, grant_user=allowed, grant=grant)

    def _consent_page(self, client: Client, scope: str | None) -> Response:
        permissions = "".join(
            f"<li>{escape(self._meanings[name])} <code>{escape(name)}</code></li>"
            for name in client.get_allowed_scope(scope).split()
        )
        accounts = "".join(
            f'<option value="{escape(account.id)}">{escape(account.email)}</option>' for account in self._accounts
        )
        return page(
            f"Allow {client.name} to use your account?",
            f"""<form method="post">
            <label>Account <select name="account">{accounts}</select></label>
            <p>It will be able to:</p>
            <ul>{permissions}</ul>
            <button name="decision" value="deny">Deny</button>
            <button name="decision" value="allow">Allow</button>
            </form>""",
        )


class _FormRequest(OAuth2Request[Client, Account]):
    def __init__(self, request: Request, fields: dict[str, str]) -> None:
        super().__init__(request.method, str(request.url), headers=request.headers)
        self.payload = BasicOAuth2Payload(fields)
        self._fields = fields

    @property
    def form(self) -> dict[str, str]:
        return self._fields


class _JsonBody(JsonPayload):
    def __init__(self, body: Any) -> None:
        self._body = body

    @property
    def data(self) -> Any:
        return self._body


async def _form(request: Request) -> dict[str, str]:
    return {name: str(value) for name, value in (await request.form()).items()}
