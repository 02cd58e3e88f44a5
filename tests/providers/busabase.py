"""Busabase, as strict as its documentation: rules for registration, an issuer in each token, and spaces.

Ann has two spaces and Bob has one. `spaces_used` holds the space of each call that ran.
"""

import json
import secrets
import time
from urllib.parse import urlsplit

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.responses import JSONResponse

from keyspan.demo.notes import READ_ONLY
from keyspan.demo.store import Account, Client
from tests.providers.hosted import DAY, Hosted, HostedAuthServer, oauth_error

_REGISTRATIONS_PER_HOUR = 20
_GRANTS = ["authorization_code", "refresh_token"]
_TOOLS = [
    (READ_ONLY, "busabase_guide record_query"),
    (
        ToolAnnotations(read_only_hint=False, destructive_hint=False),
        "node_create node_archive record_change_request view_change_request change_request_review change_request_merge",
    ),
    (ToolAnnotations(read_only_hint=False, destructive_hint=True), "records_delete"),
    (None, "bases_list bases_get nodes_list search records_get change_requests_get"),
    (None, "bases_create_change_request comments_create nodes_purge"),
]


class _AuthServer(HostedAuthServer):
    folder = "/api/oauth"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.named_issuer = self.issuer
        """What token replies say. None leaves it out."""
        self.registered_at = {}

    def metadata(self):
        metadata = super().metadata() | {"token_endpoint_auth_methods_supported": ["none"]}
        del metadata["authorization_response_iss_parameter_supported"]
        return metadata

    def new_token(self, kind):
        return f"bso_{secrets.token_urlsafe()}"

    def mint(self, *arguments, **options):
        return super().mint(*arguments, **options) | ({"issuer": self.named_issuer} if self.named_issuer else {})

    def query_client(self, client_id):
        return super().query_client(client_id) if time.time() < self._end(client_id) else None

    def register(self, asked):
        if sum(time.time() - moment < 3600 for moment in self.registered_at.values()) >= _REGISTRATIONS_PER_HOUR:
            return oauth_error("too_many_requests", 429)
        if not _keeps_the_rules(asked):
            return oauth_error("invalid_client_metadata")
        client = Client(
            id=secrets.token_hex(8),
            name=asked.get("client_name", ""),
            redirect_uris=asked["redirect_uris"],
            grant_types=_GRANTS,
            scopes=self.scopes,
        )
        self.store.clients[client.id], self.registered_at[client.id] = client, time.time()
        return JSONResponse(asked | {"client_id": client.id, "client_id_expires_at": int(self._end(client.id))}, 201)

    def _end(self, client_id):
        return self.registered_at.get(client_id, 0) + 365 * DAY


def _keeps_the_rules(asked):
    uris, grants = asked.get("redirect_uris", []), asked.get("grant_types", _GRANTS)
    return (
        1 <= len(uris) <= 10
        and all(map(_may_redirect_to, uris))
        and asked.get("token_endpoint_auth_method", "none") == "none"
        and {"authorization_code"} <= set(grants) <= set(_GRANTS)
        and asked.get("response_types", ["code"]) == ["code"]
    )


def _may_redirect_to(uri):
    parts = urlsplit(uri)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    return (is_local or parts.scheme == "https") and "@" not in parts.netloc and "#" not in uri and len(uri) <= 2048


class Busabase(Hosted):
    def __init__(self, **options):
        accounts = [
            Account(id="ann", email="ann@example.com", spaces={"spc_home": "Home", "spc_work": "Work"}),
            Account(id="bob", email="bob@example.com", spaces={"spc_bob": "Bob's"}),
        ]
        super().__init__(id="busabase", path="/api/mcp", accounts=accounts, auth_server=_AuthServer, **options)
        self.spaces_used = []
        self._key_owners = {}
        self.mcp.add_tool(self.auth_verify, structured_output=False)
        self.mcp.add_tool(self.embed_links_create, structured_output=False)
        for annotations, names in _TOOLS:
            for name in names.split():
                self.mcp.add_tool(self.act, name=name, annotations=annotations)

    def new_key(self, account="ann"):
        self.keys.append(key := secrets.token_hex(20))
        self._key_owners[f"Bearer {key}"] = next(each for each in self.accounts if each.id == account)
        return key

    async def auth_verify(self, context: Context) -> str:
        account = self._account(context.request_context.request.headers)
        spaces = [{"id": id, "name": name, "slug": name.lower(), "plan": "free"} for id, name in account.spaces.items()]
        user = {"id": account.id, "name": account.id.title(), "email": account.email}
        return json.dumps({"user": user, "space": spaces[0], "spaces": spaces})

    async def act(self, context: Context, targetSpaceId: str = "") -> str:
        spaces = self._account(context.request_context.request.headers).spaces
        if not targetSpaceId and len(spaces) > 1:
            raise ToolError("This credential belongs to multiple spaces.")
        if (space := targetSpaceId or next(iter(spaces))) not in spaces:
            raise ToolError("Forbidden")
        self.spaces_used.append(space)
        return f"Done in {space}."

    async def embed_links_create(self, context: Context, targetSpaceId: str = "") -> str:
        await self.act(context, targetSpaceId)
        url = f"{self.origin}/embed/{secrets.token_hex(8)}"
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 900))
        return json.dumps({"url": url, "iframeUrl": f"{url}?iframe", "expiresAt": expiry, "nodeName": "Roadmap"})

    async def intercept(self, request):
        if refusal := await super().intercept(request):
            return refusal
        return self.auth_server.register(request.json) if request.path == "/register" else None

    def admit(self, request):
        return None if self._account(request.headers) else self.challenge()

    def _account(self, headers):
        tokens = self.tokens_of(headers)
        return tokens.family.account if tokens else self._key_owners.get(headers.get("authorization"))
