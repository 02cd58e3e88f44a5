"""Decides whether a tool call runs, asks or is refused. Nothing here has a side effect."""

import glob
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

from keyspan.config.resolve import ResolvedConnection
from keyspan.guard import spaces
from keyspan.guard.arguments import Match
from keyspan.guard.caller import Caller, Grant
from keyspan.guard.kinds import Invocation, Kinds
from keyspan.guard.rules import Rules, access_of, deciding, is_for, strictest
from keyspan.mcp.tools import Tool
from keyspan.model import UNREADABLE_SPACE, Access, AlwaysAllowed, Choice, Kind, Reason, Rule, Space, ToolRule

_WHY_IT_ASKS = {Kind.WRITE: Reason.WRITE, Kind.DESTRUCTIVE: Reason.DESTRUCTIVE, Kind.UNLABELLED: Reason.UNLABELLED}


class Policy:
    """What the user and the catalog have said about one account's tools."""

    def __init__(self, config: ResolvedConnection, known_writes: Container[str] = ()) -> None:
        self.config = config
        self.rules = Rules(config.entry.all_rules)
        self.kinds = Kinds(config, known_writes)
        self.always_allowed: dict[str, list[AlwaysAllowed]] = {}
        for each in config.entry.always_allowed:
            self.always_allowed.setdefault(each.tool, []).append(each)

    def reads_arguments(self, name: str) -> bool:
        """Whether a decision on a tool can depend on more than its top-level space argument."""
        source = self.config.provider.spaces
        paths = source.paths(name) if source else []
        has_conditions = any(rule.when for rule in self.rules.for_tool(name))
        return (
            has_conditions
            or self.kinds.depends_on_arguments(name)
            or len(paths) > 1
            or any("." in path for path in paths)
        )


class Decision(NamedTuple):
    """What happens to a call and why, what kind of call it is, and the user's rule that applies, if one does."""

    rule: Rule
    reason: Reason
    kind: Kind
    matched: ToolRule | None = None
    other_spaces: Sequence[Space] = ()


def decide(policy: Policy, caller: Caller, layers: Sequence[Invocation], known: Sequence[Space] = ()) -> Decision:
    """Return what happens to one call. `layers` are the wrappers, if any, and last the tool that does the work."""
    (tool, arguments), config = layers[-1], policy.config
    matched = _rule_for(policy, caller, layers)
    decision = _decide(policy, caller, access_of(config.entry, caller), tool, policy.kinds.of(tool, arguments), matched)
    if decision.rule is Rule.DENY:
        return decision
    if (source := config.provider.spaces) and any(spaces.is_scoped(layer, source) for layer in layers):
        if not caller.space and tool.name != source.tool:
            return decision._replace(rule=Rule.DENY, reason=Reason.NO_SPACE, matched=None)
        allowed = [caller.space and caller.space.id, *([] if caller.is_pinned else config.entry.also_spaces)]
        if caller.space and (others := [s for s in spaces.named(layers, source, known) if s.id not in allowed]):
            return Decision(
                Rule.DENY if caller.is_pinned else Rule.ASK, Reason.ANOTHER_SPACE, decision.kind, None, others
            )
    if decision.rule is Rule.ASK and tool.name not in config.provider.tools.reserved:
        for grant in caller.grants:
            if _covers(grant, tool, decision):
                return Decision(
                    Rule.ALLOW, Reason.SESSION_GRANT if grant.tool else Reason.CONNECTION_GRANT, decision.kind
                )
    return decision


def decide_for_tool(policy: Policy, caller: Caller, tool: Tool, access: Access | None = None) -> Decision:
    """Return what happens to a tool's calls, but for those that a rule about arguments or a grant decides."""
    matched = deciding(policy.rules.for_tool(tool.name), caller, {})
    return _decide(
        policy, caller, access or access_of(policy.config.entry, caller), tool, policy.kinds.of(tool), matched
    )


def is_offered(policy: Policy, caller: Caller, tool: Tool) -> bool:
    """Whether a caller is shown a tool, which is so if some call to it would not be denied."""
    access = access_of(policy.config.entry, caller)
    if access is Access.OFF:
        return False
    if access is Access.READ and tool.name not in policy.kinds.wrappers and policy.kinds.of(tool) is not Kind.READ:
        return False
    for rule in policy.rules.for_tool(tool.name):
        applies = is_for(rule, caller)
        if rule.rule is Rule.DENY and not rule.when and applies is not Match.NO:
            return False
        if rule.rule is not Rule.DENY and applies is Match.SURE:
            break
    return True


