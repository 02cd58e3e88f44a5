"""The demo provider, watched, with switches for faults.

To imitate another provider, subclass it: override `catalog_entry`, `intercept` or `verify_token`, add tools to `mcp`,
or pass a subclass of AuthServer. `store` counts clients, families (sign-ins), refreshes and replays.
"""

import inspect
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl

from mcp.server.auth.provider import AccessToken
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request

from keyspan.demo.loopback import LoopbackServer, listen
from keyspan.demo.notes import READ_ONLY
from keyspan.demo.provider import Provider
from tests.support.installation import ISSUED


@dataclass
class Seen:
    """An HTTP request, as it arrived."""

    method: str
    path: str
    query: dict[str, str]
    headers: Headers
    body: bytes
    time: float
    peer: tuple
    """The client's address, which tells connections apart."""
    status: int | None = None
    """Of the reply, once that has begun."""
    abandoned: bool = False
    """The client hung up before that."""

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def json(self):
        """Empty unless the body is a JSON object."""
        with suppress(ValueError):
            return message if isinstance(message := json.loads(self.body), dict) else {}
        return {}

    def matches(self, what):
        """`what` is a path, a JSON-RPC method, a grant type, or a function of the request."""
        if callable(what):
            return what(self)
        return what in (self.path, self.json.get("method")) or (
            self.path == "/token" and what == self.form.get("grant_type")
        )


@dataclass
class Fault:
    what: object
    reply: object
    times: float
    """How many more requests it answers. Set it to 0 to end the fault."""


class WatchedProvider(Provider):
    def __init__(self, *, id="demo", lifetime=3600, keys=(), http=None, **options):
        """`keys` are accepted as bearer tokens. `http` holds the SDK's options, such as json_response."""
        self.id = id
        super().__init__(**options)
        self.auth_server.lifetime = lifetime
        self.keys = list(keys)
        self.requests = []
        self._http = http or {}
        self._faults = []

        @self.mcp.tool(annotations=READ_ONLY)
        async def echo(text: str) -> str:
            """Return the text. It needs no space."""
            return text

    @property
    def secrets(self):
        client_secrets = [client.secret for client in self.store.clients.values() if client.secret]
        return [*self.store.by_access_token, *self.store.by_refresh_token, *self.keys, *client_secrets]

    def __exit__(self, *_):
        super().__exit__()
        ISSUED.update(self.store.by_access_token, self.store.by_refresh_token)

    def seen(self, what):
        return [request for request in list(self.requests) if request.matches(what)]

    def calls(self, tool):
        """The arguments of each call of `tool` that was not turned away."""
        calls = [request.json["params"] for request in self.seen("tools/call") if (request.status or 200) < 300]
        return [call.get("arguments", {}) for call in calls if call["name"] == tool]

    def fail(self, what, reply, times=float("inf")):
        """Answer matching requests with `reply`.

        That is a Starlette response, or a function of the request (async or not) that returns one, or None to go on.
        """
        self._faults.append(Fault(what, reply, times))
        return self._faults[-1]

    async def intercept(self, request):
        """Return an ASGI app, such as a response, to answer in the provider's place."""
        for fault in self._faults:
            if fault.times and request.matches(fault.what):
                fault.times -= 1
                reply = fault.reply(request) if inspect.isroutine(fault.reply) else fault.reply
                return await reply if inspect.isawaitable(reply) else reply
        return None

    def stop(self):
        """Drop every connection, and refuse new ones."""
        self._server.stop()

    def restart(self):
        """Serve again on the same port, with the same tokens and no sessions."""
        self.stop()
        self._server = LoopbackServer(self.app(), listen(self.port))

    async def verify_token(self, token):
        if token in self.keys:
            return AccessToken(token=token, client_id="key", subject=self.accounts[0].id, scopes=list(self.scopes))
        return await super().verify_token(token)

    def app(self):
        self.unwatched = app = super().app(**self._http)

        async def watched(scope, receive, send):
            if scope["type"] != "http":
                return await app(scope, receive, send)
            arrived = Request(scope, receive)
            try:
                body = await arrived.body()
            except ClientDisconnect:
                return None
            request = Seen(
                arrived.method,
                scope["path"],
                dict(arrived.query_params),
                arrived.headers,
                body,
                time.time(),
                arrived.client,
            )
            self.requests.append(request)
            unread = [{"type": "http.request", "body": body}]

            async def receive_again():
                message = unread.pop() if unread else await receive()
                request.abandoned |= message["type"] == "http.disconnect" and request.status is None
                return message

            async def note_status(message):
                if not request.abandoned:
                    request.status = message.get("status", request.status)
                await send(message)

            return await (await self.intercept(request) or app)(scope, receive_again, note_status)

        return watched


def redirect_uri_at(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}/callback"


def free_redirect_uri():
    """Tests run side by side, so they cannot share the default port."""
    with listen() as listener:
        return redirect_uri_at(listener)
