"""What differs between providers: one TOML file each, shipped with Keyspan or added by the user."""

import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from keyspan.config.documents import Document, Table
from keyspan.errors import Problem
from keyspan.ipc.views import Scope
from keyspan.model import NO_PROVIDER, AuthMethod
from keyspan.storage.files import read_text
from keyspan.system.files import RESOURCES
from keyspan.text import one_line, suggestion
from keyspan.urls import check_url, same_server

Days = Annotated[float, Meta(gt=0, le=36_500)]


class SpaceSource(Table, frozen=True, kw_only=True):
    """How to list an account's spaces. `items`, `id` and `name` are dotted paths into the tool's result."""

    tool: str
    items: str | list[str] = ""
    """Of several paths, here and in the next two, the first that leads to a value counts."""
    id: str | list[str] = "id"
    name: str | list[str] = "name"
    spellings: list[str] = []
    """The paths of what else the server takes in place of a space's id."""
    partial: bool = False
    """Whether the listing may omit spaces, or be missing."""
    argument: str
    other_arguments: list[str] = []
    """Further names and dotted paths."""
    by_tool: dict[str, str] = {}
    """For a tool that calls the space by a name which means something else in other tools."""
    ambiguity: str | None = None
    """Matches the server's error when it cannot tell which space is meant."""

    def __post_init__(self) -> None:
        try:
            re.compile(self.ambiguity or "")
        except re.error as error:
            raise ValueError(f"ambiguity is not a regular expression: {error}") from None

    def paths(self, tool: str) -> list[str]:
        """Return where a tool's arguments may name a space."""
        return [*([self.by_tool[tool]] if tool in self.by_tool else []), self.argument, *self.other_arguments]


class AccountSource(Table, frozen=True, kw_only=True):
    """How to learn which account is signed in."""

    tool: str
    id: str
    label: str | list[str]
    """Of several paths, the first that leads to a value counts."""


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


class Proposal(Table, frozen=True, kw_only=True):
    """The arguments with which some destructive tools only propose a change, and so are plain writes."""

    tools: list[str]
    when: dict[str, str] = {}
    without: list[str] = []
    """The arguments that must be absent."""


class Wrapper(Table, frozen=True, kw_only=True):
    """A tool that calls another, and the arguments that hold that one's name and arguments."""

    tool: str
    name: str = "name"
    arguments: str = "arguments"
    fill_space: bool = False
    """Whether an inner tool that is not listed, and so has no schema, is given the space argument."""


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
    labelled_by: str = ""
    """Who chose the labels below: "model" if no person has checked them."""
    read: list[str] = []
    """It counts only for a tool that the server does not label. The next two can make any label stricter."""
    write: list[str] = []
    destructive: list[str] = []
    proposals: list[Proposal] = []
    wrappers: list[Wrapper] = []

    def __post_init__(self) -> None:
        if both := [wrapper.tool for wrapper in self.wrappers if wrapper.tool in self.reserved]:
            raise ValueError(f"'{both[0]}' is a wrapper, so reserve the tools that it calls instead")


class Provider(Table, frozen=True, kw_only=True):
    """A catalog entry. The defaults describe a server that has none."""

    title: str = ""
    summary: str = ""
    url: str = ""
    other_urls: tuple[str, ...] = ()
    """Further addresses of the same service, such as an earlier version's."""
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

    @property
    def urls(self) -> list[str]:
        """Every URL that the entry applies to, with the one for new connections first."""
        return [url for url in (self.url, *self.other_urls) if url]

    def scope(self, name: str, defaults: Container[str] | None = None) -> Scope:
        """Describe a scope. `defaults` replace the entry's own."""
        is_default = name in (defaults or self.default_scopes or ())
        return Scope(name=name, meaning=self.scopes.get(name, ""), default=is_default)


UNLISTED = Provider()


class Catalog:
    """The shipped entries and the user's own, which replace those of the same id."""

    def __init__(self, own_folder: Path) -> None:
        self.own: set[str] = set()
        self.mistakes: dict[str, Problem] = {}
        """By id. Such an entry has only its URL, if that, so that the connections that it is for can be found."""
        self._folders = (RESOURCES / "providers", own_folder)
        self._stamp: object = None
        self._providers: dict[str, Provider] = {}

    def read(self) -> dict[str, Provider]:
        """Return the entries by id. It is the same object until a file changes."""
        stamp = []
        for path in (path for folder in self._folders for path in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]"))):
            with suppress(OSError):
                stamp += [(path, (status := path.stat()).st_mtime_ns, status.st_size)] if path.is_file() else []
        if stamp != self._stamp:
            self._providers, self.mistakes, self._stamp = {}, {}, stamp
            self.own = {path.stem.lower() for path, *_ in stamp if path.parent == self._folders[1]}
            for path, *_ in stamp:
                self._providers[path.stem.lower()] = self._load(path)
        return self._providers

    def _load(self, path: Path) -> Provider:
        name = path.stem.lower()
        text = ""
        try:
            document = Document(path, text := read_text(path))
            provider = document.convert(document.tables, Provider)
            try:
                url = check_url(provider.url)
            except Problem as problem:
                raise document.mistake(*([str(problem), "url"] if provider.url else ["it has no `url`."])) from None
            try:
                other_urls = tuple(map(check_url, provider.other_urls))
            except Problem as problem:
                raise document.mistake(str(problem), "other-urls") from None
            return replace(provider, title=provider.title.strip() or path.stem, url=url, other_urls=other_urls)
        except Problem as problem:
            self.mistakes[name] = problem
            written = re.search(r"""(?m)^\s*url\s*=\W*(http[^\s"'”’]+)""", text)
            return Provider(title=path.stem, url=written[1] if written else self._providers.get(name, UNLISTED).url)


def provider_id(providers: dict[str, Provider], chosen: str | None, url: str) -> str | None:
    """Return the entry that applies to a connection: the one chosen, or else the last with its URL.

    A query only narrows what a server offers, so an entry without one applies whatever the connection's is.
    """
    if chosen is None:
        entries = [(name, other) for name, entry in reversed(providers.items()) for other in entry.urls]
        spellings = url, url.partition("?")[0]
        return next((name for each in spellings for name, other in entries if same_server(other, each)), None)
    if chosen.lower() not in (*providers, NO_PROVIDER):
        raise Problem(
            f"There is no provider '{one_line(chosen)}'.{suggestion(chosen, providers)}", "See: keyspan providers"
        )
    return chosen.lower() if chosen.lower() in providers else None
