"""Serves the control API to one front end."""

import asyncio
import logging
import os
from contextlib import suppress
from typing import Any, Union

import msgspec

from keyspan import __version__, background
from keyspan.auth.state import Status
from keyspan.errors import Locked, Problem
from keyspan.hub import accounts, doctor, errands, settings
from keyspan.hub.connection import Connection
from keyspan.hub.hub import Hub
from keyspan.hub.status import connection_view
from keyspan.ipc import requests
from keyspan.ipc.frames import MESSAGE, REFUSED
from keyspan.ipc.listener import FrameProtocol
from keyspan.ipc.requests import Request, Role
from keyspan.ipc.views import AnyEvent, HubInfo, ProviderView, Raise, Snapshot, Stopping

_REQUESTS = msgspec.json.Decoder(Union[tuple(Request.__subclasses__())])  # noqa: UP007
_KEYCHAIN_SECONDS = 2


class FrontEnd:
    def __init__(self, peer: FrameProtocol, hub: Hub) -> None:
        self.role: Role | None = None
        self._peer = peer
        self._hub = hub
        self._drawn: Snapshot | None = None
        self._interruptible: set[asyncio.Task[None]] = set()
        self._catching_up = background.Shared(self._catch_up)
        hub.services.audience.front_ends.append(self)
        hub.stirred.set()

    def receive(self, kind: int, ticket: int, payload: bytes) -> None:
        try:
            request = _REQUESTS.decode(payload)
        except msgspec.DecodeError as error:
            self._refuse(ticket, Problem(f"The hub did not understand that: {error}.", "Run: keyspan hub stop"))
            return
        task = background.start(self._serve(ticket, request))
        # The rest finish even if whoever asked has gone: half a revocation would be worse than a whole one.
        if isinstance(request, requests.Connect | requests.CallTool):
            self._interruptible.add(task)
            task.add_done_callback(self._interruptible.discard)

    def leave(self) -> None:
        self._hub.services.audience.front_ends.remove(self)
        self._hub.stirred.set()
        for task in self._interruptible:
            task.cancel()

    def tell(self, event: AnyEvent) -> None:
        self._peer.send(MESSAGE, 0, msgspec.json.encode(event))

    def redraw(self) -> None:
        if not self.role:
            return
        if not self._peer.drained.is_set():
            self._catching_up.start()
        elif (snapshot := self._snapshot()) != self._drawn:
            self._drawn = snapshot
            self.tell(snapshot)

    def _refuse(self, ticket: int, problem: Problem) -> None:
        self._peer.send(REFUSED, ticket, msgspec.json.encode((problem.what, problem.advice, problem.action)))

    async def _catch_up(self) -> None:
        await self._peer.drained.wait()
        self._hub.changed()

    async def _serve(self, ticket: int, request: Request[Any]) -> None:
        outcome: bytes | Problem
        try:
            outcome = msgspec.json.encode(await self._handle(request))
        except Problem as problem:
            outcome = problem
        except Exception:
            logging.exception("%s failed", type(request).__name__)
            outcome = Problem("That failed inside Keyspan.", "See the hub's log, and please report it.")
        self.redraw()  # Ahead of the reply, so that whoever acts on that already shows what it changed.
        if isinstance(outcome, Problem):
            self._refuse(ticket, outcome)
        else:
            self._peer.send(MESSAGE, ticket, outcome)

    async def _handle(self, request: Request[Any]) -> object:
        hub, audience = self._hub, self._hub.services.audience
        match request:
            case requests.Status() | requests.Watch():
                with suppress(Problem):
                    hub.reload()
                await _look_at_keychain(hub)
                _look_at_saved_tools(hub)
                if isinstance(request, requests.Status):
                    return self._snapshot()
                self.role = request.role
                audience.role_taken()
                self._drawn = self._snapshot()
                return self._drawn
            case requests.About():
                bridges = len(hub.conversations)
                return HubInfo(
                    pid=os.getpid(), version=__version__, home=str(hub.home), started=hub.started, bridges=bridges
                )
            case requests.Stop():
                for front_end in audience.front_ends:
                    if front_end.role:
                        front_end.tell(Stopping())
                hub.stopping.set()
            case requests.ShowWindow():
                if tray := audience.tray:
                    tray.tell(Raise())
                return tray is not None
            case requests.ListProviders():
                return _provider_views(hub)
            case requests.ListScopes():
                return await accounts.offered_scopes(hub, request.target)
            case requests.Add():
                return connection_view(await accounts.add(hub, request))
            case requests.Connect():
                return connection_view(await accounts.connect(hub, request, self))
            case requests.Answer():
                hub.services.approvals.answer(request.approval, request.choice)
            case requests.ReadActivity():
                activity = await hub.services.activity.read(request)
                if request.name and not activity:
                    hub.connection(request.name)
                return activity
            case requests.SetSetting():
                return await settings.change(hub, request.key, request.value)
            case requests.Diagnose():
                return await doctor.diagnose(hub, request)
            case _:
                hub.reload()
                return await self._handle_for(hub.connection(request.name), request)  # type: ignore[attr-defined]
        return None

    async def _handle_for(self, connection: Connection, request: Request[Any]) -> object:
        match request:
            case requests.CancelSignIn():
                await connection.desk.cancel()
            case requests.PasteRedirect():
                connection.desk.paste(request.url)
            case requests.ConfirmAccount():
                connection.desk.confirm(request.accept)
            case requests.Revoke():
                return await connection.revoke()
            case requests.Remove():
                return await accounts.remove(self._hub, connection)
            case requests.ListTools():
                return await errands.tools(connection)
            case requests.CallTool():
                return await errands.call(connection, request, self)
            case requests.ListSpaces():
                await errands.refresh_spaces(connection)
                return connection_view(connection)
            case requests.ChooseSpace():
                await errands.choose_space(connection, request.space)
                return connection_view(connection)
            case requests.SetRules():
                connection.policy.set_rules(request.rules)
            case requests.SetAsking():
                connection.policy.set_asking(request.asking)
            case requests.GetConnection():
                await _look_at_keychain(self._hub)
                _look_at_saved_tools(self._hub)
                return connection_view(connection)
            case requests.FindSpace():
                return connection.spaces.id_of(request.space)
            case requests.Review():
                connection.policy.review(request.tool, accept=request.accept)
        return None

    def _snapshot(self) -> Snapshot:
        hub, services = self._hub, self._hub.services
        prompts = services.approvals.prompts.values()
        return Snapshot(
            connections=[connection_view(connection) for connection in hub.connections.values()],
            approvals=[prompt.view for prompt in prompts if self.role is not Role.CALLER or prompt.front_end is self],
            links=list(services.links.cards),
            settings=settings.shown(hub),
            latest_activity=services.activity.latest,
            problem=str(hub.problem or ""),
            notice=services.database.notice,
        )


