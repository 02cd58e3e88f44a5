"""Connections' and spaces' names, as both the hub and its front ends speak of them."""

import itertools
from collections.abc import Container, Iterable, Sequence

from keyspan.channel.views import Space
from keyspan.errors import Problem
from keyspan.text import one_line, suggestion


def unused_name(wanted: str, taken: Container[str]) -> str:
    candidates = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)


def unknown_connection(name: str, known: Iterable[str]) -> Problem:
    return Problem(
        f"There is no connection named '{one_line(name)}'.{suggestion(name, known)}",
        "See `keyspan list`, or add one with: keyspan connect URL",
    )


def space_called(typed: str, spaces: Sequence[Space]) -> Space | None:
    """By id, or by a name that only one has."""
    found = (
        [space for space in spaces if space.id == typed]
        or [space for space in spaces if space.name == typed]
        or [space for space in spaces if space.name.casefold() == typed.casefold()]
    )
    return found[0] if len(found) == 1 else None
