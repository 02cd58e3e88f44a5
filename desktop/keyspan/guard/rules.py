"""Finds the user's rule for a call, and edits a connection's rules and access."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from msgspec.structs import replace

from keyspan.assistant_names import assistant_id
from keyspan.config.file import ConnectionConfig
from keyspan.errors import Problem
from keyspan.guard.arguments import Arguments, Match, match
from keyspan.guard.caller import Caller
from keyspan.mcp.tools import MAX_TOOLS
from keyspan.model import Access, AlwaysAllowed, Rule, ToolRule

_WILDCARDS = re.compile(r"[*?]|\[.+?\]")
_MOST_CHANGES = 1000  # Editing config.toml takes time that grows with the square of this.
_STRICTNESS = {rule: place for place, rule in enumerate(Rule)}


class Rules:
    """A connection's rules."""

    def __init__(self, rules: Iterable[ToolRule]) -> None:
        self._exact: dict[str, list[ToolRule]] = {}
        self._globs: list[ToolRule] = []
        for rule in rules:
            self._exact.setdefault(rule.tool, []).append(rule)
            self._globs += [rule] if _WILDCARDS.search(rule.tool) else []
        self.for_tool = lru_cache(MAX_TOOLS)(self._for_tool)
        """Returns the rules whose patterns match a tool's name, in the order in which they decide."""

    def _for_tool(self, name: str) -> list[ToolRule]:
        exact = glob.escape(name)
        globs = [rule for rule in self._globs if rule.tool != exact and fnmatchcase(name, rule.tool)]
        groups = self._exact.get(exact, []), globs
        return [rule for group in groups for rule in sorted(group, key=_precedence, reverse=True)]


def deciding(rules: Iterable[ToolRule], caller: Caller, arguments: Arguments) -> ToolRule | None:
    """Return the first rule that surely applies to a call, unless a stricter one before it may apply."""
    found = []
    for rule in rules:
        applies = is_for(rule, caller)
        if rule.when and applies is not Match.NO and (matched := match(arguments, rule.when)) is not Match.SURE:
            applies = matched
        if applies is Match.SURE or (applies is Match.DOUBTFUL and rule.rule is not Rule.ALLOW):
            found.append(rule)
        if applies is Match.SURE:
            break
    return strictest(found)


def strictest(rules: Iterable[ToolRule | None]) -> ToolRule | None:
    """Return the strictest rule. Among equals, one with conditions wins, since no "Always allow" sets that aside."""
    return max(filter(None, rules), key=lambda rule: (_STRICTNESS[rule.rule], bool(rule.conditions)), default=None)


def is_for(scope: ToolRule | AlwaysAllowed, caller: Caller) -> Match:
    """Return whether a caller is the assistant, and in the folder, that a rule or an approval is for."""
    if not (scope.assistant or scope.folder):
        return Match.SURE
    if not caller.is_verified:
        return Match.DOUBTFUL
    is_other = scope.assistant and assistant_id(scope.assistant) != caller.assistant
    is_elsewhere = scope.folder and not (caller.folder and _is_within(caller.folder, scope.folder))
    return Match.NO if is_other or is_elsewhere else Match.SURE


def access_of(entry: ConnectionConfig, caller: Caller) -> Access:
    """Return what a caller may do with a connection. One that is not verified gets the strictest of anyone's."""
    if not entry.access_for:
        return entry.access
    if not caller.is_verified:
        return max([entry.access, *entry.access_for.values()], key=list(Access).index)
    own = (access for name, access in entry.access_for.items() if assistant_id(name) == caller.assistant)
    return max(own, key=list(Access).index, default=entry.access)


