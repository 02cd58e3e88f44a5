"""Decides whether a tool runs, asks or is refused. No I/O."""

import glob
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from keyspan.mcp.tools import MAX_TOOLS, Tool
from keyspan.model import Choice, Rule

BY_RULE = "your rule"
_WILDCARDS = re.compile(r"[*?]|\[.+?\]")
_STRICTNESS = [Rule.ALLOW, Rule.ASK, Rule.DENY]


class Verdict(NamedTuple):
    rule: Rule
    reason: str
    pattern: str | None = None


class Globs:
    """Finds the best of thousands of globs, by trying only those whose fixed start fits the name."""

    def __init__(self, patterns: Iterable[str]) -> None:
        """`patterns` come best first."""
        self._by_start: dict[str, list[tuple[int, str]]] = {}
        for place, pattern in enumerate(patterns):
            self._by_start.setdefault(_WILDCARDS.split(pattern)[0], []).append((place, pattern))
        self._lengths = {len(start) for start in self._by_start}

    def best(self, name: str) -> str | None:
        candidates = sorted(found for length in self._lengths for found in self._by_start.get(name[:length], ()))
        return next((pattern for _, pattern in candidates if fnmatchcase(name, pattern)), None)


class Rulebook:
    def __init__(self, rules: Mapping[str, Rule], approved: Mapping[str, str], reserved: Collection[str]) -> None:
        self._rules = rules
        self._approved = approved
        self._reserved = reserved
        self._globs = Globs(sorted(filter(_WILDCARDS.search, rules), key=self._specificity, reverse=True))
        self._pattern = lru_cache(MAX_TOOLS)(self._most_specific)

    def decide(self, tool: Tool, *, newly_read_only: bool = False) -> Verdict:
        pattern = self._pattern(tool.name) if self._rules else None
        rule = self._rules[pattern] if pattern else None
        if rule is Rule.DENY:
            return Verdict(rule, BY_RULE, pattern)
        if tool.name in self._reserved and not (rule is Rule.ALLOW and pattern == glob.escape(tool.name)):
            return Verdict(Rule.ASK, "reserved for a person", pattern)
        if rule is not Rule.ALLOW and (digest := self._approved.get(tool.name)):
            if digest == tool.digest:
                return Verdict(Rule.ALLOW, "always allowed", pattern)
            return Verdict(Rule.ASK, "changed since you allowed it", pattern)
        if rule:
            return Verdict(rule, BY_RULE, pattern)
        if tool.read_only:
            return Verdict(Rule.ASK, "newly read-only") if newly_read_only else Verdict(Rule.ALLOW, "read-only")
        if tool.destructive:
            return Verdict(Rule.ASK, "destructive")
        return Verdict(Rule.ASK, "can change things" if is_labelled(tool) else "not labelled")

    def denies(self, name: str) -> bool:
        return self._rules.get(self._pattern(name) or "") is Rule.DENY

    def choices(self, tool: Tool) -> list[Choice]:
        return [Choice.DENY, Choice.ONCE] if tool.destructive or tool.name in self._reserved else list(Choice)

    def _most_specific(self, name: str) -> str | None:
        exact = glob.escape(name)
        return exact if exact in self._rules else self._globs.best(name)

    def _specificity(self, pattern: str) -> tuple[int, int, int]:
        """More fixed characters win, then fewer stars; a tie goes to the stricter rule."""
        return len(_WILDCARDS.sub("", pattern)), -pattern.count("*"), _STRICTNESS.index(self._rules[pattern])


def is_labelled(tool: Tool) -> bool:
    return any(isinstance(tool.annotations.get(hint), bool) for hint in ("readOnlyHint", "destructiveHint"))
