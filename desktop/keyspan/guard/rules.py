"""Finds the user's rule for a tool, and edits a connection's rules."""

import glob
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec.structs import replace

from keyspan.config.file import ConnectionConfig
from keyspan.errors import Problem
from keyspan.mcp.tools import MAX_TOOLS
from keyspan.model import Rule

_WILDCARDS = re.compile(r"[*?]|\[.+?\]")
_MOST_CHANGES = 1000  # Editing config.toml takes time that grows with the square of this.


class Rules:
    """A connection's rules, by a tool's name or a glob."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._rules = rules
        self._globs = sorted(filter(_WILDCARDS.search, rules), key=self._specificity, reverse=True)
        self.match = lru_cache(MAX_TOOLS)(self._match)
        """Returns the most specific pattern for a tool's name and its rule, or two Nones."""

    def _match(self, name: str) -> tuple[str, Rule] | tuple[None, None]:
        matching = (pattern for pattern in self._globs if fnmatchcase(name, pattern))
        pattern = exact if (exact := glob.escape(name)) in self._rules else next(matching, None)
        return (None, None) if pattern is None else (pattern, self._rules[pattern])

    def _specificity(self, pattern: str) -> tuple[int, int, int]:
        """More fixed characters win, then fewer stars; a tie goes to the stricter rule."""
        return len(_WILDCARDS.sub("", pattern)), -pattern.count("*"), list(Rule).index(self._rules[pattern])


def with_rules(entry: ConnectionConfig, changes: Mapping[str, Rule | None]) -> ConnectionConfig:
    """Set rules, or remove those given as None. This also ends "Always allow" for the tools that they restrict."""
    if any(not pattern.strip() for pattern in changes):
        raise Problem("A rule needs a tool's name or a glob.", "For example: 'delete_*'")
    if len(changes) > _MOST_CHANGES:
        raise Problem(f"At most {_MOST_CHANGES:,} rules can be changed at once.", "Use a glob, such as 'delete_*'.")
    ended = {name for name in entry.approved if glob.escape(name) in changes} | restricted(entry.approved, changes)
    rules = {pattern: rule for pattern, rule in {**entry.rules, **changes}.items() if rule}
    return replace(entry, rules=rules, approved={k: v for k, v in entry.approved.items() if k not in ended})


def restricted(tools: Iterable[str], rules: Mapping[str, Rule | None]) -> set[str]:
    """Return the tools that an `ask` or `deny` among new rules matches. The later, stricter word ends their grants."""
    stricter = Rules({pattern: rule for pattern, rule in rules.items() if rule and rule is not Rule.ALLOW})
    return {name for name in tools if stricter.match(name)[0]}


def is_asking(entry: ConnectionConfig) -> bool:
    """Whether Keyspan's prompts are on. Off is the rule `"*" = "allow"`."""
    return entry.rules.get("*") is not Rule.ALLOW


def with_asking(entry: ConnectionConfig, asking: bool) -> ConnectionConfig:
    """Turn the prompts on or off, and never touch a stricter rule."""
    if (rule := entry.rules.get("*")) in (None, Rule.ALLOW):
        return with_rules(entry, {"*": None if asking else Rule.ALLOW})
    if not asking:
        what = f"Asking was left on, because turning it off would replace your rule '*' = {rule}."
        raise Problem(what, "Remove that rule first, if you mean to.")
    return entry
