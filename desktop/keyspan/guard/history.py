"""Remembers each tool as the user last knew it, so that a change which matters is reviewed before it takes effect."""

import glob
from functools import cached_property
from weakref import WeakSet

from msgspec.structs import replace

from keyspan.config.file import ConnectionConfig
from keyspan.errors import Problem
from keyspan.guard import describe
from keyspan.guard.caller import Caller
from keyspan.guard.decide import Decision, Policy, decide_for_tool
from keyspan.guard.rules import deciding
from keyspan.ipc.views import ToolView
from keyspan.mcp.tools import ListResult, Tool
from keyspan.model import Access, Kind, Rule
from keyspan.storage.database import Database
from keyspan.text import one_line


class ToolHistory:
    """One account's known tool definitions, and the changes to them that await the user."""

    def __init__(self, database: Database, connection: str) -> None:
        self.has_seen_tools = False
        self._database = database
        self._connection = connection
        self._seen: WeakSet[ListResult] = WeakSet()
        self._unlabelled: list[Tool] = []
        self._changed: dict[str, Tool] = {}
        self._shown: dict[str, str] = {}
        """For each changed tool, the digest of the definition that the user was last shown."""

    @property
    def writes(self) -> set[str]:
        """The names of the tools that are known not to be read-only."""
        return self._known[1]

    def observe(self, listed: ListResult, policy: Policy) -> bool:
        """Remember a list's definitions, but for those that need a review. Return whether that set may have changed."""
        if listed in self._seen:
            return False
        self.has_seen_tools = True
        tools, before, digests = listed.tools.values(), self._changed, self._known[0]
        self._changed = {tool.name: tool for tool in tools if self._has_changed(tool, policy)}
        self._unlabelled = [tool for tool in tools if not tool.is_labelled]
        new = [tool for tool in tools if tool.name not in self._changed and digests.get(tool.name) != tool.digest]
        if new or before or self._changed:
            self.accept(*new)
        self._seen.add(listed)
        return bool(before or self._changed)

    def accept(self, *tools: Tool) -> None:
        """Take these definitions as known to the user."""
        self._seen.clear()  # A list that comes back after another must be looked at again.
        for tool in tools:
            self._known[0][tool.name] = tool.digest
            (self.writes.discard if tool.read_only else self.writes.add)(tool.name)
        rows = [(tool.name, tool.digest, tool.read_only, tool.meaning()) for tool in tools]
        self._database.save_definitions(self._connection, rows)

    def to_review(self, policy: Policy) -> list[str]:
        """Return the names of the tools that await a review."""
        return [name for name, tool in self._changed.items() if self._needs_review(tool, policy)]

    def unreviewed(self, policy: Policy) -> int:
        """Return how many tools nobody has labelled or reviewed as they are now defined."""
        settled = set(policy.config.entry.not_reads)
        candidates = (tool for tool in self._unlabelled if tool.name not in settled and policy.kinds.needs_label(tool))
        return sum(policy.kinds.of(tool) is Kind.UNLABELLED for tool in candidates)

    def rules(self, policy: Policy) -> dict[str, Rule]:
        """Return the rules with each "Always allow" in force, so that the user can see and remove it like any rule."""
        entry, waiting = policy.config.entry, self.to_review(policy)
        matched = {name: deciding(policy.rules.for_tool(name), Caller(), {}) for name in entry.approved}
        allowed = [name for name, by in matched.items() if name not in waiting and not (by and by.rule is Rule.DENY)]
        return entry.rules | dict.fromkeys(map(glob.escape, allowed), Rule.ALLOW)

    def view(self, tool: Tool, policy: Policy, decision: Decision) -> ToolView:
        """Describe a tool to the user, with what has changed in it."""
        changes = []
        if self._needs_review(tool, policy):
            self._shown[tool.name] = tool.digest
            known = self._database.definition(self._connection, tool.name)
            changes = describe.changes(b"" if known is None or known == tool.meaning() else known, tool)
        return describe.tool_view(policy, tool, decision, changes)

    def review(self, name: str, entry: ConnectionConfig, *, accept: bool) -> tuple[Tool, ConnectionConfig]:
        """Return a changed tool, and the entry that accepts its change or else has it ask every time."""
        if not (tool := self._changed.get(name)):
            raise Problem(f"'{one_line(name)}' has no change to review.", "List the tools again.")
        if accept and self._shown.get(name, tool.digest) != tool.digest:
            raise Problem(f"'{one_line(name)}' has changed again since you looked.", "Review it again.")
        allowed = [each for each in entry.always_allowed if each.tool != name or (accept and not tool.destructive)]
        entry = entry.with_always_allowed(
            replace(each, digest=tool.digest) if each.tool == name else each for each in allowed
        )
        rules = entry.rules if accept else entry.rules | {glob.escape(name): Rule.ASK}
        return tool, replace(entry, rules=rules)

    def _has_changed(self, tool: Tool, policy: Policy) -> bool:
        is_newly_read_only = tool.read_only and tool.name in self.writes
        return is_newly_read_only or any(
            each.digest != tool.digest for each in policy.always_allowed.get(tool.name, ())
        )

    def _needs_review(self, tool: Tool, policy: Policy) -> bool:
        return self._has_changed(tool, policy) and decide_for_tool(policy, Caller(), tool, Access.ASK).rule is Rule.ASK

    @cached_property
    def _known(self) -> tuple[dict[str, str], set[str]]:
        rows = self._database.tool_digests(self._connection)
        return {name: digest for name, digest, _ in rows}, {name for name, _, read_only in rows if not read_only}
