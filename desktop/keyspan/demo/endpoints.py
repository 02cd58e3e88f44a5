"""The demo provider's OAuth endpoints and web pages. Authlib has no Starlette integration for servers."""

from contextlib import suppress
from html import escape
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc6749 import JsonRequest, OAuth2Request
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload, JsonPayload
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from keyspan.demo.auth_server import AuthServer
from keyspan.demo.store import Account, Client

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
body { margin: 0; min-height: 100vh; display: grid; place-items: center; background: light-dark(#f4f1ea, #1c1b19); }
main { width: min(24rem, 80vw); padding: 2rem; border-radius: 12px; background: Canvas; box-shadow: 0 2px 12px #0002; }
header { font-weight: 600; color: light-dark(#9a4a0b, #f0a868); }
h1 { margin: .25rem 0 1.25rem; font-size: 1.35rem; line-height: 1.3; overflow-wrap: anywhere; }
select, button { font: inherit; padding: .45rem 1.1rem; border: 1px solid #8888; border-radius: 8px; }
select { display: block; width: 100%; padding-left: .6rem; }
ul { margin: -.5rem 0 1.5rem; padding-left: 1.25rem; }
code, footer { font-size: .8rem; opacity: .7; }
button { cursor: pointer; }
button[value=allow] { float: right; border-color: transparent; background: #9a4a0b; color: white; }
footer { margin-top: 1.5rem; }
"""


class Endpoints:
    """Serves an AuthServer over HTTP. `meanings` explains each scope on the consent page."""

    def __init__(self, auth_server: AuthServer, accounts: list[Account], meanings: dict[str, str]) -> None:
        self._auth_server, self._accounts, self._meanings = auth_server, accounts, meanings

    def routes(self) -> list[Route]:
        """Return the routes to add to a Starlette app."""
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
        oauth_request = _FormRequest(request, dict(request.query_params))
        try:
            grant = self._auth_server.get_consent_grant(oauth_request, end_user=self._accounts[0])
        except OAuth2Error as error:
            return self._auth_server.handle_error_response(oauth_request, error)
        if request.method != "POST":
            return self._consent_page(oauth_request.client, oauth_request.scope)
        answer = await _form(request)
        chosen = next((account for account in self._accounts if account.id == answer.get("account")), None)
        allowed = chosen if answer.get("decision") == "allow" else None
        return self._auth_server.create_authorization_response(oauth_request, grant_user=allowed, grant=grant)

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


def page(heading: str, markup: str, status: int = 200) -> HTMLResponse:
    """Return a page in the provider's style. `heading` is text, and `markup` is HTML."""
    return HTMLResponse(
        f"""<!doctype html>
        <html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
        <title>Demo Notes</title><style>{_STYLE}</style>
        <main><header>Demo Notes</header><h1>{escape(heading)}</h1>{markup}
        <footer>This provider runs on your machine, and forgets everything when the demo ends.</footer></main>""",
        status,
        {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"},
    )
