"""The assistants that Keyspan knows, as described in resources/assistants/."""

import functools
import glob
import os
import re
import sys
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from keyspan.assistant_names import known_assistant
from keyspan.errors import Problem
from keyspan.model import unused_name
from keyspan.system.files import RESOURCES
from keyspan.text import one_line, suggestion


class _Table(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    """A table in an assistant's TOML description."""


class EntryKeys(_Table, frozen=True, kw_only=True):
    """The keys of an entry that runs a stdio server."""

    command: str = "command"
    args: str = "args"
    """Empty if the command is one list that holds its arguments."""
    env: str = "env"
    name: str = ""
    """Set if the entry repeats its own name."""
    fixed: dict[str, Any] = {}
    initial: dict[str, Any] = {}
    """Written once, then the user's to change."""
    nested: str = ""
    """A key under which an entry may hold its command or URL, in place of holding them itself."""


class RemoteKeys(_Table, frozen=True, kw_only=True):
    """The keys of an entry that names a URL. An empty key is one that the assistant lacks."""

    url: tuple[str, ...] = ("url",)
    headers: str = "headers"
    header_variables: str = ""
    token: str = ""
    token_variable: str = ""
    client_tables: tuple[str, ...] = ("oauth", "auth")
    """Each holds OAuth settings, such as a client's id."""
    client_settings: tuple[str, ...] = ()
    """OAuth settings that the entry holds directly."""
    resource: str = ""
    bare_variables: bool = False
    """Whether it expands `$NAME` as well as `${NAME}`."""
    outside_keys: tuple[str, ...] = ()
    """Each points to a secret that is kept elsewhere."""
    unsupported: tuple[str, ...] = ()
    unneeded: tuple[str, ...] = ("type",)
    """Left out on import, with no note."""


class ProfileKeys(_Table, frozen=True, kw_only=True):
    """How an assistant lists the profiles that have files of their own."""

    index: str
    """A JSON file in its folder."""
    section: str
    name: str
    location: str
    folder: str
    """What a location is relative to."""
    uses_default: tuple[str, str]
    """A table and a key that mark a profile which uses the default one's file."""


class Assistant(_Table, frozen=True, kw_only=True):
    """An MCP client application: where its config file is, and what its entries look like."""

    id: str
    title: str
    client_names: tuple[str, ...] = ()
    """Globs for the names that it gives in `clientInfo`, by which the hub knows it when an entry has no `--as`."""
    holds_calls: bool = False
    """Whether it is known to keep waiting for a call while it is sent progress."""
    profile_of: str = ""
    """For a profile, its assistant's id."""
    format: Literal["json", "jsonc", "toml", "yaml"]
    section: str
    """The top-level key that holds its servers."""
    projects: str = ""
    """A top-level key that holds such a section for each project. Only in JSON."""
    folders: tuple[str, ...]
    """The first that exists is used. Each starts with one of `_roots`; one that this system lacks is skipped."""
    folder_variable: str = ""
    """An environment variable that overrides `folders`."""
    files: tuple[str, ...]
    marker: str = "."
    """A path in the folder that exists if the assistant is installed."""
    entry: EntryKeys = field(default_factory=EntryKeys)
    remote: RemoteKeys = field(default_factory=RemoteKeys)
    profile: ProfileKeys | None = None
    banned_in_names: str = ""
    name_limit: int | None = None
    """An entry's name and a tool's must together be shorter than this."""
    tool_limit: int | None = None
    next_step: str = ""

    @property
    def caller_id(self) -> str:
        """The id by which rules and access know it. Its profiles share that."""
        return self.profile_of or self.id

    @property
    def path(self) -> Path:
        """Its config file, which may not exist yet."""
        paths = [self._folder() / name for name in self.files]
        return next(filter(os.path.lexists, paths), paths[0])

    @property
    def detected(self) -> bool:
        """Whether it seems to be installed."""
        return os.path.lexists(self.path) or os.path.exists(self._folder() / self.marker)

    def other_profiles(self) -> list["Assistant"]:
        """Return the profiles that have their own config files, each as an assistant of its own."""
        found: dict[str, Assistant] = {}
        for name, folder in _profiles(self._folder(), self.profile) if self.profile else ():
            profile_id = unused_name("-".join([self.id, *(re.findall(r"\w+", name.casefold()) or ["profile"])]), found)
            title, files = f"{self.title} ({one_line(name, 40)})", tuple(f"{folder}/{file}" for file in self.files)
            found[profile_id] = replace(self, id=profile_id, title=title, files=files, profile=None, profile_of=self.id)
        return list(found.values())

    def _folder(self) -> Path:
        if chosen := os.environ.get(self.folder_variable):
            return Path(chosen).expanduser().absolute()
        roots = _roots()
        candidates: list[Path] = []
        for folder in self.folders:
            name, _, rest = folder.partition("/")
            if root := roots.get(name):
                matches = sorted(glob.glob(rest, root_dir=root)) if "*" in rest else [rest]
                candidates += [Path(root, match) for match in matches]
        return next(filter(os.path.isdir, candidates), candidates[0])


def known() -> list[Assistant]:
    """Return every assistant, installed or not, in order of id."""
    return [each for assistant in _catalog() for each in (assistant, *assistant.other_profiles())]


@functools.cache
def _catalog() -> tuple[Assistant, ...]:
    return tuple(
        msgspec.convert({"id": path.stem, **msgspec.toml.decode(path.read_bytes())}, Assistant)
        for path in sorted((RESOURCES / "assistants").glob("*.toml"))
    )


def find(typed: str) -> Assistant:
    """Return the assistant with this id or title."""
    for assistant in known():
        if typed.casefold() in (assistant.id, assistant.title.casefold()):
            return assistant
    ids = [assistant.id for assistant in known()]
    what = f"Keyspan knows no assistant called '{one_line(typed)}'.{suggestion(typed, ids)}"
    raise Problem(what, f"It knows: {', '.join(ids)}.")


def caller_id(name: str) -> str | None:
    """Return the id by which rules know the assistant with this id, title or client name. None if there is none."""
    if entry := known_assistant(name):
        return entry.id
    wanted = name.strip().casefold()
    return next((each.caller_id for each in known() if wanted in (each.id, each.title.casefold())), None)  # A profile.


def _profiles(folder: Path, keys: ProfileKeys) -> list[tuple[str, str]]:
    """Return the profiles' names and folders, or none if the assistant's private index has another shape."""
    table, flag = keys.uses_default
    try:
        return [
            (str(profile[keys.name]), f"{keys.folder}/{profile[keys.location]}")
            for profile in msgspec.json.decode((folder / keys.index).read_bytes())[keys.section]
            if isinstance(profile[keys.location], str) and not (profile.get(table) or {}).get(flag)
        ]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []


def _roots() -> dict[str, str | None]:
    # Not platformdirs: it follows XDG variables on macOS, and these assistants do not.
    home = Path.home()
    config = str(home / ".config")
    if sys.platform == "win32":
        app = os.environ.get("APPDATA") or str(home / "AppData" / "Roaming")
        own = {"$APP": app, "$APPDATA": app, "$LOCALAPPDATA": os.environ.get("LOCALAPPDATA")}
    elif sys.platform == "darwin":
        own = {"$APP": str(home / "Library" / "Application Support")}
    else:
        config = os.environ.get("XDG_CONFIG_HOME") or config
        own = {"$APP": config}
    return {"$HOME": str(home), "$CONFIG": config, **own}
