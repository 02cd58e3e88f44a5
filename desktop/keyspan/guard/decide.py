"""Decides whether a tool call runs, asks or is refused. Everything here is a pure function."""

import glob
from collections.abc import Container, Mapping
from typing import NamedTuple

from msgspec import Raw

from keyspan.config.resolve import ResolvedConnection
from keyspan.guard import spaces
from keyspan.guard.rules import Rules
from keyspan.mcp.tools import Tool
from keyspan.model import Choice, Reason, Rule, Space


class Policy(NamedTuple):
    """What the user and the catalog have said about one account's tools."""

    config: ResolvedConnection
    rules: Rules
    known_writes: Container[str]
    """The names of the tools that were not read-only when the user last knew them."""


class Caller(NamedTuple):
    """Who makes a call, the space that their calls go to, and the digests of the tools allowed until they exit."""

    name: str
    space: Space | None = None
    grants: Container[str] = ()


class Decision(NamedTuple):
    """What happens to a call, why, and the user's pattern that applies, if one does."""

    rule: Rule
    reason: Reason
    pattern: str | None = None


def decide(policy: Policy, caller: Caller, tool: Tool, arguments: Mapping[str, Raw]) -> Decision:
    """Return what happens to one call."""
    decision, source = decide_for_tool(policy, tool), policy.config.provider.spaces
    if decision.rule is Rule.DENY:
        return decision
    if source and spaces.is_scoped(tool, arguments, source):
        if not caller.space and tool.name != source.tool:
            return Decision(Rule.DENY, Reason.NO_SPACE)
        if caller.space and spaces.names_another(arguments, source, caller.space):
            return Decision(Rule.DENY, Reason.ANOTHER_SPACE)
    if decision.rule is Rule.ASK and tool.digest in caller.grants:
        return Decision(Rule.ALLOW, Reason.SESSION_GRANT)
    return decision


def decide_for_tool(policy: Policy, tool: Tool) -> Decision:
    """Return what happens to a tool's calls, before their caller and arguments are known."""
    config, (pattern, rule) = policy.config, policy.rules.match(tool.name)
    if rule is Rule.DENY:
        return Decision(rule, Reason.RULE, pattern)
    if tool.name in config.provider.tools.reserved and not (rule is Rule.ALLOW and pattern == glob.escape(tool.name)):
        return Decision(Rule.ASK, Reason.RESERVED, pattern)
    if rule is not Rule.ALLOW and (digest := config.entry.approved.get(tool.name)):
        if digest == tool.digest:
            return Decision(Rule.ALLOW, Reason.ALWAYS_ALLOWED, pattern)
        return Decision(Rule.ASK, Reason.CHANGED, pattern)
    if rule:
        return Decision(rule, Reason.RULE, pattern)
    if is_read(policy, tool):
        return Decision(Rule.ALLOW, Reason.READ_ONLY)
    if tool.read_only or tool.destructive:
        return Decision(Rule.ASK, Reason.NEWLY_READ_ONLY if tool.read_only else Reason.DESTRUCTIVE)
    return Decision(Rule.ASK, Reason.WRITE if tool.is_labelled else Reason.UNLABELLED)


def is_read(policy: Policy, tool: Tool) -> bool:
    """Whether a tool is marked read-only, and was not known as a write before."""
    return tool.read_only and tool.name not in policy.known_writes


def choices(policy: Policy, tool: Tool) -> list[Choice]:
    """Return the answers that a prompt offers. Nothing is remembered for a destructive or reserved tool."""
    always_asks = tool.destructive or tool.name in policy.config.provider.tools.reserved
    return [Choice.DENY, Choice.ONCE] if always_asks else list(Choice)