def choices(policy: Policy, caller: Caller, tool: Tool, decision: Decision) -> list[Choice]:
    """Return the answers that a prompt offers, which are those that would take effect."""
    if decision.reason is Reason.ANOTHER_SPACE:
        can_be_saved = UNREADABLE_SPACE not in decision.other_spaces
        return [Choice.DENY, Choice.ONCE, *([Choice.SPACE] if can_be_saved else [])]
    offered = [Choice.DENY, Choice.ONCE]
    if tool.name not in policy.config.provider.tools.reserved:
        offered += [Choice.SESSION, Choice.CONNECTION]
        if _can_be_always(decision.kind, decision.matched):
            offered += [Choice.ALWAYS, *([Choice.ALWAYS_ASSISTANT] if caller.assistant else [])]
            if caller.folder and not Path.home().is_relative_to(caller.folder):  # That is no project.
                offered.append(Choice.ALWAYS_PROJECT)
    return [*offered, Choice.NEVER]


def _decide(
    policy: Policy, caller: Caller, access: Access, tool: Tool, kind: Kind, matched: ToolRule | None
) -> Decision:
    rule = matched.rule if matched else None
    if access is Access.OFF:
        return Decision(Rule.DENY, Reason.ACCESS_OFF, kind)
    if rule is Rule.DENY:
        return Decision(rule, Reason.RULE, kind, matched)
    if access is Access.READ and kind is not Kind.READ:
        return Decision(Rule.DENY, Reason.ACCESS_READ, kind)
    if tool.name in policy.config.provider.tools.reserved and not _allows_by_name(matched, tool):
        return Decision(Rule.ASK, Reason.RESERVED, kind, matched)
    if rule is Rule.ALLOW:
        return Decision(rule, Reason.RULE, kind, matched)
    if access is Access.TRUST and not rule and kind is not Kind.READ:
        return Decision(Rule.ALLOW, Reason.TRUSTED, kind)
    if digests := [
        each.digest for each in policy.always_allowed.get(tool.name, ()) if is_for(each, caller) is Match.SURE
    ]:
        if tool.digest not in digests and access is not Access.TRUST:
            return Decision(Rule.ASK, Reason.CHANGED, kind, matched)
        if tool.digest in digests and _can_be_always(kind, matched):
            return Decision(Rule.ALLOW, Reason.ALWAYS_ALLOWED, kind, matched)
    if rule:
        return Decision(rule, Reason.RULE, kind, matched)
    if kind is Kind.READ:
        return Decision(Rule.ALLOW, Reason.READ_ONLY, kind)
    is_new_claim = tool.read_only and policy.kinds.catalog.get(tool.name, Kind.READ) is Kind.READ
    return Decision(Rule.ASK, Reason.NEWLY_READ_ONLY if is_new_claim else _WHY_IT_ASKS[kind], kind)


def _rule_for(policy: Policy, caller: Caller, layers: Sequence[Invocation]) -> ToolRule | None:
    """Return the strictest of the rules for each layer. A glob that also matches the inner tool is weighed there."""
    inner_rules = policy.rules.for_tool(layers[-1].tool.name)
    if len(layers) == 1:
        return deciding(inner_rules, caller, layers[-1].arguments) if inner_rules else None
    found = [deciding(inner_rules, caller, layers[-1].arguments)]
    for wrapper, arguments in layers[:-1]:
        rules = policy.rules.for_tool(wrapper.name)
        if (own := deciding(rules, caller, arguments)) and own.rule is Rule.DENY:
            return own
        found.append(deciding([rule for rule in rules if rule not in inner_rules], caller, arguments))
    return strictest(found)


def _allows_by_name(matched: ToolRule | None, tool: Tool) -> bool:
    return bool(matched and matched.rule is Rule.ALLOW and matched.tool == glob.escape(tool.name))


def _can_be_always(kind: Kind, matched: ToolRule | None) -> bool:
    return kind is not Kind.DESTRUCTIVE and not (matched and matched.conditions)


def _covers(grant: Grant, tool: Tool, decision: Decision) -> bool:
    is_same_call = not grant.tool or (grant.digest == tool.digest and grant.kind is decision.kind)
    return is_same_call and decision.matched in (None, grant.rule)
