"""Works out what a call does: from the server's labels, the catalog's, the user's review, and its arguments."""

import re
from collections.abc import Container, Mapping
from typing import NamedTuple

from msgspec import Raw

from keyspan.config.catalog import Proposal, Wrapper
from keyspan.config.resolve import ResolvedConnection
from keyspan.errors import Refused
from keyspan.guard.arguments import Arguments, Match, match, values_at
from keyspan.mcp import codec
from keyspan.mcp.tools import Tool
from keyspan.model import Kind
from keyspan.text import one_line

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_./-]{1,128}")
_DEEPEST = 8
_HINTS = {
    Kind.READ: {"readOnlyHint": True},
    Kind.WRITE: {"readOnlyHint": False},
    Kind.DESTRUCTIVE: {"destructiveHint": True},
}


class Invocation(NamedTuple):
    """A tool and its arguments."""

    tool: Tool
    arguments: dict[str, object]


class Kinds:
    """The kinds of one account's tools. `known_writes` were not read-only when the user last knew them."""

    def __init__(self, config: ResolvedConnection, known_writes: Container[str]) -> None:
        tools = config.provider.tools
        self.wrappers = {wrapper.tool: wrapper for wrapper in tools.wrappers}
        self.catalog = dict.fromkeys(tools.read, Kind.READ) | dict.fromkeys(tools.write, Kind.WRITE)
        self.catalog |= dict.fromkeys(tools.destructive, Kind.DESTRUCTIVE)
        self._proposals = tools.proposals
        self._spaces = config.provider.spaces
        self._reviewed = config.entry.reads
        self._known_writes = known_writes

    def of(self, tool: Tool, arguments: Arguments | None = None) -> Kind:
        """Return a call's kind or, without its arguments, the strictest that a call to the tool can be."""
        if tool.destructive:
            return Kind.DESTRUCTIVE
        label = self.catalog.get(tool.name)
        if label is Kind.DESTRUCTIVE and arguments is not None:
            proposals = (proposal for proposal in self._proposals if tool.name in proposal.tools)
            return Kind.WRITE if any(_only_proposes(proposal, arguments) for proposal in proposals) else label
        if label in (Kind.WRITE, Kind.DESTRUCTIVE):
            return label
        if tool.is_labelled:
            return Kind.READ if tool.read_only and tool.name not in self._known_writes else Kind.WRITE
        is_reviewed = tool.name in self._reviewed and self._reviewed[tool.name] == tool.digest
        return label or (Kind.READ if is_reviewed else Kind.UNLABELLED)

    def needs_label(self, tool: Tool) -> bool:
        """Whether neither the server nor the catalog says what a tool does."""
        return not (tool.is_labelled or tool.name in self.catalog or tool.name in self.wrappers)

    def depends_on_arguments(self, name: str) -> bool:
        """Whether what a tool does cannot be told without its arguments."""
        return name in self.wrappers or any(name in proposal.tools for proposal in self._proposals)

    def unwrap(self, tool: Tool, arguments: dict[str, object], listed: Mapping[str, Tool]) -> list[Invocation]:
        """Return a call and, if it is to a wrapper, those inside it. Their arguments are parts of `arguments`."""
        layers = [Invocation(tool, arguments)]
        while wrapper := self.wrappers.get(layers[-1].tool.name):
            if len(layers) > _DEEPEST:
                raise Refused(f"The call is wrapped more than {_DEEPEST} times.", "Name the innermost tool directly.")
            layers.append(self._inner(wrapper, layers[-1], listed))
        return layers

    def _inner(self, wrapper: Wrapper, outer: Invocation, listed: Mapping[str, Tool]) -> Invocation:
        name, arguments = outer.arguments.get(wrapper.name), outer.arguments.get(wrapper.arguments)
        keys, shown = {wrapper.name, wrapper.arguments}, one_line(wrapper.tool)
        if not isinstance(name, str) or not _PLAIN_NAME.fullmatch(name) or _lookalike({name}, *listed, *self.catalog):
            raise Refused(f"{shown} was not given a tool's exact name.", f"Give that as `{wrapper.name}`.")
        if _lookalike(keys, *outer.arguments) or not isinstance(arguments, dict | None):
            raise Refused(f"{shown} was not given one object of arguments.", f"Give that as `{wrapper.arguments}`.")
        if not (tool := listed.get(name)):
            hints = {} if name in self.catalog else _HINTS.get(self.of(outer.tool), {})
            description = f"Called through {wrapper.tool}."
            definition: dict[str, object] = {"name": name, "description": description, "annotations": hints}
            if wrapper.fill_space and self._spaces:
                definition["inputSchema"] = {"properties": {self._spaces.paths(name)[0]: {}}}
            tool = Tool(Raw(codec.encode(definition)))
        if arguments is None:
            arguments = outer.arguments[wrapper.arguments] = {}
        return Invocation(tool, arguments)


def _only_proposes(proposal: Proposal, arguments: Arguments) -> bool:
    given = (value for path in proposal.without for value, _ in values_at(arguments, path))
    return match(arguments, proposal.when) is Match.SURE and all(value is None for value in given)


def _lookalike(names: set[str], *others: str) -> bool:
    """Whether another name differs from one of these only in case, so that a server might take it for that."""
    folded = {name.casefold() for name in names}
    return any(other not in names and other.casefold() in folded for other in others)
