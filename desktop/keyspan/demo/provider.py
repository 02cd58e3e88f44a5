"""A real provider on loopback: an authorization server and an MCP server for both protocol eras, on one port."""

from pathlib import Path
from typing import Any, Self

import tomlkit
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.types import ASGIApp

from keyspan import __version__
from keyspan.demo.auth_server import AuthServer
from keyspan.demo.endpoints import Endpoints
from keyspan.demo.loopback import LoopbackServer, listen
from keyspan.demo.notes import Notes
from keyspan.demo.store import Account


class Provider:
    """Serves inside a `with` block. `scopes` maps names to meanings, and the MCP server requires the first."""

    id = "demo"
    title = "Demo Notes"
    host = "127.0.0.1"

    def __init__(
        self,
        *,
        path: str = "/mcp",
        scopes: dict[str, str] | None = None,
        accounts: list[Account] | None = None,
        auth_server: type[AuthServer] = AuthServer,
    ) -> None:
        self._listener = listen()
        self.port: int = self._listener.getsockname()[1]
        self.origin = f"http://{self.host}:{self.port}"
        self.path, self.url = path, self.origin + path
        self.scopes = scopes or {"mcp": "Read, change and share your notes"}
        self.default_scopes = list(self.scopes)[:1]
        self.accounts = accounts or [
            Account(id="you", email="you@example.com", spaces={"personal": "Personal", "team": "Team"})
        ]
        self.auth_server = auth_server(self.origin, self.url, list(self.scopes))
        self.store = self.auth_server.store
        self.notes = Notes(self.origin, self.accounts)
        auth = {
            "issuer_url": self.origin,
            "resource_server_url": self.url,
            "required_scopes": self.default_scopes,
            "validate_token_resource": False,  # No token is issued for another resource.
        }
        self.mcp = MCPServer(
            self.id,
            title=self.title,
            version=__version__,
            log_level=None,
            token_verifier=self,
            auth=AuthSettings.model_validate(auth),
        )
        self.notes.add_to(self.mcp)

    def app(self, **options: Any) -> ASGIApp:
        """Return the ASGI app. `options` are those of the SDK's `streamable_http_app`."""
        app = self.mcp.streamable_http_app(streamable_http_path=self.path, **options)
        app.router.routes += Endpoints(self.auth_server, self.accounts, self.scopes).routes()
        return app

    async def verify_token(self, token: str) -> AccessToken | None:
        """Check a bearer token, as the SDK's TokenVerifier."""
        if not (tokens := self.store.live(token)):
            return None
        family = tokens.family
        return AccessToken(
            token=token, client_id=family.client.id, subject=family.account.id, scopes=tokens.scope.split()
        )

    def catalog_entry(self) -> dict[str, Any]:
        """Return this provider's entry for Keyspan's catalog."""
        return {
            "title": self.title,
            "summary": "Notes in two spaces, on this machine. It needs no account.",
            "url": self.url,
            "ways": ["oauth"],
            "default-scopes": self.default_scopes,
            "scopes": self.scopes,
            "spaces": {"tool": "whoami", "items": "spaces", "id": "id", "name": "name", "argument": "space_id"},
            "account": {"tool": "whoami", "id": "user.id", "label": "user.email"},
            "links": [{"tool": "share_note", "url": "url", "name": "name", "expires": "expiresAt"}],
        }

    def add_to_catalog(self, home: Path) -> None:
        """Write that entry into a Keyspan home."""
        folder = home / "providers"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.id}.toml").write_text(tomlkit.dumps(self.catalog_entry()), encoding="utf-8")

    def __enter__(self) -> Self:
        self._server = LoopbackServer(self.app(), self._listener)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
