"""Decides whether a tool runs, asks or is refused. No I/O."""

import glob
import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from keyspan.channel.views import Choice, Rule
from keyspan.relay.tools import Tool

_WILDCARDS = re.compile(r"[*?]|\[.+?\]")
_STRICTNESS = [Rule.ALLOW, Rule.ASK, Rule.DENY]


class Verdict(NamedTuple):
    rule: Rule
    reason: str
    pattern: str | None = None


class Rulebook:
    def __init__(self, rules: Mapping[str, Rule], approved: Mapping[str, str], reserved: Collection[str]) -> None:
        self._rules = rules
        self._approved = approved
        self._reserved = reserved
        self._globs = sorted(filter(_WILDCARDS.search, rules), key=self._specificity, reverse=True)

    def decide(self, tool: Tool, *, newly_read_only: bool = False) -> Verdict:
        exact = self._exact(tool.name)
        pattern = exact or next((pattern for pattern in self._globs if fnmatchcase(tool.name, pattern)), None)
        rule = self._rules[pattern] if pattern else None
        if rule is Rule.DENY:
            return Verdict(rule, "your rule", pattern)
        if tool.name in self._reserved and not (exact and rule is Rule.ALLOW):
            return Verdict(Rule.ASK, "reserved for a person", pattern)
        if rule is not Rule.ALLOW and (digest := self._approved.get(tool.name)):
            if digest == tool.digest:
                return Verdict(Rule.ALLOW, "always allowed", pattern)
            return Verdict(Rule.ASK, "changed since you allowed it", pattern)
        if rule:
            return Verdict(rule, "your rule", pattern)
        if tool.read_only:
            return Verdict(Rule.ASK, "newly read-only") if newly_read_only else Verdict(Rule.ALLOW, "read-only")
        if tool.destructive:
            return Verdict(Rule.ASK, "destructive")
        return Verdict(Rule.ASK, "can change things" if is_labelled(tool) else "not labelled")

    def choices(self, tool: Tool) -> list[Choice]:
        return [Choice.DENY, Choice.ONCE] if tool.destructive or tool.name in self._reserved else list(Choice)

    def _exact(self, name: str) -> str | None:
        if not self._rules:
            return None
        escaped = glob.escape(name)
        return escaped if escaped in self._rules else None

    def _specificity(self, pattern: str) -> tuple[int, int, int]:
        """More fixed characters win, then fewer stars; a tie goes to the stricter rule."""
        return len(_WILDCARDS.sub("", pattern)), -pattern.count("*"), _STRICTNESS.index(self._rules[pattern])


def is_labelled(tool: Tool) -> bool:
    return any(isinstance(tool.annotations.get(hint), bool) for hint in ("readOnlyHint", "destructiveHint"))
