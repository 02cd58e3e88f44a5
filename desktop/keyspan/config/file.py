"""config.toml: settings, connections and rules. It holds no secret, and users may edit it while the hub runs."""

import difflib
import os
from collections.abc import Iterable, Iterator, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
from msgspec.structs import replace

from keyspan.config.documents import VERSION, Document, Table
from keyspan.errors import Problem
from keyspan.model import Access, AlwaysAllowed, AuthMethod, Rule, ToolRule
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
    paused: bool = False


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
    paused: bool = False
    access: Access = Access.ASK
    also_spaces: list[str] = []
    """The ids of the spaces that a call may name besides the chosen one."""
    not_reads: list[str] = []
    """The unlabelled tools that the user has reviewed, and that go on asking."""
    access_for: dict[str, Access] = {}
    rules: dict[str, Rule] = {}
    conditional_rules: list[ToolRule] = []
    reads: dict[str, str] = {}
    """For each unlabelled tool that the user has confirmed as a read, a digest of its definition at the time."""
    approved: dict[str, str] = {}
    """The same for each tool given "Always allow" for everyone."""
    approved_for: list[AlwaysAllowed] = []

    @property
    def all_rules(self) -> list[ToolRule]:
        """Its rules, with and without conditions."""
        return [ToolRule(tool=pattern, rule=rule) for pattern, rule in self.rules.items()] + self.conditional_rules

    @property
    def always_allowed(self) -> list[AlwaysAllowed]:
        """Each "Always allow", with and without conditions."""
        return [AlwaysAllowed(tool=name, digest=digest) for name, digest in self.approved.items()] + self.approved_for

    def with_always_allowed(self, allowed: Iterable[AlwaysAllowed]) -> Self:
        """Return it with these as its "Always allow". Of two for the same tool and conditions, the later counts."""
        latest = {(each.tool, *each.conditions): each for each in allowed}.values()
        approved = {each.tool: each.digest for each in latest if not each.conditions}
        return replace(self, approved=approved, approved_for=[each for each in latest if each.conditions])

    def with_permissions_of(self, other: "ConnectionConfig", *, is_another_account: bool) -> Self:
        """Return it with what `other` says that assistants may do, except for what was said of another account."""
        keys = ["paused", "access", "access_for", "rules", "conditional_rules"]
        own = ["space", "also_spaces", "approved", "approved_for", "reads", "not_reads"]
        source = ConnectionConfig(url=other.url) if is_another_account else other
        return replace(self, **{key: getattr(other, key) for key in keys}, **{key: getattr(source, key) for key in own})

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
    """The whole file. A connection with a mistake is in `mistakes`; with a `problem`, nothing else is known."""

    settings: Settings = Settings()
    connections: dict[str, ConnectionConfig] = {}
    mistakes: dict[str, Problem] = {}
    problem: Problem | None = None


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
        except OSError as error:
            stamp = None if isinstance(error, FileNotFoundError) else error.errno
        if stamp != self._stamp:
            try:
                text = read_text(self.path) if stamp else _EMPTY
                if text != self._text or self._config.problem:
                    self._text, self._config, self._document = text, self._parse(text), None
            except Problem as problem:
                self._config = Config(problem=problem)
            self._stamp = stamp
        return self._config

    def save_settings(self, **changes: Any) -> None:
        """Change settings. None unsets one."""
        config = self._editable()
        self._write(replace(config, settings=replace(config.settings, **changes)))

    def save(self, name: str, entry: ConnectionConfig) -> None:
        """Add or replace a connection."""
        config = self._editable(name)
        self._write(replace(config, connections=config.connections | {name: entry}))

    def change(self, name: str, **changes: Any) -> None:
        """Change some of a connection's keys, if it is still there."""
        if entry := self.entry(name):
            self.save(name, replace(entry, **changes))

    def entry(self, name: str) -> ConnectionConfig | None:
        """Return a connection's entry, if it is there. Raises if it has a mistake."""
        return self._editable(name).connections.get(name)

    def remove(self, name: str) -> None:
        """Delete a connection."""
        config = self._editable()
        connections = {key: each for key, each in config.connections.items() if key != name}
        self._write(Config(config.settings, connections, {k: v for k, v in config.mistakes.items() if k != name}))

    def check_writable(self) -> None:
        """Raise if a change could not be saved now, by writing the file again as it is."""
        self._editable()
        self._replace(self._text)

    def _editable(self, name: str = "") -> Config:
        config = self.read()
        if mistake := config.problem or config.mistakes.get(name):
            raise mistake.with_traceback(None)
        return config

    def _parse(self, text: str) -> Config:
        document = Document(self.path, text)
        outline = document.convert(document.tables, _Outline)
        connections, mistakes = {}, {}
        for name, table in outline.connections.items():
            try:
                connections[name] = _connection(document, name, table)
            except Problem as problem:
                mistakes[name] = problem
        for name in list(mistakes):  # Rules under a misspelt name would otherwise silently not hold.
            if not isinstance(table := outline.connections[name], dict) or "url" not in table:
                for meant in difflib.get_close_matches(name, connections, n=1, cutoff=0.8):
                    mistakes[meant] = mistakes[name]
                    del connections[meant]
        return Config(document.convert(outline.settings, Settings, "settings"), connections, mistakes)

    def _write(self, wanted: Config) -> None:
        if (tables := _tables(wanted)) == (before := _tables(self._config)):
            return
        import tomlkit  # Slow to import, and most runs only read.

        document, self._document = self._document or tomlkit.parse(self._text), None
        _merge(document, before, tables)
        text = tomlkit.dumps(document)
        try:
            written = self._parse(text)
        except Problem:
            written = Config()
        if _tables(written) != tables:  # tomlkit misplaces a new table if its parent is written with dotted keys.
            raise Problem(
                f"Keyspan cannot make that change in {self.path} as it is laid out, so nothing was changed.",
                "Give each connection a [connections.NAME] heading, in place of dotted keys.",
            )
        self._replace(text)
        self._text, self._config = text, written
        self._document = document if len(text) > _LONG_FILE else None

    def _replace(self, text: str) -> None:
        try:
            replace_file(self.path, text.encode())
        except OSError as error:
            raise Problem(f"{self.path} cannot be written: {error.strerror}.", "Nothing was changed.") from None
        self._stamp = ()  # Two writes can share a time, a size and an inode.


