"""config.toml: settings, connections and rules. It holds no secret, and users may edit it while the hub runs."""

import os
from collections.abc import MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from keyspan.config.documents import VERSION, Table, convert, mistake, parse_toml
from keyspan.errors import Problem
from keyspan.model import AuthMethod, Rule
from keyspan.storage.files import read_text
from keyspan.system.files import replace_file
from keyspan.urls import KEY_SLOT, check_name, check_redirect_uri, check_url

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

_EMPTY = f"version = {VERSION}\n"
_LONG_FILE = 20_000


class Settings(Table, frozen=True, kw_only=True):
    """The [settings] table."""

    key_file: str | None = None
    proxy: str | None = None
    no_proxy: str | None = None
    ca_file: str | None = None


class ConnectionConfig(Table, frozen=True, kw_only=True):
    """One [connections.NAME] table."""

    url: str
    provider: str | None = None
    way: AuthMethod = AuthMethod.OAUTH
    scopes: list[str] | None = None
    space: str | None = None
    client_id: str | None = None
    redirect_uri: str | None = None
    client_metadata_url: str | None = None
    resource: str | None = None
    issuer: str | None = None
    authorize_params: dict[str, str] = {}
    rules: dict[str, Rule] = {}
    approved: dict[str, str] = {}
    """For each tool given "Always allow", a digest of its definition at the time."""

    def check(self) -> None:
        """Raise a Problem if its settings are invalid, or contradict each other."""
        for url in (self.url, self.issuer, self.client_metadata_url):
            if url is not None:
                check_url(url)
        if self.redirect_uri is not None:
            check_redirect_uri(self.redirect_uri)
        if KEY_SLOT in self.url and self.way is not AuthMethod.KEY:
            raise Problem("A key in the URL cannot be combined with OAuth.", "Choose one of them.")
        if self.way is AuthMethod.CLIENT_CREDENTIALS and not self.client_id:
            raise Problem("Client credentials need a client id.", "Give it with --client-id.")


class Config(msgspec.Struct, frozen=True):
    """The whole file."""

    settings: Settings = Settings()
    connections: dict[str, ConnectionConfig] = {}


class _Outline(Table, frozen=True, kw_only=True):
    settings: dict[str, Any] = {}
    connections: dict[str, Any] = {}


class ConfigFile:
    """Reads the file, and edits it while keeping the user's comments and layout."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = str(path)
        self._stamp: object = None
        self._text = _EMPTY
        self._config = Config()
        self._document: TOMLDocument | None = None
        """Kept between edits of a long file, since tomlkit takes half a second to parse thousands of rules."""

    def read(self) -> Config:
        """Return the contents, as the same object until they change. It costs one `stat`, so every request can ask."""
        try:
            status = os.stat(self._name)
            stamp: object = (status.st_mtime_ns, status.st_size, status.st_ino)
        except FileNotFoundError:
            stamp = None
        if stamp != self._stamp:
            text = read_text(self.path) if stamp else _EMPTY
            if text != self._text:
                self._text, self._config, self._document = text, self._parse(text), None
            self._stamp = stamp
        return self._config

    def save_settings(self, **changes: str | None) -> None:
        """Change settings. None unsets one."""
        config = self.read()
        self._write(replace(config, settings=replace(config.settings, **changes)))

    def save(self, name: str, entry: ConnectionConfig) -> None:
        """Add or replace a connection."""
        config = self.read()
        self._write(replace(config, connections=config.connections | {name: entry}))

    def change(self, name: str, **changes: Any) -> None:
        """Change some of a connection's keys, if it is still there."""
        if entry := self.read().connections.get(name):
            self.save(name, replace(entry, **changes))

    def remove(self, name: str) -> None:
        """Delete a connection."""
        config = self.read()
        self._write(replace(config, connections={key: each for key, each in config.connections.items() if key != name}))

    def _parse(self, text: str) -> Config:
        outline = convert(parse_toml(text, self.path), _Outline, self.path)
        connections = {}
        for name, table in outline.connections.items():
            entry = convert(table, ConnectionConfig, self.path, "connections", name)
            try:
                entry.check()
                connections[check_name(name)] = replace(entry, url=check_url(entry.url))
            except Problem as problem:
                raise mistake(self.path, f"in [connections.{name}], {problem}") from None
        return Config(convert(outline.settings, Settings, self.path, "settings"), connections)

    def _write(self, wanted: Config) -> None:
        if wanted == self._config:
            return
        import tomlkit  # Slow to import, and most runs only read.

        document, self._document = self._document or tomlkit.parse(self._text), None
        _merge(document, msgspec.to_builtins(self._config), msgspec.to_builtins(wanted))
        text = tomlkit.dumps(document)
        self._check_reads_back(text, wanted)
        try:
            replace_file(self.path, text.encode())
        except OSError as error:
            raise Problem(f"{self.path} cannot be written: {error.strerror}.", "Nothing was changed.") from None
        self._text, self._config = text, wanted
        self._document = document if len(text) > _LONG_FILE else None
        self._stamp = ()  # Two writes can share a time, a size and an inode.

    def _check_reads_back(self, text: str, wanted: Config) -> None:
        """Refuse a bad edit: tomlkit misplaces a new table if its parent is written with dotted keys."""
        with suppress(Problem):
            if self._parse(text) == wanted:
                return
        raise Problem(
            f"Keyspan cannot make that change in {self.path} as it is laid out, so nothing was changed.",
            "Give each connection a [connections.NAME] heading, in place of dotted keys.",
        )


def _merge(table: MutableMapping[str, Any], before: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Change only the values that differ."""
    for gone in before.keys() - wanted.keys():
        del table[gone]
    for key, value in wanted.items():
        if value == before.get(key):
            continue
        if isinstance(value, dict) and key in table:
            _merge(table[key], before.get(key, {}), value)
        else:
            table[key] = value
