"""Serves the control API to one front end."""

import asyncio
import logging
import os
from typing import Any, Union

import msgspec
from msgspec.structs import replace

from keyspan import __version__, background
from keyspan.errors import Locked, Problem, Sandboxed
from keyspan.guard.approvals import Answer
from keyspan.guard.rules import with_access, with_asking
from keyspan.hub.account import MOST_CARDS
from keyspan.hub.connection import Connection
from keyspan.hub.control import connections, doctor, permissions, settings, tools
from keyspan.hub.hub import Hub
from keyspan.hub.serve.session import Assistant
from keyspan.hub.status import connection_view
from keyspan.ipc import requests
from keyspan.ipc.frames import MESSAGE, REFUSED
from keyspan.ipc.listener import FrameProtocol
from keyspan.ipc.requests import ForConnection, Request, Role
from keyspan.ipc.views import AnyEvent, HubInfo, Raise, Snapshot, Stopping

_REQUESTS = msgspec.json.Decoder(Union[(*Request.__subclasses__(), *ForConnection.__subclasses__(), requests.Connect)])
_KEYCHAIN_SECONDS = 2
_FOR_ANYONE = (
    requests.Status,
    requests.Watch,
    requests.About,
    requests.ListProviders,
    requests.GetConnection,
    requests.ListTools,
    requests.ListSpaces,
    requests.FindSpace,
    requests.CallTool,
)
"""All that a client may ask if it cannot write to Keyspan's home."""


class ControlHandler:
    """Answers one front end's requests. It is that front end's `Handler`, and its `FrontEnd` for the hub."""

    def __init__(self, protocol: FrameProtocol, hub: Hub, folder: str | None, *, is_verified: bool) -> None:
        self.role: Role | None = None
        self._folder = folder
        self._is_verified = is_verified
        self._protocol = protocol
        self._hub = hub
        self._sent: Snapshot | None = None
        self._interruptible: set[asyncio.Task[None]] = set()
        self._catching_up = background.Shared(self._catch_up)
        hub.front_ends.attached.append(self)
        hub.has_changed.set()

    def receive(self, kind: int, frame_id: int, payload: bytes) -> None:
        try:
            request = _REQUESTS.decode(payload)
        except msgspec.DecodeError as error:
            self._refuse(frame_id, Problem(f"The hub did not understand that: {error}.", "Run: keyspan hub stop"))
            return
        task = background.start(self._serve(frame_id, request))
        # The rest finish even if whoever asked has gone: half a revocation would be worse than a whole one.
        if isinstance(request, requests.Connect | requests.CallTool):
            self._interruptible.add(task)
            task.add_done_callback(self._interruptible.discard)

    def closed(self) -> None:
        self._hub.front_ends.attached.remove(self)
        self._hub.has_changed.set()
        for task in self._interruptible:
            task.cancel()

    def send(self, event: AnyEvent) -> None:
        self._protocol.send(MESSAGE, 0, msgspec.json.encode(event))

    def redraw(self) -> None:
        if self.role and not self._protocol.drained.is_set():
            self._catching_up.start()
        elif self.role and (snapshot := self._snapshot()) != self._sent:
            self._sent = snapshot
            self.send(snapshot)

    def _refuse(self, frame_id: int, problem: Problem) -> None:
        self._protocol.send(REFUSED, frame_id, msgspec.json.encode((problem.what, problem.advice, problem.action)))

    async def _catch_up(self) -> None:
        await self._protocol.drained.wait()
        self._hub.changed()

    async def _serve(self, frame_id: int, request: Request[Any]) -> None:
        outcome: bytes | Problem
        try:
            reply = await self._handle(request)
            outcome = msgspec.json.encode(connection_view(self._hub, reply) if isinstance(reply, Connection) else reply)
        except Problem as problem:
            outcome = problem
        except Exception:
            logging.exception("%s failed", type(request).__name__)
            outcome = Problem("That failed inside Keyspan.", "See the hub's log, and please report it.")
        self._hub.approvals.drop_moot()
        self.redraw()  # Ahead of the reply, so that whoever acts on that already shows what it changed.
        if isinstance(outcome, Problem):
            self._refuse(frame_id, outcome)
        else:
            self._protocol.send(MESSAGE, frame_id, outcome)

    async def _handle(self, request: Request[Any]) -> object:
        hub = self._hub
        if not self._is_verified:
            request = _without_privilege(request)
        match request:
            case requests.Status() | requests.Watch():
                await _update_states(hub)
                if isinstance(request, requests.Status):
                    return self._snapshot()
                self.role = request.role
                hub.front_ends.role_taken()
                self._sent = self._snapshot()
                return self._sent
            case requests.About():
                home = str(hub.home)
                return HubInfo(
                    pid=os.getpid(), version=__version__, home=home, started=hub.started, bridges=hub.bridges
                )
            case requests.Stop():
                if not request.force:
                    await _check_all_stored(hub)
                for front_end in hub.front_ends.attached:
                    if front_end.role:
                        front_end.send(Stopping())
                hub.stopping.set()
            case requests.ShowWindow():
                if tray := hub.front_ends.tray:
                    tray.send(Raise())
                return tray is not None
            case requests.ListProviders():
                return connections.providers(hub)
            case requests.ListScopes():
                return await connections.offered_scopes(hub, request.target)
            case requests.Connect():
                return _observed(await connections.connect(hub, request, self))
            case requests.Add():
                return await connections.add(hub, request)
            case requests.Answer():
                hub.approvals.answer(request.approval, Answer(request.choice, request.reason))
            case requests.SetPaused():
                permissions.set_paused(hub, request)
            case requests.EndGrant():
                permissions.end_grant(hub, request.grant)
            case requests.ReadActivity():
                if not (activity := await hub.activity.read(request)) and request.name:
                    hub.registry.get(request.name)
                return activity
            case requests.SetSetting():
                return await settings.change(hub, request.key, request.value)
            case requests.Diagnose():
                return await doctor.diagnose(hub, request)
            case ForConnection():
                hub.registry.reload()
                return await self._handle_for(hub.registry.get(request.name), request)
        return None

    async def _handle_for(self, connection: Connection, request: Request[Any]) -> object:
        hub = self._hub
        match request:
            case requests.GetConnection():
                await _update_states(hub)
                return connection
            case requests.CancelSignIn():
                await hub.sign_ins.cancel(connection)
            case requests.PasteRedirect():
                hub.sign_ins.progress(connection).paste(request.url)
            case requests.ConfirmAccount():
                hub.sign_ins.progress(connection).answer(request.accept)
            case requests.Revoke() | requests.Remove():
                return await connections.revoke(hub, connection, remove=isinstance(request, requests.Remove))
            case requests.ListTools():
                return await tools.list_tools(hub, connection, request)
            case requests.CallTool():
                assistant = Assistant(front_end=self, folder=self._folder, is_verified=self._is_verified)
                return await tools.call(hub, connection, request, assistant)
            case requests.ListSpaces():
                await tools.list_spaces(hub, connection)
                return connection
            case requests.FindSpace():
                return tools.space_id(connection, request.space)
            case requests.ChooseSpace():
                await tools.choose_space(hub, connection, request.space)
                return connection
            case requests.SetRules():
                permissions.set_rules(connection, request)
            case requests.SetAccess():
                connection.save(with_access(connection.config.entry, request.access, request.assistant))
                return connection
            case requests.SetAlsoSpaces():
                connection.save(replace(connection.config.entry, also_spaces=request.spaces))
                return connection
            case requests.ProposeReads():
                return await permissions.propose_reads(hub, connection)
            case requests.ConfirmReads():
                permissions.confirm_reads(connection, request.tools)
                return connection
            case requests.SetAsking():
                connection.save(with_asking(connection.config.entry, request.asking))
            case requests.Review():
                tools.review(connection, request.tool, accept=request.accept)
        return None

    def _snapshot(self) -> Snapshot:
        hub, everyone = self._hub, self._hub.registry.connections.values()
        prompts = hub.approvals.prompts.values() if self._is_verified else ()
        links = sorted((link for each in everyone for link in each.account.links), key=lambda link: -link.id)
        return Snapshot(
            connections=[connection_view(hub, connection) for connection in everyone],
            approvals=[prompt.view for prompt in prompts if self.role is not Role.CALLER or prompt.front_end is self],
            links=links[:MOST_CARDS] if self._is_verified else [],
            settings=settings.shown(hub),
            latest_activity=hub.activity.latest,
            problem=str(hub.registry.problem or ""),
            unusable=list(hub.registry.unusable),
            notice=hub.notice,
            grants=permissions.grants(hub),
            paused=hub.registry.settings.paused,
        )


