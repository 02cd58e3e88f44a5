"""One account's rules and remembered approvals, applied to its tools."""

import glob
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary, WeakSet

from keyspan.config.file import ConfigFile
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Problem
from keyspan.guard import describe, targeting
from keyspan.guard.definitions import Definitions
from keyspan.guard.rules import Globs, Rulebook, Verdict
from keyspan.ipc.views import ToolView
from keyspan.mcp import codec
from keyspan.mcp.protocol import UNCACHED
from keyspan.mcp.tools import Tool
from keyspan.model import Rule
from keyspan.storage.database import Database
from keyspan.text import one_line
from keyspan.upstream import translation
from keyspan.upstream.list_cache import ListResult


class Policy:
    def __init__(
        self, profile: ResolvedConnection, database: Database, config: ConfigFile, on_change: Callable[[], None]
    ) -> None:
        self._config = config
        self._on_change = on_change
        self._definitions = Definitions(database, profile.name)
        self.has_seen_tools = False
        self._seen: WeakSet[ListResult] = WeakSet()
        self._changed: dict[str, Tool] = {}
        self._shown: dict[str, str] = {}
        """For each changed tool, the digest of the definition that the user last saw."""
        self.adopt(profile)

    def adopt(self, profile: ResolvedConnection) -> None:
        self.profile = profile
        self.rulebook = Rulebook(profile.entry.rules, profile.entry.approved, profile.provider.tools.reserved)
        self._presented: WeakKeyDictionary[ListResult, dict[bool, bytes]] = WeakKeyDictionary()

    @property
    def to_review(self) -> int:
        return sum(map(self._needs_review, self._changed.values()))

    @property
    def rules(self) -> dict[str, Rule]:
        """With each "Always allow" that is in force, so that the user can see it and remove it like any rule."""
        entry = self.profile.entry
        granted = [name for name in entry.approved if not self._awaits_review(name) and not self.rulebook.denies(name)]
        return entry.rules | dict.fromkeys(map(glob.escape, granted), Rule.ALLOW)

    def verdict(self, tool: Tool) -> Verdict:
        return self.rulebook.decide(tool, newly_read_only=self._definitions.newly_read_only(tool))

    def view(self, tool: Tool) -> ToolView:
        changes, source = [], self.profile.provider.spaces
        if self._needs_review(tool):
            self._shown[tool.name] = tool.digest
            changes = self._definitions.changes(tool)
        return describe.tool_view(tool, self.verdict(tool), changes, source.argument if source else None)

    def offered(self, content: ListResult) -> list[Tool]:
        return [tool for tool in content.tools.values() if self.verdict(tool).rule is not Rule.DENY]

    def notice(self, content: ListResult) -> None:
        """Remember these definitions, but for those that the user should see first."""
        if content in self._seen:
            return
        self.has_seen_tools = True
        tools, before = content.tools.values(), self._changed
        self._changed = {tool.name: tool for tool in tools if self._is_suspect(tool)}
        news = [tool for tool in tools if tool.name not in self._changed and self._definitions.differs(tool)]
        if news or before or self._changed:
            self._accept(news)
        self._seen.add(content)
        if before or self._changed:
            self._on_change()

    def present(self, content: ListResult, *, modern: bool) -> bytes:
        """Return the list as an assistant sees it."""
        forms = self._presented.setdefault(content, {})
        if modern not in forms:
            wrap = content.is_modern and not modern
            changes_tools = wrap or self.profile.provider.spaces or Rule.DENY in self.profile.entry.rules.values()
            result: dict[str, object] = {**(UNCACHED if modern else {}), **content.members}
            if changes_tools:
                result["tools"] = [self.adapted(tool, wrap_output=wrap) for tool in self.offered(content)]
            forms[modern] = codec.encode(result) if changes_tools or modern else content.result
        return forms[modern]

    def adapted(self, tool: Tool, *, wrap_output: bool = False) -> object:
        changes: dict[str, object] = {}
        if (source := self.profile.provider.spaces) and source.argument in tool.arguments:
            changes["inputSchema"] = targeting.optional_schema(tool, source.argument)
        if wrap_output and tool.has_bare_output:
            changes["outputSchema"] = translation.legacy_output_schema(tool)
        return {**tool.fields, **changes} if changes else tool.raw

    def set_rules(self, changes: Mapping[str, Rule | None]) -> None:
        """A new rule also ends "Always allow" for the tools that it matches, as the later word."""
        if any(not pattern.strip() for pattern in changes):
            raise Problem("A rule needs a tool's name or a glob.", "For example: 'delete_*'")
        entry = self.profile.entry
        rules = {pattern: rule for pattern, rule in {**entry.rules, **changes}.items() if rule}
        stricter = Globs(pattern for pattern, rule in changes.items() if rule in (Rule.ASK, Rule.DENY))
        approved = {
            name: digest
            for name, digest in entry.approved.items()
            if glob.escape(name) not in changes and not stricter.best(name)
        }
        self._save(rules=rules, approved=approved)

    def set_asking(self, asking: bool) -> None:
        rule = self.profile.entry.rules.get("*")
        if rule in (None, Rule.ALLOW):
            self.set_rules({"*": None if asking else Rule.ALLOW})
        elif not asking:
            raise Problem(
                f"Asking was left on, because turning it off would replace your rule '*' = {rule}.",
                "Remove that rule first, if you mean to.",
            )

    def always_allow(self, tool: Tool) -> None:
        self._save(approved=self.profile.entry.approved | {tool.name: tool.digest})
        self._accept([tool])

    def review(self, name: str, *, accept: bool) -> None:
        if not (tool := self._changed.get(name)):
            raise Problem(f"'{one_line(name)}' has no change to review.", "List the tools again.")
        if accept and self._shown.get(name, tool.digest) != tool.digest:
            raise Problem(f"'{one_line(name)}' has changed again since you looked.", "Review it again.")
        entry = self.profile.entry
        approved = {other: digest for other, digest in entry.approved.items() if other != name}
        if not accept:
            self._save(approved=approved, rules=entry.rules | {glob.escape(tool.name): Rule.ASK})
        elif tool.name in entry.approved:
            self._save(approved=approved if tool.destructive else approved | {tool.name: tool.digest})
        self._accept([tool])
        self._on_change()

    def _accept(self, tools: list[Tool]) -> None:
        self._definitions.accept(tools)
        self._seen.clear()  # A list that comes back after another must be looked at again.

    def _is_suspect(self, tool: Tool) -> bool:
        return self._definitions.newly_read_only(tool) or (
            self.profile.entry.approved.get(tool.name, tool.digest) != tool.digest
        )

    def _awaits_review(self, name: str) -> bool:
        return name in self._changed and self._needs_review(self._changed[name])

    def _needs_review(self, tool: Tool) -> bool:
        return self._is_suspect(tool) and self.verdict(tool).rule is Rule.ASK

    def _save(self, **changes: object) -> None:
        self._config.change(self.profile.name, **changes)
        self._on_change()
