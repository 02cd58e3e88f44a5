"""The entries that run Keyspan's bridge: writing one, and recognising one."""

import itertools
import os
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from keyspan.assistants.catalog import Assistant, find
from keyspan.assistants.config_file import ConfigFile, Slot, table
from keyspan.assistants.formats import FORMATS
from keyspan.model import unused_name
from keyspan.system.home import home
from keyspan.system.programs import executable

ALL = "--all"
"""In place of a connection's name: the one entry that offers every connection."""

_BRIDGE = "keyspan-bridge"
_HOME = "KEYSPAN_HOME"
_LONGEST_NAME = 20  # Assistants put the entry's name before each tool's, and limit the two together.


@dataclass(frozen=True, kw_only=True)
class Entry:
    slot: Slot
    command: str
    arguments: tuple[str, ...]
    home: str
    switched_off: bool

    @property
    def target(self) -> str:
        """A connection's name, a URL, or ALL."""
        return target_of(self.arguments)


def target_of(arguments: Sequence[str]) -> str:
    pairs = itertools.pairwise(["", *arguments])
    return next((word for before, word in pairs if before != "--space" and not word.startswith("--space")), "")


def bridge_arguments(target: str, space: str | None = None) -> tuple[str, ...]:
    return (target, "--space", space) if space else (target,)


def entries_in(file: ConfigFile) -> list[Entry]:
    """Entries that serve another Keyspan home are that home's business, unless it has been emptied or deleted."""
    found = []
    for slot, entry in file.servers.items():
        words = command_line(file.assistant, entry)
        if words and PureWindowsPath(words[0]).stem.lower() == _BRIDGE:  # That class splits on either slash.
            chosen = environment(file.assistant, entry).get(_HOME) or os.path.join("~", ".keyspan")
            its_home = os.path.abspath(os.path.expanduser(chosen))
            off = entry.get("enabled") is False or entry.get("disabled") is True
            if is_this_home(its_home) or not os.path.isfile(os.path.join(its_home, "config.toml")):
                found.append(
                    Entry(slot=slot, command=words[0], arguments=tuple(words[1:]), home=its_home, switched_off=off)
                )
    return found


def is_this_home(folder: str) -> bool:
    return os.path.realpath(folder) == os.path.realpath(home())


def command_line(assistant: Assistant, entry: Any) -> list[str]:
    """The program that an entry runs, then its arguments. Empty if it runs none."""
    if not isinstance(entry, dict):
        return []
    command, arguments = entry.get(assistant.entry.command), entry.get(assistant.entry.args)
    words = [command] if isinstance(command, str) else command
    if not isinstance(words, list):
        return []
    return [str(word) for word in words + (arguments if isinstance(arguments, list) else [])]


def environment(assistant: Assistant, entry: Mapping[str, Any]) -> dict[str, str]:
    return strings(entry.get(assistant.entry.env))


def strings(given: Any) -> dict[str, str]:
    return {str(name): str(value) for name, value in table(given).items() if value is not None}


def bridge_entry(
    assistant: Assistant, name: str, arguments: Sequence[str], kept: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`kept` is the entry's old form: what the user added to it stays."""
    keys, kept = assistant.entry, kept or {}
    entry = {**keys.fixed, **({keys.name: name} if keys.name else {}), **keys.initial, **kept, **keys.fixed}
    if keys.args:
        entry |= {keys.command: executable(_BRIDGE), keys.args: list(arguments)}
    else:
        entry[keys.command] = [executable(_BRIDGE), *arguments]
    variables = {name: value for name, value in environment(assistant, kept).items() if name != _HOME}
    if os.environ.get(_HOME):
        variables[_HOME] = home()
    if variables or keys.env in kept:
        entry[keys.env] = variables
    return entry


def entry_name(assistant: Assistant, target: str, taken: Container[str] = ()) -> str:
    """A short name that the assistant accepts and does not use yet."""
    name = "keyspan" if target == ALL else short_name(target, assistant.banned_in_names)
    return unused_name(name, taken)


def short_name(text: str, banned: str = "") -> str:
    allowed = "".join("-" if character in banned else character for character in text)
    return re.sub(r"[^A-Za-z0-9_]+", "-", allowed).strip("-_")[:_LONGEST_NAME].rstrip("-_") or "server"


def snippet(target: str, assistant: Assistant | None = None, *, space: str | None = None) -> str:
    """Config to paste by hand, for a connection or ALL. By default it has the form that most assistants read."""
    assistant = assistant or find("claude-desktop")
    name = entry_name(assistant, target)
    entry = bridge_entry(assistant, name, bridge_arguments(target, space))
    return FORMATS[assistant.format].put("", assistant.section, name, entry)
