"""What differs between providers: one TOML file each, shipped with Keyspan or added by the user."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from keyspan.config.documents import Table, convert, mistake, parse_toml
from keyspan.errors import Problem
from keyspan.ipc.views import Scope
from keyspan.model import AuthMethod
from keyspan.storage.files import read_text
from keyspan.system.files import RESOURCES
from keyspan.text import one_line, suggestion
from keyspan.urls import check_url, same_server

Days = Annotated[float, Meta(gt=0, le=36_500)]


class SpaceSource(Table, frozen=True, kw_only=True):
    """How to list an account's spaces. `items`, `id` and `name` are dotted paths into the tool's result."""

    tool: str
    items: str = ""
    id: str = "id"
    name: str = "name"
    argument: str
    ambiguity: str | None = None
    """Matches the server's error when it cannot tell which space is meant."""

    def __post_init__(self) -> None:
        try:
            re.compile(self.ambiguity or "")
        except re.error as error:
            raise ValueError(f"ambiguity is not a regular expression: {error}") from None


class AccountSource(Table, frozen=True, kw_only=True):
    """How to learn which account is signed in."""

    tool: str
    id: str
    label: str


class LinkSource(Table, frozen=True, kw_only=True):
    """A tool whose result is a link to show as a card."""

    tool: str
    url: str = "url"
    name: str | None = None
    expires: str | None = None


class KeyPolicy(Table, frozen=True, kw_only=True):
    """How the server takes an API key."""

    header: str | None = None
    """If None, the key is sent as a bearer token."""
    refusal: str | None = None
    """Why no key can work here."""

    def __post_init__(self) -> None:
        if self.header is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", self.header):
            raise ValueError(f"'{self.header}' is not a header's name, such as x-api-key")


class TokenPolicy(Table, frozen=True, kw_only=True):
    """How the provider's tokens lapse and are refreshed."""

    idle_days: Days | None = None
    max_days: Days | None = None
    resend_refresh: bool = True
    """Whether a refresh token that got no reply may have one last try."""
    issuer_is_server: bool = False
    """Whether the token reply must name an issuer on the server's own origin."""


class ToolPolicy(Table, frozen=True, kw_only=True):
    """What is special about the server's tools."""

    open: bool = False
    """Whether some of them work without a sign-in."""
    signed_out_error: int | None = None
    """The error code that signing in would avoid."""
    live_list: bool = False
    """Whether they are listed again before every call."""
    reserved: list[str] = []
    """Those that ask every time, because they make a decision that belongs to a person."""


class Provider(Table, frozen=True, kw_only=True):
    """A catalog entry. The defaults describe a server that has none."""

    title: str = ""
    summary: str = ""
    url: str = ""
    ways: tuple[AuthMethod, ...] = (AuthMethod.OAUTH,)
    own_client: bool = False
    default_scopes: list[str] | None = None
    scopes: dict[str, str] = {}
    key: KeyPolicy = KeyPolicy()
    tokens: TokenPolicy = TokenPolicy()
    tools: ToolPolicy = ToolPolicy()
    spaces: SpaceSource | None = None
    account: AccountSource | None = None
    links: list[LinkSource] = []

    def scope(self, name: str, defaults: Container[str] | None = None) -> Scope:
        """Describe a scope. `defaults` replace the entry's own."""
        is_default = name in (defaults or self.default_scopes or ())
        return Scope(name=name, meaning=self.scopes.get(name, ""), default=is_default)


UNLISTED = Provider()


class Catalog:
    """The shipped entries and the user's own, which replace those of the same id."""

    def __init__(self, own_folder: Path) -> None:
        self._folders = (RESOURCES / "providers", own_folder)
        self._stamp: object = None
        self._providers: dict[str, Provider] = {}

    def read(self) -> dict[str, Provider]:
        """Return the entries by id. It is the same object until a file changes."""
        paths = [
            path for folder in self._folders for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")) if path.is_file()
        ]
        stamp = [(path, (status := path.stat()).st_mtime_ns, status.st_size) for path in paths]
        if stamp != self._stamp:
            self._providers = {path.stem.lower(): _load(path) for path in paths}
            self._stamp = stamp
        return self._providers


def provider_id(providers: dict[str, Provider], chosen: str | None, url: str) -> str | None:
    """Return the entry that applies to a connection: the one chosen, or else the last with its URL."""
    if chosen is None:
        return next((name for name, entry in reversed(providers.items()) if same_server(entry.url, url)), None)
    if chosen.lower() not in providers:
        raise Problem(
            f"There is no provider '{one_line(chosen)}'.{suggestion(chosen, providers)}", "See: keyspan providers"
        )
    return chosen.lower()


def _load(path: Path) -> Provider:
    provider = convert(parse_toml(read_text(path), path), Provider, path)
    try:
        return replace(provider, title=provider.title.strip() or path.stem, url=check_url(provider.url))
    except Problem as problem:
        raise mistake(path, str(problem) if provider.url else "it has no `url`.") from None
