"""Holds the connections, and keeps them in step with config.toml and the catalog."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from keyspan import background
from keyspan.config.catalog import Catalog, Provider
from keyspan.config.documents import mistake
from keyspan.config.file import Config, ConfigFile, Settings
from keyspan.config.resolve import ResolvedConnection, resolve, resolve_connection
from keyspan.errors import Problem, unknown_connection
from keyspan.hub.connection import Change, Connection
from keyspan.model import Options


class Registry:
    """The connections by name. `on_change` is given the settings whenever the files change or have a mistake."""

    def __init__(
        self,
        config_file: ConfigFile,
        providers_folder: Path,
        new_connection: Callable[[ResolvedConnection], Connection],
        on_change: Callable[[Settings], None],
    ) -> None:
        self.config_file = config_file
        self.connections: dict[str, Connection] = {}
        self.providers: dict[str, Provider] = {}
        self.problem: Problem | None = None
        """Set while a file has a mistake. Nothing is forwarded then, as the mistake may be in a rule."""
        self._catalog = Catalog(providers_folder)
        self._new_connection = new_connection
        self._on_change = on_change
        self._absent: dict[str, Connection] = {}
        """Gone from config.toml, perhaps only while an editor saves it. A second copy would be a second refresher."""
        self._applied = Config()

    @property
    def settings(self) -> Settings:
        """The settings in force."""
        return self._applied.settings

    def get(self, name: str) -> Connection:
        """Return a connection as config.toml now has it."""
        self.follow_config()
        if name not in self.connections:
            raise unknown_connection(name, self.connections)
        return self.connections[name]

    def resolve(self, target: str, options: Options) -> ResolvedConnection:
        """Return the configuration that a name, provider or URL stands for, without saving it."""
        self.reload()
        return resolve(target, options, self._applied.connections, self.providers)

    def ensure(self, config: ResolvedConnection) -> Connection:
        """Return a connection, adding it to config.toml if it is new."""
        if config.name not in self.connections:
            self.config_file.save(config.name, config.entry)
        return self.get(config.name)

    def remove(self, name: str) -> None:
        """Delete a connection from config.toml, and close it."""
        self.config_file.remove(name)
        self.reload()
        if removed := self._absent.pop(name, None):
            background.start(removed.close())

    def follow_config(self) -> None:
        """Reload if config.toml has changed. This is cheap enough for every request."""
        try:
            is_current = self.config_file.read() is self._applied and not self.problem
        except Problem:
            is_current = False
        if not is_current:
            self.reload()

    def reload(self) -> None:
        """Read config.toml and the catalog, and apply what has changed. Raises a Problem for a mistake in either."""
        try:
            config, providers = self.config_file.read(), self._catalog.read()
            if config is not self._applied or providers is not self.providers or self.problem:
                self._apply(config, providers)
        except Problem as problem:
            if str(problem) != str(self.problem):
                self.problem = problem
                self._on_change(self.settings)
            raise

    async def close(self) -> None:
        """Close every connection."""
        await asyncio.gather(*(connection.close() for connection in (self._absent | self.connections).values()))

    def _apply(self, config: Config, providers: dict[str, Provider]) -> None:
        resolved = {}
        for name, entry in config.connections.items():
            try:
                resolved[name] = resolve_connection(name, entry, providers)
            except Problem as problem:
                raise mistake(self.config_file.path, f"in [connections.{name}], {problem.what}") from None
        self._applied, self.providers, self.problem = config, providers, None
        self._absent |= self.connections
        self.connections = {
            name: self._absent.pop(name) if name in self._absent else self._new_connection(each)
            for name, each in resolved.items()
        }
        for name, connection in self.connections.items():
            connection.is_removed = False
            if connection.config != resolved[name]:
                connection.apply(resolved[name])
        for connection in self._absent.values():  # Sessions stay, since an editor may be halfway through saving.
            connection.is_removed = True
            connection.tell_clients(Change.REMOVED)
        self._on_change(config.settings)
