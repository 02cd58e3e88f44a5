"""Holds the connections, and keeps them in step with config.toml and the catalog.

A mistake in either stops the calls of only the connections that it touches. They keep their last valid configuration
for everything else, such as handshakes and Revoke.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from keyspan import background
from keyspan.config import changes
from keyspan.config.catalog import Catalog, Provider
from keyspan.config.file import Config, ConfigFile, ConnectionConfig, Settings
from keyspan.config.last_known import KnownConnection, LastKnown
from keyspan.config.resolve import ResolvedConnection, resolve, resolve_connection
from keyspan.errors import Problem, Refused, unknown_connection
from keyspan.hub.connection import Change, Connection
from keyspan.model import Options
from keyspan.net.route import split_password
from keyspan.text import one_line


class Registry:
    """The connections by name. `on_change` is given the settings whenever the files change."""

    def __init__(
        self,
        config_file: ConfigFile,
        last_known: LastKnown,
        providers_folder: Path,
        new_connection: Callable[[ResolvedConnection, KnownConnection], Connection],
        on_change: Callable[[Settings], None],
        log: Callable[[str], None],
    ) -> None:
        self.config_file = config_file
        self.catalog = Catalog(providers_folder)
        self.connections: dict[str, Connection] = {}
        self.providers: dict[str, Provider] = {}
        self.settings = last_known.settings
        self._last_known = last_known
        self._new_connection = new_connection
        self._on_change = on_change
        self._log = log
        self._absent: dict[str, Connection] = {}
        """Gone from config.toml, perhaps only while an editor saves it. A second copy would be a second refresher."""
        self._applied = Config()

    @property
    def problem(self) -> Problem | None:
        """A mistake in config.toml that may touch every connection."""
        return self._applied.problem

    @property
    def unusable(self) -> dict[str, Problem]:
        """The connections that config.toml names, and that have never been valid."""
        return {name: problem for name, problem in self._applied.mistakes.items() if name not in self.connections}

    def get(self, name: str) -> Connection:
        """Return a connection as config.toml now has it."""
        self.follow_config(name)
        if name not in self.connections:
            raise self.mistake_for(name) or unknown_connection(name, self.connections)
        return self.connections[name]

    def mistake_for(self, name: str) -> Refused | None:
        """Return the mistake in config.toml that touches a connection, if there is one."""
        return _as_refusal(self.problem or self._applied.mistakes.get(name))

    def resolve(self, target: str, options: Options) -> ResolvedConnection:
        """Return the configuration that a name, provider or URL stands for, without saving it."""
        self.reload()
        if mistake := self.unusable.get(target):
            raise mistake
        saved = {name: connection.known.entry for name, connection in self.connections.items()}
        return resolve(target, options, saved, self.providers)

    def check(self, config: ResolvedConnection) -> None:
        """Raise if a mistake in a file touches a configuration that is about to be used or saved."""
        if mistake := self.mistake_for(config.name) or self.catalog.mistakes.get(config.provider_id or ""):
            raise mistake

    def ensure(self, config: ResolvedConnection) -> Connection:
        """Return a connection, adding it to config.toml if it is new."""
        if config.name not in self.connections:
            self.check(config)
            self.config_file.save(config.name, config.entry)
        return self.get(config.name)

    def remove(self, name: str) -> None:
        """Delete a connection from config.toml, if it is there, and close it."""
        self.config_file.remove(name)
        self.reload()
        if removed := self._absent.pop(name, None):
            background.start(removed.close())

    def follow_config(self, name: str | None = None) -> None:
        """Reload if config.toml has changed, or if a connection's mistake may have been corrected in the catalog."""
        connection = self.connections.get(name or "")
        if self.config_file.read() is not self._applied or (connection and connection.mistake):
            self.reload()

    def reload(self, *, force: bool = False) -> None:
        """Read config.toml and the catalog, and apply what has changed."""
        config, providers = self.config_file.read(), self.catalog.read()
        if config is self._applied and providers is self.providers and not force:
            return
        self._applied, self.providers = config, providers
        self._absent |= self.connections
        known = self._last_known.connections
        names = list(known) if config.problem else [*config.connections, *config.mistakes]
        self.connections = {name: found for name in names if (found := self._load(name, config.connections.get(name)))}
        for connection in self._absent.values():  # Sessions stay, since an editor may be halfway through saving.
            connection.is_removed = True
            connection.tell_clients(Change.REMOVED)
        if not config.problem:
            self.settings, shown = config.settings, _without_password(config.settings)
            for line in () if self._last_known.is_blank else changes.to_settings(self._last_known.settings, shown):
                self._log(line)
            self._last_known.settings = shown
            self._last_known.connections = {name: connection.known for name, connection in self.connections.items()}
            self._last_known.save()
        for connection in self.connections.values():
            connection.is_all_paused = self.settings.paused
        self._on_change(self.settings)

    async def close(self) -> None:
        """Close every connection."""
        await asyncio.gather(*(connection.close() for connection in (self._absent | self.connections).values()))

    def _load(self, name: str, entry: ConnectionConfig | None) -> Connection | None:
        """Return a connection under its entry or, if that has a mistake, under its last valid one."""
        connection = self._absent.pop(name, None)
        known = connection.known if connection else self._last_known.connections.get(name)
        if not known:
            if not entry:
                return None
            known = KnownConnection(entry)
        config, mistake = self._resolve_provider(name, entry or known.entry, known)
        if mistake and connection:
            config = replace(connection.config, entry=config.entry)
        connection = connection or self._new_connection(config, known)
        connection.is_removed, connection.mistake = False, self.mistake_for(name) or _as_refusal(mistake)
        connection.apply(config)
        if not mistake:
            known.provider_id, known.is_own_provider = config.provider_id, config.provider_id in self.catalog.own
        return connection

    def _resolve_provider(
        self, name: str, entry: ConnectionConfig, known: KnownConnection
    ) -> tuple[ResolvedConnection, Problem | None]:
        """Pair an entry with its provider's. Losing that is a mistake, as spaces and reserved tools depend on it."""
        remedy = "Put it back.", ResolvedConnection(name, entry).drop_provider
        try:
            config = resolve_connection(name, entry, self.providers)
        except Problem as problem:
            return ResolvedConnection(name, entry), Problem(f"{name} names a catalog entry. {problem.what}", *remedy)
        had = known.provider_id if (known.entry.url, known.entry.provider) == (entry.url, entry.provider) else None
        if mistake := self.catalog.mistakes.get(config.provider_id or "") or self.catalog.mistakes.get(had or ""):
            return config, mistake
        if had and (not config.provider_id or (known.is_own_provider and config.provider_id not in self.catalog.own)):
            what = f"The catalog entry '{one_line(had)}', which {name} had, is gone or no longer matches its URL."
            return config, Problem(what, *remedy)
        return config, None


def _as_refusal(mistake: Problem | None) -> Refused | None:
    return Refused(mistake.what, mistake.advice, mistake.action) if mistake else None


def _without_password(settings: Settings) -> Settings:
    if not settings.proxy or "@" not in settings.proxy:
        return settings
    try:
        return replace(settings, proxy=split_password(settings.proxy)[0])
    except Problem:
        return replace(settings, proxy=None)