async def _look_at_keychain(hub: Hub) -> None:
    """So that "locked" shows before a call fails on it, and goes once it is unlocked."""
    lockers = [connection.keeper.locker for connection in hub.connections.values()]
    if unread := [locker for locker in lockers if locker.in_memory is None and locker.standing.status is Status.ACTIVE]:
        locked = None
        try:
            await background.join(background.start(hub.services.vault.check()), _KEYCHAIN_SECONDS)
        except Locked as problem:
            locked = problem
        except TimeoutError:
            return
        for locker in unread:
            locker.locked = locked if locker.in_memory is None else None
        hub.changed()


def _look_at_saved_tools(hub: Hub) -> None:
    """So that a change which awaited review when the last hub stopped shows before the next listing."""
    for connection in list(hub.connections.values()):
        if not connection.policy.has_seen_tools and (saved := connection.shelf.latest("tools/list")):
            connection.policy.notice(saved.content)


def _provider_views(hub: Hub) -> list[ProviderView]:
    hub.reload()
    return [
        ProviderView(
            id=name,
            title=provider.title,
            summary=provider.summary,
            url=provider.url,
            ways=list(provider.ways),
            own_client=provider.own_client,
            scopes=[
                provider.scope(scope) for scope in dict.fromkeys([*(provider.default_scopes or ()), *provider.scopes])
            ],
        )
        for name, provider in sorted(hub.providers.items())
    ]
