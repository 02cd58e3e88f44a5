"""What the imitations of hosted providers share: Keyspan's shipped catalog entry, and a check of each request."""

import secrets
import time
import tomllib

from mcp.server import MCPServer
from starlette.responses import JSONResponse, Response

from keyspan.demo.auth_server import AuthServer
from keyspan.system.files import RESOURCES
from tests.support.provider import WatchedProvider

DAY = 86_400
RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_ENDPOINTS = ("/authorize", "/token", "/register", "/revoke")


def oauth_error(code, status=400):
    return JSONResponse({"error": code}, status)


class HostedAuthServer(AuthServer):
    folder = ""
    """Where its endpoints are, so that only a client that reads the metadata finds them."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.issued_at = {}
        """By refresh token."""

    def metadata(self):
        plain = super().metadata()
        return plain | {
            name: url.replace(self.issuer, self.issuer + self.folder)
            for name, url in plain.items()
            if name.endswith("_endpoint")
        }

    def new_token(self, kind):
        return f"{kind}_{secrets.token_urlsafe()}"

    def mint(self, *arguments, **options):
        reply = super().mint(*arguments, **options)
        reply |= {kind: self.new_token(kind) for kind in ("access_token", "refresh_token") if kind in reply}
        self.issued_at[reply.get("refresh_token")] = time.time()
        return reply


class Hosted(WatchedProvider):
    """Subclasses add their tools to `mcp`, and say in `admit` who may call them."""

    def __init__(self, **options):
        super().__init__(**options)
        self.mcp = MCPServer(self.id, log_level=None)

    def catalog_entry(self):
        shipped = (RESOURCES / "providers" / f"{self.id}.toml").read_text(encoding="utf-8")
        return tomllib.loads(shipped) | {"url": self.url}

    def tokens_of(self, headers):
        return self.store.live(headers.get("authorization", "").removeprefix("Bearer "))

    def challenge(self, status=401, **more):
        fields = more | {"resource_metadata": self.origin + RESOURCE_METADATA + self.path}
        header = "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items())
        return Response(status_code=status, headers={"WWW-Authenticate": header})

    def admit(self, request):
        """Return the refusal of a request to the MCP server, or None."""
        raise NotImplementedError

    async def intercept(self, request):
        if fault := await super().intercept(request):
            return fault
        if request.path == RESOURCE_METADATA + self.path:
            return JSONResponse(
                {"resource": self.url, "authorization_servers": [self.origin], "scopes_supported": list(self.scopes)}
            )
        return self.admit(request) if request.path == self.path else None

    def app(self):
        """Requests are seen under the demo provider's paths, such as /token."""
        inner = super().app()
        paths = dict.fromkeys(_ENDPOINTS, "/guessed") | {self.auth_server.folder + path: path for path in _ENDPOINTS}

        async def moved(scope, receive, send):
            await inner(scope | {"path": paths.get(scope.get("path"), scope.get("path"))}, receive, send)

        return moved
