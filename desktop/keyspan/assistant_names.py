"""Finds an assistant by any of its names, for the hub and the front ends alike."""

import tomllib
from fnmatch import fnmatchcase
from functools import cache, lru_cache

import msgspec

from keyspan.system.files import RESOURCES


class KnownAssistant(msgspec.Struct, frozen=True, rename="kebab"):
    """Part of an assistant's entry."""

    id: str
    title: str
    client_names: tuple[str, ...] = ()
    holds_calls: bool = False
    """Whether it goes on waiting for a call while it is sent progress."""


def known_assistant(name: str) -> KnownAssistant | None:
    """Return the assistant with this id, title or client name, in any case. Client names are globs."""
    wanted, names = name.strip().casefold(), _by_name()
    return names.get(wanted) or next((names[glob] for glob in names if fnmatchcase(wanted, glob)), None)


@lru_cache(1000)
def assistant_id(name: str) -> str:
    """Return the id that rules know an assistant by. For one with no entry, that is its own name."""
    return known.id if (known := known_assistant(name)) else name.strip().casefold()


@cache
def _by_name() -> dict[str, KnownAssistant]:
    paths = sorted((RESOURCES / "assistants").glob("*.toml"))
    entries = [
        msgspec.convert(tomllib.loads(path.read_text("utf-8")) | {"id": path.stem}, KnownAssistant) for path in paths
    ]
    names = {name.casefold(): entry for entry in entries for name in (entry.title, *entry.client_names)}
    return names | {entry.id: entry for entry in entries}
