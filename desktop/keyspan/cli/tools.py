"""The commands that list a connection's tools, and call one."""

import sys
import textwrap

import click

from keyspan.cli.approvals import ApprovalPrompter, kind_of
from keyspan.cli.completion import name_argument, tool_names
from keyspan.cli.conditions import for_option, in_option
from keyspan.cli.review import mention_review
from keyspan.cli.rules import COLOURS
from keyspan.cli.session import HubSession, ask
from keyspan.cli.terminal import (
    Coloured,
    at_terminal,
    decode_utf8,
    error,
    json_option,
    show,
    show_json,
    show_json_text,
    show_list,
    show_table,
    warn,
)
from keyspan.errors import Problem
from keyspan.ipc.requests import CallTool, GetConnection, ListTools, Role
from keyspan.ipc.views import State, ToolView
from keyspan.model import Reason
from keyspan.text import one_line, suggestion


@click.command()
@name_argument
@click.argument("tool", required=False, shell_complete=tool_names)
@for_option
@in_option
@json_option
def tools(name: str, tool: str | None, assistant: str | None, folder: str | None, as_json: bool) -> None:
    """Show a connection's tools and their rules.

    With TOOL, show that one in full. Without --for and --in, it shows what happens for an assistant and a folder that
    no rule names.
    """
    offered = ask(ListTools(name, assistant, folder), "Listing tools")
    connection = ask(GetConnection(name))
    if connection.state in (State.PAUSED, State.MISCONFIGURED):
        warn(connection.detail)
    if tool is None:
        show_list(as_json, offered, ("Tool", "Rule", "Kind", "Description"), _row, f"{name} offers no tools.")
        if any(found.changes for found in offered):
            warn("Some tools have changed. Review them with: keyspan approve")
        if not as_json and any(found.other_rules for found in offered):
            warn(f"A conditional rule may decide otherwise. To see a tool's: keyspan tools {name} TOOL")
        if not as_json and connection.unreviewed:
            mention_review(name)
        return
    by_name = {found.name: found for found in offered}
    if tool not in by_name:
        what = f"{name} offers no tool called '{one_line(tool)}'.{suggestion(tool, by_name)}"
        raise Problem(what, f"`keyspan tools {name}` shows them.")
    (show_json if as_json else _describe)(by_name[tool])


@click.command()
@name_argument
@click.argument("tool", shell_complete=tool_names)
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--json", "as_json", is_flag=True, help="Print the server's whole result.")
def call(name: str, tool: str, arguments: str, as_json: bool) -> None:
    """Call one tool. JSON holds its arguments; `-` reads them from stdin.

    The call passes the same checks as an assistant's. If it needs approval, you are asked here.
    """
    if arguments == "-":
        arguments = decode_utf8(sys.stdin.buffer.read())
    with HubSession() as session:
        caller = ApprovalPrompter(session, Role.CALLER) if at_terminal() else session
        result = caller.ask(CallTool(name, tool, arguments), f"Calling {tool}")
    if as_json:
        show_json_text(result.json)
    elif result.is_error:
        error(result.text)
    else:
        show(result.text)
    sys.exit(int(result.is_error))


def _row(tool: ToolView) -> tuple[str | Coloured, ...]:
    follows_from_kind = tool.reason in (Reason.READ_ONLY, Reason.WRITE, Reason.DESTRUCTIVE, Reason.UNLABELLED)
    why = "" if follows_from_kind else tool.reason
    if tool.reason is Reason.RULE and tool.pattern:
        why = tool.pattern + tool.matched.removeprefix(f"{tool.pattern} {tool.rule}")
    action = f"{tool.rule} ({why})" if why else tool.rule
    more = f", {len(tool.other_rules)} conditional" if tool.other_rules else ""
    kind = kind_of(tool) + ", depends on arguments" * tool.depends_on_arguments + ", changed" * bool(tool.changes)
    return tool.name, Coloured(action + more, COLOURS[tool.rule]), kind, one_line(tool.description, 120)


def _describe(tool: ToolView) -> None:
    show(one_line(tool.name))
    show(f"Kind: {kind_of(tool)}")
    if tool.depends_on_arguments:
        show("      That is the most it can be: each call's kind depends on its arguments.")
    why = f"{tool.reason}: {tool.matched}" if tool.reason is Reason.RULE else tool.reason
    show(f"Rule: {tool.rule} ({one_line(why, 1000)})", COLOURS[tool.rule])
    for other in tool.other_rules:
        show(f"Conditional rule: {one_line(other, 1000)}")
    if tool.description:
        show(f"\n{textwrap.indent(tool.description, '  ')}")
    if tool.parameters:
        show("")
        rows = [(each.name, each.type, "yes" * each.required, each.description) for each in tool.parameters]
        show_table(("Parameter", "Type", "Required", "Description"), rows)