def _without_privilege(request: Request[Any]) -> Request[Any]:
    """Return a request as a client that is not verified may make it. Its own calls are put to the user elsewhere."""
    if not isinstance(request, _FOR_ANYONE) or getattr(request, "role", None) in (Role.TRAY, Role.APPROVER):
        raise Sandboxed
    return requests.Watch() if isinstance(request, requests.Watch) else request


def _observed(connection: Connection) -> Connection:
    """Look at a connection's saved tools if nothing has yet, so that what awaits a review is known."""
    if not connection.account.history.has_seen_tools and (saved := connection.account.lists.latest("tools/list")):
        connection.observe(saved.result)
    return connection


async def _check_all_stored(hub: Hub) -> None:
    """Raise if stopping would lose a token or activity that is in memory only."""
    force = "To stop it anyway, run: keyspan hub stop --force"
    for connection in list(hub.registry.connections.values()):
        if unsaved := await connection.authenticator.flush():
            what = f"The hub was not stopped, since that would lose the sign-in to {connection.name}. {unsaved.what}"
            raise Problem(what, f"{unsaved.advice} {force}")
    hub.activity.flush()
    if not await hub.database.saved():
        raise Problem(f"The hub was not stopped, since that would lose activity. {hub.database.notice}", force)


async def _update_states(hub: Hub) -> None:
    """Look for what no event reports: edited files, a keychain's lock, and reviews that an earlier hub left."""
    hub.registry.reload()
    everyone = list(hub.registry.connections.values())
    for connection in everyone:
        _observed(connection)
    if any(connection.authenticator.awaits_keychain for connection in everyone):
        locked = None
        try:
            await background.join(background.start(hub.secrets.check()), _KEYCHAIN_SECONDS)
        except Locked as problem:
            locked = problem
        except TimeoutError:
            return
        for connection in everyone:
            connection.authenticator.note_keychain(locked)
        hub.changed()
