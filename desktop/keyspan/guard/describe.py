"""Lays out tools and arguments for a person to read."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any

import msgspec

from keyspan.guard.decide import Decision, Policy
from keyspan.guard.spaces import filled_argument
from keyspan.ipc.views import Argument, Badge, Change, Parameter, ToolView
from keyspan.mcp import codec
from keyspan.mcp.tools import MEANING, Tool, properties, schema_parts
from keyspan.model import Kind

_MAX_ARGUMENTS = 500
_MAX_VALUE = 20_000
_MAX_PATH = 1000
_PARTS = {"inputSchema": "parameters"}


def tool_view(policy: Policy, tool: Tool, decision: Decision, changes: list[Change]) -> ToolView:
    """Describe a tool, and what happens to its calls or to one of them."""
    filled_in = filled_argument(tool, policy.config.provider.spaces)
    title = tool.field("title") or tool.annotations.get("title")
    return ToolView(
        name=tool.name,
        title=title if isinstance(title, str) else "",
        description=codec.text(tool.fields.get("description")),
        annotations=tool.annotations,
        badges=_badges(tool, decision.kind),
        labelled_by=_labelled_by(policy, tool, decision.kind),
        parameters=[each for each in _parameters(tool.field("inputSchema")) if each.name != filled_in],
        rule=decision.rule,
        reason=decision.reason,
        pattern=decision.matched.tool if decision.matched else None,
        matched=str(decision.matched or ""),
        other_rules=[
            str(rule) for rule in policy.rules.for_tool(tool.name) if rule.conditions and rule != decision.matched
        ],
        depends_on_arguments=policy.kinds.depends_on_arguments(tool.name),
        changes=changes,
    )


def changes(before: bytes, tool: Tool) -> list[Change]:
    """Return how a tool differs from `before`, which is an earlier `Tool.meaning`."""
    old, new = codec.decode(before) or {}, codec.decode(tool.meaning())
    return [
        Change(part=_PARTS.get(part, part), before=_readable(old.get(part, "")), after=_readable(new.get(part, "")))
        for part in MEANING
        if old.get(part) != new.get(part)
    ]


def arguments(values: object) -> list[Argument]:
    """Flatten a call's arguments. Whatever is left out is said to be, so that nothing is approved unawares."""
    if values in (None, {}):
        return []
    positions = itertools.count()
    leaves = ((depth, next(positions), path, value) for depth, path, value in _leaves(0, "", values))
    kept = heapq.nsmallest(_MAX_ARGUMENTS, leaves)  # The shallowest, so that a long list hides no flag after it.
    kept.sort(key=lambda leaf: leaf[1])
    shown = [Argument(path=path, value=_shortened(value)) for _, _, path, value in kept]
    if hidden := next(positions) - len(kept):
        shown.append(Argument(path="…", value=f"{hidden:,} more values are not shown"))
    return shown


def _labelled_by(policy: Policy, tool: Tool, kind: Kind) -> str:
    label = policy.kinds.catalog.get(tool.name)
    is_stricter = label is Kind.DESTRUCTIVE or (label is Kind.WRITE and tool.read_only)
    if label and not tool.destructive and (is_stricter or not tool.is_labelled):
        return "catalog, model-labelled" if policy.config.provider.tools.labelled_by == "model" else "catalog"
    return "your review" if kind is Kind.READ and not tool.is_labelled else ""


def _badges(tool: Tool, kind: Kind) -> list[Badge]:
    hints = {"idempotentHint": Badge.IDEMPOTENT, "openWorldHint": Badge.OPEN_WORLD}
    return [Badge(kind), *(badge for hint, badge in hints.items() if tool.annotations.get(hint) is True)]


def _parameters(schema: object) -> list[Parameter]:
    parts = schema_parts(schema)
    required = parts[0].get("required") if parts else None
    found: dict[str, Parameter] = {}
    for part in parts:
        for name, described in properties(part).items():
            details = described if isinstance(described, dict) else {}
            found.setdefault(
                name,
                Parameter(
                    name=name,
                    type=_type(details),
                    required=isinstance(required, list) and name in required,
                    description=_readable(details.get("description", "")),
                ),
            )
    return list(found.values())


def _type(schema: dict[str, Any]) -> str:
    kinds = [part.get("type", []) for part in schema_parts(schema)]
    names = [str(name) for kind in kinds for name in (kind if isinstance(kind, list) else [kind])]
    return " or ".join(dict.fromkeys(names)) or "any"


def _leaves(depth: int, path: str, value: object) -> Iterator[tuple[int, str, object]]:
    path = path if len(path) <= _MAX_PATH else path[:_MAX_PATH] + "…"
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves(depth + 1, f"{path}.{name}" if path else name, inner)
    elif isinstance(value, list) and value:
        for index, inner in enumerate(value):
            yield from _leaves(depth + 1, f"{path}[{index}]", inner)
    else:
        yield depth, path, value


def _readable(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value)).decode()


def _shortened(value: object) -> str:
    if isinstance(value, msgspec.Raw):  # A number with a fraction, or a part that was too large to decode.
        text, extra = bytes(memoryview(value)[:_MAX_VALUE]).decode(errors="ignore"), len(value) - _MAX_VALUE
    else:
        text = _readable(value)
        extra = len(text) - _MAX_VALUE
    return text if extra <= 0 else f"{text[:_MAX_VALUE]}… ({extra:,} more characters are not shown)"
