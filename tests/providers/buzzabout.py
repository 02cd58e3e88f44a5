"""buzzabout, as strict as its documentation: a key or a JWT on one URL, whose slash matters."""

import json
import secrets

from joserfc import jwk, jwt
from mcp.types import CallToolResult, TextContent
from starlette.responses import RedirectResponse

from keyspan.demo.notes import READ_ONLY
from tests.providers.hosted import Hosted, HostedAuthServer

NOT_FOUND = {"error": {"code": "dataset_not_found", "message": "Dataset not found", "status": 404}}


class _AuthServer(HostedAuthServer):
    folder = "/mcp/oauth"

    def new_token(self, kind):
        """Longer than one entry of the Windows keychain, as real JWTs are."""
        claims = {"jti": secrets.token_hex(800 if kind == "access_token" else 8)}
        return jwt.encode({"alg": "HS256"}, claims, jwk.OctKey.generate_key())


class Buzzabout(Hosted):
    def __init__(self, **options):
        super().__init__(id="buzzabout", path="/mcp/", auth_server=_AuthServer, **options)
        self.valid_keys = set()

        @self.mcp.tool(name="buzzabout__list_datasets", annotations=READ_ONLY)
        async def list_datasets(limit: int = 5) -> str:
            return f"{limit} datasets"

        @self.mcp.tool(name="buzzabout__get_dataset", annotations=READ_ONLY)
        async def get_dataset() -> CallToolResult:
            return CallToolResult(content=[TextContent(type="text", text=json.dumps(NOT_FOUND))], is_error=True)

    def new_key(self):
        self.keys.append(key := f"bz_live_{secrets.token_hex(16)}")
        self.valid_keys.add(key)
        return key

    async def intercept(self, request):
        return RedirectResponse(self.url, 307) if request.path == "/mcp" else await super().intercept(request)

    def admit(self, request):
        is_known = request.headers.get("x-api-key") in self.valid_keys or self.tokens_of(request.headers)
        return None if is_known else self.challenge()
