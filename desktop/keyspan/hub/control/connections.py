"""What the user does to connections: add, connect, revoke and remove."""

import asyncio
from functools import partial

from msgspec.structs import replace

from keyspan import background
from keyspan.auth import oauth
from keyspan.auth.credentials import SLOT_PREFIX
from keyspan.auth.record import blank, with_secrets
from keyspan.auth.state import Status
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.guard.spaces import source_of
from keyspan.hub.connection import Change, Connection
from keyspan.hub.control.tools import choose_space
from keyspan.hub.front_ends import FrontEnd
from keyspan.hub.hub import Hub
from keyspan.hub.sign_in.attempt import SignInRequest
from keyspan.ipc.requests import Add, Connect
from keyspan.ipc.views import ProviderView, Revocation, Scope
from keyspan.model import AuthMethod, Options, Secrets
from keyspan.urls import KEY_SLOT, split_key


async def add(hub: Hub, request: Add) -> Connection:
    """Save a connection or new settings for one, without trying them."""
    config, secrets = await _checked(hub, request)
    is_new = config.name not in hub.registry.connections
    connection = hub.registry.ensure(config)
    if request.options.provider:  # The user has said which entry applies, so an earlier one is not missed.
        connection.known.provider_id = None
        hub.registry.reload(force=True)
    if config.entry == connection.known.entry and secrets == Secrets():
        return connection
    await hub.sign_ins.cancel(connection)  # It would put back the settings that it began with.
    try:
        if config.entry.way is connection.config.entry.way and secrets == Secrets():
            connection.switch(config, is_another_account=False)
        else:
            is_another = await _may_be_another_account(connection, config, secrets)
            switch = partial(connection.switch, config, is_another_account=is_another)
            await connection.authenticator.store_untried(config, secrets, switch)
    except Problem:
        if is_new:
            await _forget(hub, connection)
        raise
    hub.registry.reload()
    return connection


async def connect(hub: Hub, request: Connect, requester: FrontEnd) -> Connection:
    """Add a connection if it is new, sign in, and choose its space if one is given."""
    config, secrets = await _checked(hub, request)
    if request.space:
        source_of(config)
    is_new = config.name not in hub.registry.connections
    connection = hub.registry.ensure(config)
    in_tab = request.browser and not request.device
    wanted = SignInRequest(config=config, secrets=secrets, in_tab=in_tab, device=request.device)
    attempt = await hub.sign_ins.for_user(connection, wanted, requester)
    try:
        await asyncio.wait([attempt.task])
    except asyncio.CancelledError:  # The user has gone. A sign-in that others wait for goes on.
        attempt.progress.followers.remove(requester)
        if not attempt.progress.followers and not attempt.request.need:
            attempt.task.cancel()
        raise
    if failure := attempt.failure:
        if is_new and attempt.progress.shown_at is None and connection not in hub.sign_ins.attempts:
            await _forget(hub, connection)  # Most likely a mistyped URL or key.
        raise failure
    if request.space:
        try:
            await choose_space(hub, connection, request.space)
        except Problem as problem:
            raise Problem(f"{problem.what} The sign-in was kept.", problem.advice) from None
    return connection


async def revoke(hub: Hub, connection: Connection, *, remove: bool = False) -> Revocation:
    """End a connection's sign-in and, with `remove`, delete the connection too."""
    if remove and hub.registry.problem:
        raise hub.registry.problem
    await hub.sign_ins.cancel(connection, forget=True)
    connection.advice = None
    revocation = await connection.authenticator.revoke(forget=remove)
    connection.tell_clients(Change.CREDENTIALS)
    connection.account.links.clear()
    connection.log("revoked")
    if remove:
        await _forget(hub, connection)
    return revocation


def providers(hub: Hub) -> list[ProviderView]:
    """Return the catalog."""
    hub.registry.reload()
    return [
        ProviderView(
            id=name,
            title=each.title,
            summary=each.summary,
            url=each.url,
            ways=list(each.ways),
            own_client=each.own_client,
            scopes=[each.scope(scope) for scope in dict.fromkeys([*(each.default_scopes or ()), *each.scopes])],
        )
        for name, each in sorted(hub.registry.providers.items())
        if name not in hub.registry.catalog.mistakes
    ]


async def offered_scopes(hub: Hub, target: str) -> list[Scope]:
    """Return the scopes that the catalog and the server's metadata name."""
    config = hub.registry.resolve(target, Options())
    discovery = await (await oauth.open_client(config, blank(config), hub.network.route)).discover()
    defaults = config.entry.scopes or config.provider.default_scopes or discovery.scopes
    offered = [*defaults, *config.provider.scopes, *discovery.scopes, *discovery.authorization_server.scopes_supported]
    return [config.provider.scope(name, defaults) for name in dict.fromkeys(offered)]


async def _checked(hub: Hub, request: Add) -> tuple[ResolvedConnection, Secrets]:
    """Return what a request asks for. Bad input is refused here, before anything is saved."""
    options, secrets = request.options, request.secrets
    target, url_key = split_key(request.target)
    if url_key:
        if secrets.api_key is not None:
            raise Problem("That URL holds a key already.", f"Leave out --api-key, or write {KEY_SLOT} in its place.")
        secrets = replace(secrets, api_key=url_key)
    if options.way is None and (secrets.api_key is not None or secrets.headers):
        options = replace(options, way=AuthMethod.KEY)
    config = hub.registry.resolve(target, options)
    hub.registry.check(config)
    with_secrets(blank(config), secrets)
    if secrets.api_key is not None and config.entry.way is not AuthMethod.KEY:
        raise Problem("A key cannot be combined with OAuth.", "Choose one of them.")
    if "authorization" in map(str.lower, secrets.headers) and (refusal := config.provider.key.refusal):
        raise Problem(refusal, "Connect without that header, and sign in with your browser.")
    if (secrets.client_secret is not None or secrets.private_key is not None) and not config.entry.client_id:
        raise Problem("A client's secret or key needs its id.", "Give it with --client-id.")
    if secrets.private_key is not None:
        await background.preload("keyspan.auth.oauth.assertions")
        from keyspan.auth.oauth.assertions import algorithm

        algorithm(secrets.private_key)
    return config, secrets


async def _may_be_another_account(connection: Connection, config: ResolvedConnection, secrets: Secrets) -> bool:
    """Whether untried secrets may be another account's, where accounts can be told apart at all."""
    state = connection.authenticator.state
    if not state.account_id and (state.status is Status.NEW or not connection.config.provider.account):
        return False
    if config.entry.way is not connection.config.entry.way:
        return True
    old = await connection.authenticator.record_for(config)
    return config.entry.way is AuthMethod.KEY and with_secrets(old, secrets) != old


async def _forget(hub: Hub, connection: Connection) -> None:
    await hub.sign_ins.cancel(connection, forget=True)
    await forget(hub, connection.name)


async def forget(hub: Hub, name: str) -> None:
    """Delete a connection, and all that is stored or held in memory for it but its activity."""
    hub.registry.remove(name)
    hub.database.forget(name)
    hub.secrets.index.states.pop(name, None)
    await hub.secrets.delete(SLOT_PREFIX + name)
