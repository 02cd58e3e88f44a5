"""The authorization code flow, through the system browser and a loopback listener."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from mcp.client.oauth import RegisteredClient

from keyspan.auth.oauth.callback import CallbackServer
from keyspan.auth.oauth.client import STEPS
from keyspan.auth.oauth.flow import Authorization, Flow, timed_out
from keyspan.auth.record import ClientRejected
from keyspan.errors import Problem
from keyspan.ipc.views import Phase, SignIn
from keyspan.model import DEFAULT_REDIRECT_URI

_WAIT_SECONDS = 600
_LOOPBACK = "127.0.0.1"


@asynccontextmanager
async def sign_in(flow: Flow, callbacks: CallbackServer) -> AsyncIterator[Authorization]:
    """Yield the user's authorization. The browser's page waits for the block to end, and then shows the outcome."""
    async with AsyncExitStack() as stack:
        client, redirect_uri, reused = await _client(flow, callbacks, stack)
        own = {"client": client} if client.kind == "pre_registered" else {}
        context = flow.oauth.context(**_redirect(redirect_uri), **own)
        with flow.oauth.translating_errors():
            pending = await STEPS.start_authorization(context, flow.discovery, client, flow.scopes)
        redirect = stack.enter_context(callbacks.expecting(pending.state))
        fixed = "" if "{" in redirect_uri else redirect_uri
        flow.show(
            SignIn(phase=Phase.WAITING, url=pending.url, redirect_uri=fixed, deadline=time.time() + _WAIT_SECONDS),
            redirect,
        )
        try:
            await asyncio.wait([redirect.url], timeout=_WAIT_SECONDS)
        finally:
            if reused:
                await flow.registrations.doubt(flow.issuer, not redirect.url.done())
        if not redirect.url.done():
            raise timed_out()
        try:
            with flow.oauth.translating_errors():
                tokens = await STEPS.finish_authorization(context, pending, redirect.url.result())
            yield flow.authorized(tokens, client, redirect)
        except Problem as problem:
            redirect.respond("bad", "Not connected", str(problem))
            if isinstance(problem, ClientRejected) and client.kind == "dynamic":
                await flow.registrations.discard(flow.issuer)
            raise
        redirect.respond("good", f"Connected to {flow.oauth.config.name}", "You can close this tab.")


async def _client(flow: Flow, callbacks: CallbackServer, stack: AsyncExitStack) -> tuple[RegisteredClient, str, bool]:
    """Start listening. Return the client, its redirect URI, and whether it is an earlier registration."""
    fixed_client = flow.fixed_client()
    fixed_uri = flow.oauth.config.entry.redirect_uri or (DEFAULT_REDIRECT_URI if fixed_client else None)
    if fixed_uri:
        await _listen_at(fixed_uri, callbacks, stack)
        if fixed_client:
            return fixed_client, fixed_uri, False
    async with flow.registrations.locks[flow.issuer]:
        known = await flow.registrations.find(flow.issuer, flow.scopes)
        if known and (known.redirect_uri == fixed_uri or not fixed_uri):
            with suppress(Problem):  # Many servers hold a client to its port, so another port means another client.
                await _listen_at(known.redirect_uri, callbacks, stack)
                return flow.oauth.sdk_client(known.client, flow.issuer), known.redirect_uri, True
        if not (uri := fixed_uri):
            port = await stack.enter_async_context(callbacks.listening(_LOOPBACK, 0))
            uri = f"http://{_LOOPBACK}:{port}/{{issuer_hash}}/callback"  # The path tells issuers apart.
        new = await flow.registrations.register(flow.issuer, flow.oauth, flow.discovery, flow.scopes, **_redirect(uri))
        return flow.oauth.sdk_client(new.client, flow.issuer), uri, False


async def _listen_at(uri: str, callbacks: CallbackServer, stack: AsyncExitStack) -> None:
    parts = urlsplit(uri)
    try:
        await stack.enter_async_context(callbacks.listening(parts.hostname or _LOOPBACK, parts.port or 0))
    except OSError:
        raise Problem(
            f"Port {parts.port} is taken, and this client's redirect URI, {uri}, is fixed to it.",
            "Close the program that uses the port, or register another and give it with --redirect-uri.",
        ) from None


def _redirect(uri: str) -> dict[str, Any]:
    return {"redirect_uri": uri, "allow_fixed_redirect_uri": "{" not in uri}
