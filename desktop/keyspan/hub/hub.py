"""Holds the connections, and keeps them in step with config.toml and the catalog."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from keyspan import background
from keyspan.auth.secrets.store import SecretStore
from keyspan.config.catalog import Catalog, Provider
from keyspan.config.documents import mistake
from keyspan.config.file import Config, ConfigFile, Settings
from keyspan.config.resolve import ResolvedConnection, resolve, resolve_connection
from keyspan.errors import Problem, unknown_connection
from keyspan.guard.approvals import Approvals
from keyspan.guard.links import Links
from keyspan.hub.activity import ActivityLog
from keyspan.hub.connection import Connection
from keyspan.hub.front_ends import Audience
from keyspan.hub.network import Network
from keyspan.hub.services import Services
from keyspan.model import Options
from keyspan.storage.database import Database

if TYPE_CHECKING:
    from keyspan.hub.conversation import Conversation

_REDRAW_SECONDS = 0.02


class Hub:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.started = time.time()
        self.stopping = asyncio.Event()
        self.stirred = asyncio.Event()
        """Set by every change, for the upkeep timer."""
        self.conversations: set[Conversation] = set()
        self.connections: dict[str, Connection] = {}
        self.providers: dict[str, Provider] = {}
        self.problem: Problem | None = None
        """Set while a file has a mistake. Nothing is forwarded then, as the mistake may be in a rule."""
        self.config = ConfigFile(home / "config.toml")
        self._catalog = Catalog(home / "providers")
        self._absent: dict[str, Connection] = {}
        """Gone from config.toml, perhaps only while an editor saves it. A second copy would be a second refresher."""
        self._applied: Config | None = None
        self._redrawing: asyncio.TimerHandle | None = None
        vault, database = SecretStore(home), Database(home / "state.sqlite")
        self.network = Network(home, vault)
        self.services = Services(
            config=self.config,
            database=database,
            vault=vault,
            routing=self.network.route,
            audience=Audience(),
            activity=ActivityLog(database, self.changed),
            approvals=Approvals(self.changed),
            links=Links(self.changed),
            changed=self.changed,
            reload=self._after_write,
        )
        with suppress(Problem):
            self.reload()
            background.start(vault.sweep())

    @property
    def settings(self) -> Settings:
        return self._applied.settings if self._applied else Settings()

    @property
    def is_busy(self) -> bool:
        unfinished = any(each.desk.attempt or each.keeper.locker.unsaved for each in self.connections.values())
        return bool(unfinished or self.conversations or self.services.audience.front_ends)

    def follow_config(self) -> None:
        """Cheap enough for every request: the catalog is looked at only if config.toml has changed."""
        try:
            is_current = self.config.read() is self._applied and not self.problem
        except Problem:
            is_current = False
        if not is_current:
            self.reload()

    def connection(self, name: str) -> Connection:
        self.follow_config()
        if name not in self.connections:
            raise unknown_connection(name, self.connections)
        return self.connections[name]

    def resolve(self, target: str, options: Options) -> ResolvedConnection:
        self.reload()
        return resolve(target, options, self.config.read().connections, self.providers)

    def for_bridge(self, target: str, *, may_add: bool) -> Connection:
        """A name must exist. Only a URL is added on first use, and not again once the user has removed it."""
        if "://" not in target:
            self.reload()
            return self.connection(target)
        profile = self.resolve(target, Options())
        return self.ensure(profile) if may_add else self.connection(profile.name)

    def ensure(self, profile: ResolvedConnection) -> Connection:
        if profile.name not in self.connections:
            self.config.save(profile.name, profile.entry)
        return self.connection(profile.name)

    def remove(self, name: str) -> None:
        self.config.remove(name)
        self.reload()
        if removed := self._absent.pop(name, None):
            background.start(removed.close())

    def reload(self) -> None:
        try:
            config, providers = self.config.read(), self._catalog.read()
            if config is not self._applied or providers is not self.providers:
                self._apply(config, providers)
        except Problem as problem:
            if str(problem) != str(self.problem):
                self.problem = problem
                self.changed()
            raise
        if self.problem:
            self.problem = None
            self.changed()

    def changed(self) -> None:
        self.stirred.set()
        if self.services.audience.front_ends and not self._redrawing:
            self._redrawing = asyncio.get_running_loop().call_later(_REDRAW_SECONDS, self._redraw)

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in (self._absent | self.connections).values()))
        await self.services.vault.sweep()
        self.services.activity.flush()
        self.services.database.close()

    def _after_write(self) -> None:
        self.reload()
        self.changed()

    def _redraw(self) -> None:
        self._redrawing = None
        for front_end in self.services.audience.front_ends:
            front_end.redraw()

    def _apply(self, config: Config, providers: dict[str, Provider]) -> None:
        profiles = {}
        for name, entry in config.connections.items():
            try:
                profiles[name] = resolve_connection(name, entry, providers)
            except Problem as problem:
                raise mistake(self.config.path, f"in [connections.{name}], {problem.what}") from None
        self._applied, self.providers = config, providers
        self.network.use(config.settings)
        key_file = config.settings.key_file
        self.services.vault.key_path = self.network.path(key_file) if key_file else None
        self._absent |= self.connections
        self.connections = {}
        for name, profile in profiles.items():
            connection = self._absent.pop(name) if name in self._absent else Connection(profile, self.services)
            connection.is_gone = False
            self.connections[name] = connection
            if connection.profile != profile:
                connection.adopt(profile)
        for connection in self._absent.values():
            connection.withdraw()
        self.services.approvals.drop_moot()
        self.changed()
