"""Builds the hub's parts, and tells front ends and the scheduler when any of them changes."""

import asyncio
import logging
import time
from functools import partial
from pathlib import Path

from keyspan import background
from keyspan.auth.secrets.store import SecretStore
from keyspan.config.file import ConfigFile, Settings
from keyspan.config.last_known import LastKnown
from keyspan.guard.approvals import Approvals
from keyspan.hub.activity import ActivityLog
from keyspan.hub.connection import Connection
from keyspan.hub.front_ends import FrontEnds
from keyspan.hub.network import Network
from keyspan.hub.registry import Registry
from keyspan.hub.sign_in.manager import SignInManager
from keyspan.limits import Limits
from keyspan.storage.database import Database
from keyspan.storage.lock import HubLock

_REDRAW_SECONDS = 0.02


class Hub:
    """The state of one home, which `serve` and `control` act on."""

    def __init__(self, home: Path, limits: Limits) -> None:
        self.home = home
        self.limits = limits
        self.started = time.time()
        self.bridges = 0
        self.stopping = asyncio.Event()
        self.has_changed = asyncio.Event()
        self._redrawing: asyncio.TimerHandle | None = None
        self.lock = HubLock(home)
        self.secrets = SecretStore(home, lock=self.lock)
        self.database = Database(home / "state.sqlite")
        self.network = Network(home, self.secrets)
        self.front_ends = FrontEnds(limits.tray_start)
        self.activity = ActivityLog(self.database, limits.activity_rows, self.changed)
        self.approvals = Approvals(limits.late_approval, self.changed)
        self.sign_ins = SignInManager(self.secrets, self.network.route, self.front_ends, self.changed)
        config_file, last_known = ConfigFile(home / "config.toml"), LastKnown(home / "last-known.json")
        new_connection = partial(
            Connection,
            last_known=last_known,
            config_file=config_file,
            database=self.database,
            secrets=self.secrets,
            routing=self.network.route,
            activity=self.activity,
            limits=limits,
            on_change=self.changed,
        )
        log = partial(self.activity.record_event, "")
        self.registry = Registry(config_file, last_known, home / "providers", new_connection, self._use_settings, log)
        self.registry.reload()
        background.start(self.secrets.sweep())
        used = [name for name, state in self.secrets.index.states.items() if state.used]
        if used and self.database.was_missing:
            self.database.note_loss()
            for name in used:
                self.activity.record_event(name, "the history of activity and tools was lost")

    @property
    def notice(self) -> str:
        """What the user should know that belongs to no one connection: what cannot be stored, and unused mistakes."""
        registry, connections = self.registry, self.registry.connections.values()
        shown = {connection.mistake.what for connection in connections if connection.mistake}
        problems = [self.secrets.index.problem, *registry.unusable.values(), *registry.catalog.mistakes.values()]
        notes = [self.database.notice, *(str(each) for each in problems if each and each.what not in shown)]
        return " ".join(filter(None, notes))

    @property
    def is_busy(self) -> bool:
        """Whether it has a client, a sign-in under way, or a token that is not yet stored."""
        unsaved = any(each.authenticator.unsaved for each in self.registry.connections.values())
        return bool(self.bridges or self.front_ends.attached or self.sign_ins.attempts or unsaved)

    def changed(self) -> None:
        """Note a change to anything that front ends show. Changes come in bursts, so they are sent together."""
        self.has_changed.set()
        if (self.front_ends.attached or self.approvals.prompts) and not self._redrawing:
            self._redrawing = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._redraw)

    async def close(self) -> None:
        """Finish any refresh, and store everything."""
        await asyncio.gather(*map(self.sign_ins.cancel, list(self.sign_ins.attempts)))
        await self.registry.close()
        for connection in self.registry.connections.values():
            if connection.authenticator.unsaved:
                logging.warning("The newest token of %s could not be stored before stopping", connection.name)
                connection.log("stopped with the newest token in memory only")
        await self.secrets.close()
        self.activity.close()
        self.database.close()

    def _use_settings(self, settings: Settings) -> None:
        self.network.use(settings)
        self.secrets.key_path = self.network.path(settings.key_file) if settings.key_file else None
        self.changed()

    def _redraw(self) -> None:
        self.approvals.drop_moot()
        self._redrawing = None
        for front_end in self.front_ends.attached:
            front_end.redraw()