def _connection(document: Document, name: str, table: object) -> ConnectionConfig:
    rules = table.get("conditional-rules") if isinstance(table, dict) else None
    for rule in rules if isinstance(rules, list) else ():
        if isinstance(rule, dict) and isinstance(rule.get("when"), dict):
            rule["when"] = dict(_conditions(rule["when"]))
    entry = document.convert(table, ConnectionConfig, "connections", name)
    try:
        check_name(name)
        entry.check()
    except Problem as problem:
        raise document.mistake(f"in [connections.{name}], {problem}", "connections", name) from None
    return replace(entry, url=check_url(entry.url))


def _conditions(when: dict[str, Any], parent: str = "") -> Iterator[tuple[str, object]]:
    """Yield paths and globs, also where a dotted path, a boolean or a whole number was typed without quotes."""
    for key, value in when.items():
        if isinstance(value, dict) and value:
            yield from _conditions(value, f"{parent}{key}.")
        else:
            yield parent + key, str(value).lower() if isinstance(value, int) else value


def _tables(config: Config) -> dict[str, Any]:
    """Return a configuration as TOML tables. One with a mistake stands as an empty table, so no edit touches it."""
    connections: dict[str, Any] = {name: {} for name in config.mistakes} | msgspec.to_builtins(config.connections)
    return {"settings": msgspec.to_builtins(config.settings), "connections": connections}


def _merge(table: MutableMapping[str, Any], before: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Change only the values that differ."""
    for gone in before.keys() - wanted.keys():
        del table[gone]
    for key, value in wanted.items():
        if value == before.get(key):
            continue
        if isinstance(value, dict) and key in table:
            _merge(table[key], before.get(key, {}), value)
        elif isinstance(value, list) and value and isinstance(value[0], dict) and before.get(key):
            _merge_tables(table[key], before[key], value)
        else:
            table[key] = value


def _merge_tables(tables: list[Any], before: list[Any], wanted: list[Any]) -> None:
    """Change an array of tables by deleting and appending, so that the others keep their comments."""
    kept, gone = 0, []
    for position, table in enumerate(before):
        if wanted[kept : kept + 1] == [table]:
            kept += 1
        else:
            gone.append(position)
    tables.extend(wanted[kept:])
    for position in reversed(gone):
        del tables[position]
