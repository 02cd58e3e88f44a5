"""Checks each step from the keychain to a connection's tools, and says which one fails."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from keyspan import background
from keyspan.auth.record import blank
from keyspan.auth.state import Status
from keyspan.errors import Problem
from keyspan.hub import errands
from keyspan.hub.connection import Connection
from keyspan.hub.hub import Hub
from keyspan.ipc.requests import Diagnose
from keyspan.ipc.views import Check
from keyspan.model import AuthMethod
from keyspan.text import one_line, suggestion
from keyspan.urls import host

_STEP_SECONDS = 15


async def diagnose(hub: Hub, request: Diagnose) -> list[Check]:
    checks = [await _check("Configuration", _configuration(hub))]
    if not checks[0].ok:
        return checks
    chosen = [hub.connection(request.name)] if request.name else list(hub.connections.values())
    checks += [await _check("Keychain", _keychain(hub)), await _check("Proxy", _proxy(hub))]
    if notice := hub.services.database.notice:
        checks.append(Check(subject="Saved state", ok=True, detail=notice))
    if not request.name:
        checks += await _leftovers(hub, request.fix)
    for found in await asyncio.gather(*(_examine(connection) for connection in chosen)):
        checks += found
    return checks


async def _check(subject: str, step: Awaitable[str]) -> Check:
    try:
        return Check(subject=subject, ok=True, detail=await asyncio.wait_for(step, _STEP_SECONDS))
    except Problem as problem:
        return Check(subject=subject, ok=False, detail=problem.what, remedy=problem.remedy)
    except TimeoutError:
        detail = f"There was no answer within {_STEP_SECONDS} seconds."
        return Check(subject=subject, ok=False, detail=detail, remedy="Check your network and VPN.")


async def _configuration(hub: Hub) -> str:
    hub.reload()
    return f"{hub.config.path} is valid."


async def _keychain(hub: Hub) -> str:
    vault = hub.services.vault
    await vault.check()
    return f"Secrets are in a file encrypted with {vault.key_path}." if vault.key_path else "It is unlocked."


async def _proxy(hub: Hub) -> str:
    await hub.network.route()
    if not (proxy := hub.network.proxy):
        return "None is used."
    return f"{host(proxy)}, from {'the settings' if hub.settings.proxy else 'your environment'}."


async def _leftovers(hub: Hub, fix: bool) -> list[Check]:
    """Find secrets of connections that were deleted from config.toml by hand."""
    vault = hub.services.vault
    owners = [slot.removeprefix("connection/") for slot in vault.ledger.pages.slots if slot.startswith("connection/")]
    orphans = [name for name in owners if name not in hub.connections]
    if not orphans:
        return []
    if fix:
        for name in orphans:
            vault.ledger.pages.standings.pop(name, None)
            await vault.delete(f"connection/{name}")
    detail = f"Secrets are stored for {', '.join(orphans)}, which config.toml no longer has."
    remedy = "" if fix else "Put the connection back, or delete them with: keyspan doctor --fix"
    return [Check(subject="Leftover secrets", ok=fix, detail=detail, remedy=remedy, fixable=True, fixed=fix)]


async def _examine(connection: Connection) -> list[Check]:
    """Stop at the first failure, since the rest would only repeat it."""
    profile, status = connection.profile, connection.keeper.locker.standing.status
    steps = {"connection": _reach}
    if profile.entry.way is not AuthMethod.KEY and status is not Status.OPEN and profile.provider.ways:
        steps["discovery and registration"] = _discovery
    if status is not Status.NEW:  # Else only the next step can tell whether it needs one.
        steps["sign-in"] = _token
    steps["tools"] = _tools
    checks = []
    for subject, step in steps.items():
        checks.append(await _check(f"{profile.name}: {subject}", step(connection)))
        if not checks[-1].ok:
            break
    return checks


async def _reach(connection: Connection) -> str:
    await background.preload("keyspan.net.http")
    from keyspan.net.http import Pool

    url, pool = connection.profile.entry.url, Pool(await connection.services.routing())
    try:
        (await pool.request("OPTIONS", url, {})).close()
    finally:
        await pool.close()
    return f"{host(url)} answers" + (", with a trusted TLS certificate." if url.startswith("https:") else ".")


async def _discovery(connection: Connection) -> str:
    profile, record = connection.profile, None
    with suppress(Problem):  # The next step reports a locked keychain.
        record = await connection.keeper.locker.record()
    oauth = await connection.keeper.renewer.oauth(record or blank(profile))
    from keyspan.auth.wording import NoMetadata

    try:
        server = (await oauth.discover()).authorization_server
    except NoMetadata:
        if record and record.grant:
            raise
        return "It does not describe a sign-in."
    where = f"It signs in at {host(server.issuer)}"
    if profile.entry.client_id:
        return f"{where}, with your own client."
    if profile.entry.client_metadata_url and server.client_id_metadata_document_supported:
        return f"{where}, with your metadata document."
    if not server.registration_endpoint:
        raise Problem(f"{where}, which needs your own client id.", "Register an app there, and give --client-id.")
    return f"{where}, where Keyspan can register itself."


async def _token(connection: Connection) -> str:
    """An expired token is renewed on the way, as it would be for an assistant."""
    proof = await connection.keeper.proof()
    if unsaved := connection.keeper.locker.unsaved:
        raise unsaved
    return "A credential is stored, and has not expired." if proof.secrets else "It is used without one."


async def _tools(connection: Connection) -> str:
    tools, provider = (await errands.live_tools(connection)).tools, connection.profile.provider
    for source in (provider.account, provider.spaces):
        if source and source.tool not in tools:
            raise Problem(
                f"The catalog entry names the tool '{one_line(source.tool)}', which the server does not list."
                + suggestion(source.tool, tools),
                "Correct the entry, or check what your account may do at the provider.",
            )
    if provider.spaces and len(connection.spaces.known or []) > 1:  # With one, a server has no need of the argument.
        arguments = {name for tool in tools.values() for name in tool.arguments}
        if provider.spaces.argument not in arguments:
            raise Problem(
                f"The catalog entry names the argument '{one_line(provider.spaces.argument)}', which no tool takes, "
                f"so calls are not kept to a space.{suggestion(provider.spaces.argument, arguments)}",
                "Correct the entry.",
            )
    if connection.spaces.needs_choice:
        raise Problem("No space is chosen.", f"Run: keyspan space {connection.profile.name}")
    return f"The server lists {len(tools):,} tools."
