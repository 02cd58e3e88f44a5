"""config.toml: settings, connections and rules. It holds no secret, and users may edit it while the hub runs."""

import os
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from keyspan.channel.views import Rule, Way
from keyspan.connections.addresses import check_name, check_redirect_uri, check_url
from keyspan.connections.documents import Table, convert, mistake, read_text, read_toml, too_new
from keyspan.errors import Problem
from keyspan.files import replace_file

VERSION = 1
_LONG_TABLE = 100


class Settings(Table, frozen=True, kw_only=True):
    key_file: str | None = None
    proxy: str | None = None
    no_proxy: str | None = None
    ca_file: str | None = None


class Entry(Table, frozen=True, kw_only=True):
    """One connection, as the user set it up."""

    url: str
    provider: str | None = None
    way: Way = Way.OAUTH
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
        for url in (self.url, self.issuer, self.client_metadata_url):
            if url is not None:
                check_url(url)
        if self.redirect_uri is not None:
            check_redirect_uri(self.redirect_uri)
        if self.way is Way.CLIENT_CREDENTIALS and not self.client_id:
            raise Problem("Client credentials need a client id.", "Give it with --client-id.")


class Config(msgspec.Struct, frozen=True):
    settings: Settings = Settings()
    connections: dict[str, Entry] = {}


class _Outline(Table, frozen=True, kw_only=True):
    version: int = VERSION
    settings: dict[str, Any] = {}
    connections: dict[str, Any] = {}


class ConfigFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = str(path)
        self._stamp: object = None
        self._config = Config()

    def read(self) -> Config:
        """Return the same object until the file changes. It costs one `stat`, so every request can ask."""
        try:
            status = os.stat(self._name)
            stamp: object = (status.st_mtime_ns, status.st_size, status.st_ino)
        except FileNotFoundError:
            stamp = None
        if stamp != self._stamp:
            self._config = self._parse() if stamp else Config()
            self._stamp = stamp
        return self._config

    def save_settings(self, **changes: str | None) -> None:
        with self._editing() as document:
            _merge(document, "settings", msgspec.structs.replace(self._config.settings, **changes))

    def save(self, name: str, entry: Entry) -> None:
        with self._editing() as document:
            _merge(document.setdefault("connections", {}), name, entry)

    def change(self, name: str, **changes: Any) -> None:
        if entry := self.read().connections.get(name):
            self.save(name, msgspec.structs.replace(entry, **changes))

    def remove(self, name: str) -> None:
        with self._editing() as document:
            document.get("connections", {}).pop(name, None)

    def _parse(self) -> Config:
        document = read_toml(self.path)
        if isinstance(version := document.get("version"), int) and version > VERSION:
            raise too_new(self.path)
        outline = convert(document, _Outline, self.path)
        connections = {}
        for name, table in outline.connections.items():
            entry = convert(table, Entry, self.path, f"connections.{name}")
            try:
                entry.check()
                connections[check_name(name)] = msgspec.structs.replace(entry, url=check_url(entry.url))
            except Problem as problem:
                raise mistake(self.path, f"in [connections.{name}], {problem}") from None
        return Config(convert(outline.settings, Settings, self.path, "settings"), connections)

    @contextmanager
    def _editing(self) -> Iterator[MutableMapping[str, Any]]:
        """The user's comments and layout are kept."""
        import tomlkit  # Slow to import, and most runs only read.

        self.read()
        document = tomlkit.parse(read_text(self.path) if self._stamp else f"version = {VERSION}\n")
        yield document
        try:
            replace_file(self.path, tomlkit.dumps(document).encode())
        except OSError as error:
            raise Problem(f"{self.path} cannot be written: {error.strerror}.", "Nothing was changed.") from None
        self._stamp = ()  # Two writes can share a time, a size and an inode.


def _merge(parent: MutableMapping[str, Any], key: str, wanted: object) -> None:
    """Touch only the values that differ."""
    wanted = msgspec.to_builtins(wanted)
    is_long = isinstance(wanted, dict) and len(wanted) > _LONG_TABLE
    table = parent.setdefault(key, {}) if is_long else parent.get(key)
    if isinstance(wanted, dict) and isinstance(table, MutableMapping):
        if is_long and len(wanted.keys() - table.keys()) > _LONG_TABLE:
            _append_blindly(parent[key])
        for gone in table.keys() - wanted.keys():
            del table[gone]
        for name, value in wanted.items():
            _merge(parent[key], name, value)
    elif table != wanted:
        parent[key] = wanted


def _append_blindly(table: object) -> None:
    """tomlkit searches the whole table for each new key's place, which takes half a minute for thousands of rules."""
    from tomlkit.items import Table as Section
    from tomlkit.items import Whitespace

    if isinstance(table, Section) and not table.is_super_table():
        table.add(Whitespace("\n"))
        table.value.parsing(True)
