"""Builds and recognises the config entries that run Keyspan's bridge."""

import itertools
import os
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from keyspan.assistants.catalog import Assistant, find
from keyspan.assistants.config_file import FORMATS, ConfigFile, EntryId, as_dict
from keyspan.assistants.install_record import read_record
from keyspan.model import unused_name
from keyspan.system.home import home
from keyspan.system.programs import executable, require_lasting_path

ALL = "--all"
"""In place of a connection's name: the one entry that offers every connection."""

_BRIDGE = "keyspan-bridge"
_HOME = "KEYSPAN_HOME"
_LONGEST_NAME = 20  # Assistants put the entry's name before each tool's, and limit the two together.


@dataclass(frozen=True)
class Entry:
    """An entry in an assistant's file that runs the bridge."""

    id: EntryId
    command: str
    arguments: tuple[str, ...]
    """Without `--as`, so that entries which serve the same thing compare equal."""
    home: str
    switched_off: bool

    @property
    def target(self) -> str:
        """A connection's name, a URL, or ALL."""
        return target_of(self.arguments)


def target_of(arguments: Sequence[str]) -> str:
    """Return the connection's name, URL or ALL among the bridge's arguments."""
    pairs = itertools.pairwise(["", *arguments])
    return next((word for before, word in pairs if before != "--space" and not word.startswith("--space")), "")


def without_caller(arguments: Sequence[str]) -> tuple[str, ...]:
    """Return the bridge's arguments without `--as` and its value."""
    pairs = itertools.pairwise(["", *arguments])
    return tuple(word for before, word in pairs if "--as" not in (before, word.partition("=")[0]))


def bridge_arguments(target: str, space: str | None = None) -> tuple[str, ...]:
    """Return the bridge's arguments for a target, pinned to a space if one is given."""
    return (target, "--space", space) if space else (target,)


def entries_in(file: ConfigFile) -> list[Entry]:
    """Return the file's bridge entries, except those that belong to another Keyspan home that still exists."""
    found = []
    for entry_id, entry in file.servers.items():
        words = command_line(file.assistant, entry)
        if words and PureWindowsPath(words[0]).stem.lower() == _BRIDGE:  # That class splits on either slash.
            chosen = as_strings(entry.get(file.assistant.entry.env)).get(_HOME) or os.path.join("~", ".keyspan")
            its_home = os.path.abspath(os.path.expanduser(chosen))
            off = entry.get("enabled") is False or entry.get("disabled") is True
            if is_this_home(its_home) or not os.path.isfile(os.path.join(its_home, "config.toml")):
                found.append(Entry(entry_id, words[0], without_caller(words[1:]), its_home, off))
    return found


def dropped_from(file: ConfigFile) -> dict[EntryId, tuple[str, ...]]:
    """Return the arguments of each entry that Keyspan wrote and the file has lost. A renamed one is not lost."""
    present = {entry.arguments for entry in entries_in(file) if not entry.id.project}
    installed = read_record().installed.get(str(file.path), {}).items()
    lost = {EntryId(name): arguments for name, arguments in installed if arguments not in present}
    return {entry_id: arguments for entry_id, arguments in lost.items() if entry_id not in file.servers}


def is_this_home(folder: str) -> bool:
    """Whether `folder` is the Keyspan home that this process uses."""
    return os.path.realpath(folder) == os.path.realpath(home())


def command_line(assistant: Assistant, entry: Any) -> list[str]:
    """Return the program that an entry runs, then its arguments. Empty if it runs none."""
    if not isinstance(entry, dict):
        return []
    command, arguments = entry.get(assistant.entry.command), entry.get(assistant.entry.args)
    words = [command] if isinstance(command, str) else command
    if not isinstance(words, list):
        return []
    return [str(word) for word in words + (arguments if isinstance(arguments, list) else [])]


def as_strings(given: Any) -> dict[str, str]:
    """Return a table of headers or variables with every name and value as a string."""
    return {str(name): str(value) for name, value in as_dict(given).items() if value is not None}


def bridge_entry(
    assistant: Assistant, name: str, arguments: Sequence[str], kept: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return an entry that runs the bridge as this assistant. What the user added to `kept`, its old form, stays."""
    return _entry(assistant, name, (*arguments, "--as", assistant.caller_id), kept or {})


def _entry(assistant: Assistant, name: str, arguments: Sequence[str], kept: Mapping[str, Any]) -> dict[str, Any]:
    require_lasting_path()
    keys = assistant.entry
    entry = {**keys.fixed, **({keys.name: name} if keys.name else {}), **keys.initial, **kept, **keys.fixed}
    if keys.args:
        entry |= {keys.command: executable(_BRIDGE), keys.args: list(arguments)}
    else:
        entry[keys.command] = [executable(_BRIDGE), *arguments]
    variables = {name: value for name, value in as_strings(kept.get(keys.env)).items() if name != _HOME}
    if os.environ.get(_HOME):
        variables[_HOME] = home()
    if variables or keys.env in kept:
        entry[keys.env] = variables
    return entry


def entry_name(assistant: Assistant, target: str, taken: Container[str] = ()) -> str:
    """Return a short name for a new entry that the assistant accepts and that is not taken."""
    return unused_name("keyspan" if target == ALL else short_name(target, assistant.banned_in_names), taken)


def short_name(text: str, banned: str = "") -> str:
    """Cut text down to the length and the characters that every assistant accepts in a name."""
    allowed = "".join("-" if character in banned else character for character in text)
    return re.sub(r"[^A-Za-z0-9_]+", "-", allowed).strip("-_")[:_LONGEST_NAME].rstrip("-_") or "server"


def snippet(target: str, assistant: Assistant | None = None, *, space: str | None = None) -> str:
    """Return config to paste by hand, for a connection or ALL.

    With no assistant, it has the form that most of them read, and no `--as`.
    """
    form = assistant or find("claude-desktop")
    name, arguments = entry_name(form, target), bridge_arguments(target, space)
    entry = bridge_entry(form, name, arguments) if assistant else _entry(form, name, arguments, {})
    return FORMATS[form.format].put("", form.section, name, entry)
