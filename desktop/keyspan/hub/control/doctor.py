"""Checks each step from the keychain to a connection's tools, and says which one fails."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from keyspan import background
from keyspan.auth import oauth
from keyspan.auth.credentials import SLOT_PREFIX
from keyspan.auth.record import blank
from keyspan.auth.state import Status
from keyspan.errors import Problem
from keyspan.guard import spaces
from keyspan.guard.kinds import Invocation
from keyspan.hub.connection import Connection
from keyspan.hub.control.connections import forget
from keyspan.hub.control.tools import live_tools
from keyspan.hub.hub import Hub
from keyspan.ipc.requests import Diagnose
from keyspan.ipc.views import Check
from keyspan.model import Action, ActionKind, AuthMethod
from keyspan.text import one_line, suggestion
from keyspan.urls import host

_STEP_SECONDS = 15


async def diagnose(hub: Hub, request: Diagnose) -> list[Check]:
    """Return the checks of the hub, and of one connection or all."""
    checks = [await _check("Configuration", _configuration(hub))]
    if not checks[0].ok:
        return checks
    chosen = [hub.registry.get(request.name)] if request.name else list(hub.registry.connections.values())
    checks += [await _check("Keychain", _keychain(hub)), await _check("Proxy", _proxy(hub))]
    if notice := hub.database.notice:
        checks.append(Check(subject="Saved state", ok=True, detail=notice))
    if unsaved := hub.secrets.index.problem:
        checks.append(Check.failed("Saved sign-ins", unsaved))
    if not request.name:
        checks += [Check.failed(f"{name}: settings", problem) for name, problem in hub.registry.unusable.items()]
        checks += [Check.failed(f"Catalog entry {name}", each) for name, each in hub.registry.catalog.mistakes.items()]
        checks += await _leftovers(hub, request.fix)
    for found in await asyncio.gather(*(_examine(hub, connection) for connection in chosen)):
        checks += found
    return checks


async def _check(subject: str, step: Awaitable[str]) -> Check:
    try:
        return Check(subject=subject, ok=True, detail=await asyncio.wait_for(step, _STEP_SECONDS))
    except Problem as problem:
        return Check.failed(subject, problem)
    except TimeoutError:
        detail = f"There was no answer within {_STEP_SECONDS} seconds."
        return Check.failed(subject, Problem(detail, "Check your network and VPN."))


async def _configuration(hub: Hub) -> str:
    hub.registry.reload()
    if hub.registry.problem:
        raise hub.registry.problem
    return f"{hub.registry.config_file.path} can be read."


async def _keychain(hub: Hub) -> str:
    secrets = hub.secrets
    await secrets.check()
    return f"Secrets are in a file encrypted with {secrets.key_path}." if secrets.key_path else "It is unlocked."


async def _proxy(hub: Hub) -> str:
    await hub.network.route()
    if not (proxy := hub.network.proxy):
        return "None is used."
    return f"{host(proxy)}, from {'the settings' if hub.registry.settings.proxy else 'your environment'}."


async def _leftovers(hub: Hub, fix: bool) -> list[Check]:
    """Find secrets of connections that were deleted from config.toml by hand."""
    owners = [slot.removeprefix(SLOT_PREFIX) for slot in hub.secrets.index.slots if slot.startswith(SLOT_PREFIX)]
    if not (orphans := [name for name in owners if name not in (*hub.registry.connections, *hub.registry.unusable)]):
        return []
    detail = f"Secrets are stored for {', '.join(orphans)}, which config.toml no longer has."
    if not fix:
        repair = Action(ActionKind.REPAIR, "", "delete the leftover secrets", "keyspan doctor --fix")
        return [
            Check.failed("Leftover secrets", Problem(detail, "You can put the connection back.", repair), fixable=True)
        ]
    for name in orphans:
        await forget(hub, name)
    return [Check(subject="Leftover secrets", ok=True, detail=detail, fixable=True, fixed=True)]


async def _examine(hub: Hub, connection: Connection) -> list[Check]:
    """Check a connection's steps up to the first failure, since the rest would only repeat it."""
    config, status = connection.config, connection.authenticator.state.status
    if connection.mistake:
        return [Check.failed(f"{config.name}: settings", connection.mistake)]
    steps = {"connection": _reach}
    if config.entry.way is not AuthMethod.KEY and status is not Status.OPEN and config.provider.ways:
        steps["discovery and registration"] = _discovery
    if status is not Status.NEW:  # Else only the next step can tell whether it needs one.
        steps["sign-in"] = _token
    steps["tools"] = _tools
    checks = []
    for subject, step in steps.items():
        checks.append(await _check(f"{config.name}: {subject}", step(hub, connection)))
        if not checks[-1].ok:
            break
    return checks


async def _reach(hub: Hub, connection: Connection) -> str:
    await background.preload("keyspan.net.http")
    from keyspan.net.http import Pool

    url, pool = connection.config.entry.url, Pool(await hub.network.route())
    try:
        (await pool.request("OPTIONS", url, {})).close()
    finally:
        await pool.close()
    return f"{host(url)} answers" + (", with a trusted TLS certificate." if url.startswith("https:") else ".")


async def _discovery(hub: Hub, connection: Connection) -> str:
    config, record = connection.config, None
    with suppress(Problem):  # The next step reports a locked keychain.
        record = await connection.authenticator.record_for(config)
    client = await oauth.open_client(config, record or blank(config), hub.network.route)
    from keyspan.auth.oauth.errors import NoMetadata

    try:
        server = (await client.discover()).authorization_server
    except NoMetadata:
        if record and record.grant:
            raise
        return "It does not describe a sign-in."
    where = f"It signs in at {host(server.issuer)}"
    if config.entry.client_id:
        return f"{where}, with your own client."
    if config.entry.client_metadata_url and server.client_id_metadata_document_supported:
        return f"{where}, with your metadata document."
    if not server.registration_endpoint:
        raise Problem(f"{where}, which needs your own client id.", "Register an app there, and give --client-id.")
    return f"{where}, where Keyspan can register itself."


async def _token(hub: Hub, connection: Connection) -> str:
    """Check the credential. An expired token is refreshed on the way, as it would be for an assistant."""
    auth = await connection.authenticator.authorize("POST", connection.config.entry.url)
    if unsaved := connection.authenticator.unsaved:
        raise unsaved
    return "A credential is stored, and has not expired." if auth.secrets else "It is used without one."


async def _tools(hub: Hub, connection: Connection) -> str:
    tools, provider = (await live_tools(hub, connection)).tools, connection.config.provider
    for source in (provider.account, provider.spaces):
        if source and source.tool not in tools and not (source is provider.spaces and provider.spaces.partial):
            raise Problem(
                f"The catalog entry names the tool '{one_line(source.tool)}', which the server does not list."
                + suggestion(source.tool, tools),
                "Correct the entry, or check what your account may do at the provider.",
            )
    if provider.spaces and len(connection.account.spaces or []) > 1:  # With one, a server has no need of the argument.
        arguments = {name for tool in tools.values() for name in tool.arguments}
        if not any(spaces.is_scoped(Invocation(tool, {}), provider.spaces) for tool in tools.values()):
            raise Problem(
                f"The catalog entry names the argument '{one_line(provider.spaces.argument)}', which no tool takes, "
                f"so calls are not kept to a space.{suggestion(provider.spaces.argument, arguments)}",
                "Correct the entry.",
            )
    if unlisted := connection.unlisted_space:
        raise unlisted
    if connection.needs_space:
        raise Problem("No space is chosen.", action=connection.config.choose_space)
    return f"The server lists {len(tools):,} tools."
