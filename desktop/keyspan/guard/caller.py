"""Who makes a call, and what the user has allowed them for now."""

import itertools
import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from keyspan.model import Kind, Space, ToolRule

_ids = itertools.count(1)


@dataclass(frozen=True, kw_only=True)
class Grant:
    """Lets an assistant's calls through unasked: to one tool until it exits, or to any tool until `ends`."""

    holder: object
    """The session, or else the assistant's id."""
    assistant: str
    tool: str = ""
    digest: str = ""
    kind: Kind | None = None
    rule: ToolRule | None = None
    """The `ask` rule that led to the prompt. No other is set aside."""
    ends: float = math.inf
    id: int = field(default_factory=lambda: next(_ids))


class Grants:
    """One account's grants."""

    def __init__(self) -> None:
        self._grants: list[Grant] = []

    @property
    def live(self) -> list[Grant]:
        """Those that have not ended."""
        return [grant for grant in self._grants if grant.ends > time.time()]

    def held_by(self, *holders: object) -> list[Grant]:
        """Return the live grants of a session and of its assistant."""
        return self._grants and [grant for grant in self.live if grant.holder in holders]

    def give(self, grant: Grant) -> None:
        """Add a grant."""
        self._grants = [*self.live, grant]

    def end(self, condition: Callable[[Grant], bool]) -> None:
        """End the grants that meet a condition."""
        self._grants = [grant for grant in self._grants if not condition(grant)]


class Caller(NamedTuple):
    """Who makes a call. By default, an assistant that no rule names."""

    assistant: str | None = None
    """Its id."""
    folder: str | None = None
    is_verified: bool = True
    """If not, it may be any assistant in any folder."""
    space: Space | None = None
    is_pinned: bool = False
    grants: Collection[Grant] = ()