def with_rules(entry: ConnectionConfig, changes: Mapping[str, Rule | None], scope: ToolRule) -> ConnectionConfig:
    """Set rules with the conditions of `scope`, or remove those given as None.

    This also ends "Always allow" for the tools that they replace or restrict.
    """
    if any(not pattern.strip() for pattern in changes):
        raise Problem("A rule needs a tool's name or a glob.", "For example: 'delete_*'")
    if len(changes) > _MOST_CHANGES:
        raise Problem(f"At most {_MOST_CHANGES:,} rules can be changed at once.", "Use a glob, such as 'delete_*'.")
    new = list(rules_from(changes, scope))
    restricts = Restrictions(new)
    entry = entry.with_always_allowed(
        each
        for each in entry.always_allowed
        if not (restricts(each.tool) or (glob.escape(each.tool) in changes and _same_scope(each, scope)))
    )
    if not scope.conditions:
        return replace(entry, rules={pattern: rule for pattern, rule in {**entry.rules, **changes}.items() if rule})
    kept = [rule for rule in entry.conditional_rules if not (rule.tool in changes and _same_scope(rule, scope))]
    return replace(entry, conditional_rules=kept + new)


def rules_from(changes: Mapping[str, Rule | None], scope: ToolRule) -> Iterator[ToolRule]:
    """Yield a rule with the conditions of `scope` for each pattern that is not being removed."""
    return (replace(scope, tool=pattern, rule=rule) for pattern, rule in changes.items() if rule)


class Restrictions:
    """Tells which tools an `ask` or `deny` among new rules matches. The later, stricter word ends their grants.

    A rule with conditions ends only those for now, since it wins over "Always allow" wherever it applies.
    """

    def __init__(self, new: Iterable[ToolRule]) -> None:
        self._stricter = [rule for rule in new if rule.rule is not Rule.ALLOW]
        self._rules = Rules(self._stricter)

    def __call__(self, tool: str, *, is_for_now: bool = False) -> bool:
        matching = self._rules.for_tool(tool) if tool else self._stricter
        return any(is_for_now or not rule.conditions for rule in matching)


def is_asking(entry: ConnectionConfig) -> bool:
    """Whether Keyspan's prompts are on, for an assistant with no access of its own."""
    return entry.access is not Access.TRUST and entry.rules.get("*") is not Rule.ALLOW


def with_asking(entry: ConnectionConfig, asking: bool) -> ConnectionConfig:
    """Turn the prompts on or off, and never lift a ceiling."""
    if entry.access in (Access.ASK, Access.TRUST):
        return with_access(entry, Access.ASK if asking else Access.TRUST)
    if not asking:
        what = f"Asking was left on, because turning it off would replace the access '{entry.access}'."
        raise Problem(what, "Change the access itself, if you mean to.")
    return entry


def with_access(entry: ConnectionConfig, access: Access | None, assistant: str | None = None) -> ConnectionConfig:
    """Set everyone's access or one assistant's. None goes back to the default, or to everyone's."""
    if assistant:
        own = assistant_id(assistant)
        others = {name: level for name, level in entry.access_for.items() if assistant_id(name) != own}
        return replace(entry, access_for=others | ({own: access} if access else {}))
    if access in (None, Access.ASK) and entry.rules.get("*") is Rule.ALLOW:  # Nothing would ask while that stands.
        entry = replace(entry, rules={pattern: rule for pattern, rule in entry.rules.items() if pattern != "*"})
    return replace(entry, access=access or Access.ASK)


def _precedence(rule: ToolRule) -> tuple[int, ...]:
    """More fixed characters win, then fewer stars, then more conditions; a tie goes to the stricter rule."""
    return len(_WILDCARDS.sub("", rule.tool)), -rule.tool.count("*"), len(rule.conditions), _STRICTNESS[rule.rule]


def _same_scope(one: ToolRule | AlwaysAllowed, other: ToolRule) -> bool:
    assistants = {each.assistant and assistant_id(each.assistant) for each in (one, other)}
    folders = {each.folder and _real(each.folder) for each in (one, other)}
    return len(assistants) == len(folders) == 1 and (one.when if isinstance(one, ToolRule) else {}) == other.when


def _is_within(folder: str, project: str) -> bool:
    return _real(folder).is_relative_to(_real(project))


def _real(folder: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(folder)))
