"""The demo's MCP tools: notes, kept in spaces, with one tool of each kind that Keyspan tells apart."""

import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from html import escape
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from keyspan.demo.endpoints import page
from keyspan.demo.store import Account

SpaceId = Annotated[str, Field(description="The id of a space, from whoami")]

READ_ONLY = ToolAnnotations(read_only_hint=True)
_WRITE = ToolAnnotations(read_only_hint=False, destructive_hint=False)
_DESTRUCTIVE = ToolAnnotations(read_only_hint=False, destructive_hint=True)
_LINK_LIFETIME = timedelta(minutes=15)


class Notes:
    """The notes and their tools. A tool's docstring is its description in MCP."""

    def __init__(self, origin: str, accounts: list[Account]) -> None:
        self.by_space: defaultdict[str, dict[str, str]] = defaultdict(lambda: {"Welcome": "This is a demo note."})
        """Each space's texts, by title."""
        self._origin = origin
        self._accounts = accounts
        self._links: dict[str, tuple[str, str, datetime]] = {}

    def add_to(self, server: MCPServer) -> None:
        """Add the tools, and the page for shared notes, to a server."""
        server.add_tool(self.whoami, title="Who am I?", annotations=READ_ONLY)
        server.add_tool(self.list_notes, title="List notes", annotations=READ_ONLY)
        server.add_tool(self.add_note, title="Add a note", annotations=_WRITE)
        server.add_tool(self.share_note, title="Share a note", annotations=_WRITE)
        server.add_tool(self.delete_note, title="Delete a note", annotations=_DESTRUCTIVE)
        server.add_tool(self.sort_notes)  # Unlabelled, as many real tools are.
        server.custom_route("/shared/{key}", ["GET"])(self._shared_page)

    async def whoami(self) -> dict[str, Any]:
        """Show the account that is signed in, and its spaces."""
        account = self._account()
        return {
            "user": {"id": account.id, "email": account.email},
            "spaces": [{"id": space_id, "name": name} for space_id, name in account.spaces.items()],
        }

    async def list_notes(self, space_id: SpaceId) -> dict[str, Any]:
        """List the notes in a space."""
        notes = [{"title": title, "text": text} for title, text in self._space(space_id).items()]
        return {"space": space_id, "notes": notes}

    async def add_note(self, space_id: SpaceId, title: str, text: str = "") -> str:
        """Add a note to a space."""
        notes = self._space(space_id)
        if title in notes:
            raise ToolError(f"There is already a note called '{title}'. Choose another title.")
        notes[title] = text
        return f"Added '{title}' to {space_id}."

    async def share_note(self, space_id: SpaceId, title: str) -> dict[str, Any]:
        """Make a link with which anyone can read a note for 15 minutes."""
        key, expiry = secrets.token_urlsafe(), datetime.now(UTC) + _LINK_LIFETIME
        self._links[key] = title, self._text(space_id, title), expiry
        return {"url": f"{self._origin}/shared/{key}", "name": title, "expiresAt": expiry.isoformat(timespec="seconds")}

    async def delete_note(self, space_id: SpaceId, title: str) -> str:
        """Delete a note for good."""
        self._text(space_id, title)
        del self.by_space[space_id][title]
        return f"Deleted '{title}' from {space_id}."

    async def sort_notes(self, space_id: SpaceId) -> str:
        """Put the notes of a space in order of title."""
        self.by_space[space_id] = dict(sorted(self._space(space_id).items()))
        return f"Sorted the notes in {space_id}."

    async def _shared_page(self, request: Request) -> Response:
        if link := self._links.get(request.path_params["key"]):
            title, text, expiry = link
            if datetime.now(UTC) < expiry:
                return page(title, f"<p>{escape(text)}</p>")
        return page("This link is wrong or has expired", "", 404)

    def _account(self) -> Account:
        token = get_access_token()
        assert token
        return next(account for account in self._accounts if account.id == token.subject)

    def _space(self, space_id: str) -> dict[str, str]:
        spaces = self._account().spaces
        if space_id not in spaces:
            raise ToolError(f"There is no space '{space_id}'. Choose one of: {', '.join(spaces)}.")
        return self.by_space[space_id]

    def _text(self, space_id: str, title: str) -> str:
        notes = self._space(space_id)
        if title not in notes:
            raise ToolError(f"There is no note called '{title}'. See list_notes.")
        return notes[title]
