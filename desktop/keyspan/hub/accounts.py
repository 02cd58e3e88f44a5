"""What the user does to connections: add, connect and remove."""

import asyncio

import msgspec

from keyspan import background
from keyspan.auth.record import blank, with_secrets
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.guard.spaces import no_spaces
from keyspan.hub.connection import Connection
from keyspan.hub.front_ends import Watcher
from keyspan.hub.hub import Hub
from keyspan.hub.sign_in import Wish
from keyspan.ipc.requests import Add, Connect
from keyspan.ipc.views import Revocation, Scope
from keyspan.model import AuthMethod, Options, Secrets
from keyspan.urls import KEY_SLOT, split_key


async def add(hub: Hub, request: Add) -> Connection:
    profile, secrets = await _checked(hub, request)
    is_new = profile.name not in hub.connections
    connection = hub.ensure(profile)
    try:
        await connection.reconfigure(profile, secrets)
    except Problem:
        if is_new:
            await _forget(hub, connection)
        raise
    return connection


async def connect(hub: Hub, request: Connect, requester: Watcher) -> Connection:
    profile, secrets = await _checked(hub, request)
    if request.space and not profile.provider.spaces:
        raise no_spaces(profile)
    is_new = profile.name not in hub.connections
    connection = hub.ensure(profile)
    in_tab = request.browser and not request.device
    wish = Wish(profile=profile, secrets=secrets, in_tab=in_tab, device=request.device)
    attempt = await connection.desk.for_user(wish, requester)
    try:
        await asyncio.wait([attempt.task])
    except asyncio.CancelledError:  # The user has gone. A sign-in that others wait for goes on.
        attempt.presenter.followers.remove(requester)
        if not attempt.presenter.followers and not attempt.wish.need:
            attempt.task.cancel()
        raise
    if failure := attempt.failure:
        if is_new and attempt.presenter.shown_at is None and not connection.desk.attempt:
            await _forget(hub, connection)  # Most likely a mistyped URL or key.
        raise failure
    if request.space:
        try:
            connection.spaces.choose(request.space)
        except Problem as problem:
            raise Problem(f"{problem.what} The sign-in was kept.", problem.remedy) from None
    return connection


async def remove(hub: Hub, connection: Connection) -> Revocation:
    revocation = await connection.revoke(forget=True)
    await _forget(hub, connection)
    return revocation


async def offered_scopes(hub: Hub, target: str) -> list[Scope]:
    profile = hub.resolve(target, Options())
    await background.preload("keyspan.auth.oauth.client")
    from keyspan.auth.oauth.client import OAuth

    discovery = await OAuth(profile, blank(profile), await hub.network.route(), profile.entry.url).discover()
    defaults = profile.entry.scopes or profile.provider.default_scopes or discovery.scopes
    offered = [*defaults, *profile.provider.scopes, *discovery.scopes, *discovery.authorization_server.scopes_supported]
    return [
        msgspec.structs.replace(profile.provider.scope(name), default=name in defaults)
        for name in dict.fromkeys(offered)
    ]


async def _checked(hub: Hub, request: Add | Connect) -> tuple[ResolvedConnection, Secrets]:
    """Refuse bad input before anything is saved."""
    options, secrets = request.options, request.secrets
    target, url_key = split_key(request.target)
    if url_key:
        if secrets.api_key is not None:
            raise Problem("That URL holds a key already.", f"Leave out --api-key, or write {KEY_SLOT} in its place.")
        secrets = msgspec.structs.replace(secrets, api_key=url_key)
    if options.way is None and (secrets.api_key is not None or secrets.headers):
        options = msgspec.structs.replace(options, way=AuthMethod.KEY)
    profile = hub.resolve(target, options)
    with_secrets(blank(profile), secrets)
    if secrets.api_key is not None and profile.entry.way is not AuthMethod.KEY:
        raise Problem("A key cannot be combined with OAuth.", "Choose one of them.")
    if "authorization" in map(str.lower, secrets.headers) and (refusal := profile.provider.key.refusal):
        raise Problem(refusal, "Connect without that header, and sign in with your browser.")
    if (secrets.client_secret is not None or secrets.private_key is not None) and not profile.entry.client_id:
        raise Problem("A client's secret or key needs its id.", "Give it with --client-id.")
    if secrets.private_key is not None:
        await background.preload("keyspan.auth.oauth.assertions")
        from keyspan.auth.oauth.assertions import algorithm

        algorithm(secrets.private_key)
    return profile, secrets


async def _forget(hub: Hub, connection: Connection) -> None:
    name = connection.profile.name
    hub.remove(name)
    await connection.keeper.locker.forget()
    hub.services.database.forget(name)
