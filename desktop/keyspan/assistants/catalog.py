"""The assistants that Keyspan knows, as described in resources/assistants/."""

import functools
import glob
import os
import sys
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from keyspan.bundled import RESOURCES
from keyspan.errors import Problem
from keyspan.text import one_line, suggestion


class _Described(Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    pass


class EntryKeys(_Described, frozen=True, kw_only=True):
    """How an assistant spells an entry that runs a program."""

    command: str = "command"
    args: str = "args"
    """Empty if the command is one list that holds its arguments."""
    env: str = "env"
    name: str = ""
    """Set if the entry repeats its own name."""
    fixed: dict[str, Any] = {}
    initial: dict[str, Any] = {}
    """Written once, then the user's to change."""


class RemoteKeys(_Described, frozen=True, kw_only=True):
    """How an assistant spells an entry that names a URL. An empty key is one that it lacks."""

    url: tuple[str, ...] = ("url",)
    headers: str = "headers"
    header_variables: str = ""
    token: str = ""
    token_variable: str = ""
    scopes: str = ""
    resource: str = ""
    bare_variables: bool = False
    """Whether it expands `$NAME` as well as `${NAME}`."""
    unsupported: tuple[str, ...] = ()


class Assistant(_Described, frozen=True, kw_only=True):
    id: str
    title: str
    format: Literal["json", "jsonc", "toml", "yaml"]
    section: str
    """The top-level key that holds its servers."""
    folders: tuple[str, ...]
    """The first that exists is used. Each starts with one of `_roots`; one that this system lacks is skipped."""
    folder_variable: str = ""
    """An environment variable that overrides `folders`."""
    files: tuple[str, ...]
    sign: str = "."
    """What, in the folder, shows that it is installed."""
    entry: EntryKeys = field(default_factory=EntryKeys)
    remote: RemoteKeys = field(default_factory=RemoteKeys)
    banned_in_names: str = ""
    name_limit: int | None = None
    """An entry's name and a tool's must together be shorter than this."""
    tool_limit: int | None = None
    next_step: str = ""

    @property
    def path(self) -> Path:
        """Its config file, which may not exist yet."""
        paths = [self._folder() / name for name in self.files]
        return next(filter(os.path.lexists, paths), paths[0])

    @property
    def detected(self) -> bool:
        return os.path.lexists(self.path) or os.path.exists(self._folder() / self.sign)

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


@functools.cache
def known() -> tuple[Assistant, ...]:
    """Every assistant, installed or not, by id."""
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
    raise Problem(
        f"Keyspan knows no assistant called '{one_line(typed)}'.{suggestion(typed, ids)}",
        f"It knows: {', '.join(ids)}.",
    )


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
