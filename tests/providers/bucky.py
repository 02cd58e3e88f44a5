"""Bucky, as strict as its documentation: open tools, a scope for exports, and refresh tokens that age."""

import secrets
import time

from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import JSONResponse, Response

from keyspan.demo.notes import READ_ONLY
from keyspan.demo.store import Client
from tests.providers.hosted import DAY, Hosted, HostedAuthServer, oauth_error

EXPORT = "reports:export"
"""The real name is not published, so Keyspan must learn it from the challenge."""

_SCOPES = {"screenLots": "mcp", "produceProjectReport": EXPORT}


class _AuthServer(HostedAuthServer):
    folder = "/oauth"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.documents = {}
        """Client ID metadata documents by URL, as if fetched."""

    def metadata(self):
        return super().metadata() | {"client_id_metadata_document_supported": True}

    def new_token(self, kind):
        return ("bmcp_at_" if kind == "access_token" else "bmcp_rt_") + secrets.token_urlsafe()

    def check_resource(self, request, redirect_uri=None):
        if not redirect_uri or "resource" in request.payload.data:  # Only the authorize request may leave it out.
            super().check_resource(request, redirect_uri)

    def query_client(self, client_id):
        if not (document := self.documents.get(client_id)):
            return super().query_client(client_id)
        return Client(
            id=document["client_id"],
            name=document["client_name"],
            redirect_uris=document["redirect_uris"],
            grant_types=document["grant_types"],
            scopes=self.scopes,
        )

    def is_too_old(self, refresh_token):
        by_token = self.store.by_refresh_token
        if refresh_token not in by_token:
            return False
        first = next(token for token, tokens in by_token.items() if tokens.family is by_token[refresh_token].family)
        return time.time() > min(self.issued_at[refresh_token] + 7 * DAY, self.issued_at[first] + 30 * DAY)


class Bucky(Hosted):
    def __init__(self, **options):
        scopes = {"mcp": "Use the tools", EXPORT: "Export reports"}
        http = {"stateless_http": True}
        super().__init__(id="bucky", path="/api/mcp", scopes=scopes, auth_server=_AuthServer, http=http, **options)
        self.free_calls = 100
        """How many more calls it takes from someone who is signed out."""

        @self.mcp.tool(name="getFeasibilitySnapshot", annotations=READ_ONLY)
        async def snapshot(address: str) -> str:
            if address == "nowhere":
                raise ToolError("That address cannot be found.")
            return f"{address} is feasible."

        @self.mcp.tool(name="screenLots", annotations=READ_ONLY)
        async def screen() -> str:
            return "3 lots"

        @self.mcp.tool(name="produceProjectReport", annotations=READ_ONLY)
        async def export() -> str:
            return "report.pdf"

    async def intercept(self, request):
        if refusal := await super().intercept(request):
            return refusal
        if request.matches("refresh_token") and self.auth_server.is_too_old(request.form["refresh_token"]):
            return oauth_error("invalid_grant")
        return None

    def admit(self, request):
        tokens = self.tokens_of(request.headers)
        if "origin" in request.headers:
            return Response(status_code=403)
        if "authorization" in request.headers and not tokens:
            return self.challenge(error="invalid_token")
        if not request.matches("tools/call"):
            return None
        needed = _SCOPES.get(request.json["params"]["name"])
        if tokens:
            is_allowed = not needed or needed in tokens.scope.split()
            return None if is_allowed else self.challenge(403, error="insufficient_scope", scope=needed)
        if needed:
            return self.challenge()
        self.free_calls -= 1
        limit = {"code": -32011, "message": "Rate limit exceeded"}
        return (
            None if self.free_calls >= 0 else JSONResponse({"jsonrpc": "2.0", "id": request.json["id"], "error": limit})
        )
