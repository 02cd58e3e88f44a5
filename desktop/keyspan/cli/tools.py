"""The commands that list a connection's tools, call one, and set the rules for them."""

import sys
import textwrap
from contextlib import suppress

import click

from keyspan.cli.approvals import ApprovalPrompter
from keyspan.cli.completion import name_argument, tool_names
from keyspan.cli.session import HubSession, ask
from keyspan.cli.terminal import (
    Coloured,
    at_terminal,
    decode_utf8,
    error,
    json_option,
    say,
    show,
    show_json,
    show_json_text,
    show_list,
    show_table,
    warn,
)
from keyspan.errors import Problem
from keyspan.ipc.requests import CallTool, GetConnection, ListTools, Role, SetAsking, SetRules
from keyspan.ipc.views import State, ToolView
from keyspan.model import Reason, Rule
from keyspan.text import one_line, suggestion

_COLOURS = {Rule.ALLOW: "green", Rule.ASK: "yellow", Rule.DENY: "red"}


@click.command()
@name_argument
@click.argument("tool", required=False, shell_complete=tool_names)
@json_option
def tools(name: str, tool: str | None, as_json: bool) -> None:
    """Show a connection's tools and their rules. With TOOL, show that one in full."""
    offered = ask(ListTools(name), "Listing tools")
    if tool is None:
        show_list(as_json, offered, ("Tool", "Rule", "Kind", "Description"), _row, f"{name} offers no tools.")
        if any(found.changes for found in offered):
            warn("Some tools have changed. Review them with: keyspan approve")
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


@click.command()
@name_argument
@click.argument("glob", required=False, shell_complete=tool_names)
@click.argument("action", metavar="[allow|ask|deny]", required=False, type=click.Choice([*map(str, Rule)]))
@click.option("--remove", is_flag=True, help="Remove the rule for GLOB, or a tool's Always allow.")
@click.option("--asking", type=click.Choice(["on", "off"]), help="Turn Keyspan's prompts off, or on again.")
@json_option
def rule(name: str, glob: str | None, action: str | None, remove: bool, asking: str | None, as_json: bool) -> None:
    """Set a rule, or list the rules.

    Rules beat defaults, and the most specific one wins. Quote a GLOB, as in: keyspan rule docs 'delete_*' deny
    """
    if glob == "":
        raise click.UsageError("GLOB is empty. For every tool, give '*'.")
    if asking and not (glob or remove):
        ask(SetAsking(name, asking == "on"))
        say(f"Asking is {'on' if ask(GetConnection(name)).asking else 'off'} for {name}. Its other rules still apply.")
    elif glob and action and not (remove or asking):
        ask(SetRules(name, {glob: Rule(action)}))
        say(f"{name}: {glob} is set to {action}.")
        if at_terminal():
            _warn_if_unused(name, glob)
    elif glob and remove and not (action or asking):
        rules = ask(GetConnection(name)).rules
        if glob not in rules and glob not in (tool.name for tool in ask(ListTools(name), "Listing tools")):
            raise Problem(f"{name} has no rule for '{glob}'.{suggestion(glob, rules)}", f"See: keyspan rule {name}")
        ask(SetRules(name, {glob: None}))
        say(f"{name}: {glob} has no rule of its own now.")
    elif not (glob or remove):
        rules = ask(GetConnection(name)).rules
        cells = {pattern: (pattern, Coloured(rule, _COLOURS[rule])) for pattern, rule in rules.items()}
        empty = f"{name} has no rules. `keyspan tools {name}` shows what happens to each tool."
        show_list(as_json, rules, ("Tools", "Rule"), cells.get, empty)
    else:
        raise click.UsageError("Give GLOB with allow, ask, deny or --remove; or else give --asking alone.")


def _warn_if_unused(name: str, glob: str) -> None:
    """Point out a rule that applies to no tool, since a mistyped `deny` would look like protection."""
    with suppress(Problem):
        if ask(GetConnection(name)).state is not State.CONNECTED:
            return
        patterns = {tool.name: tool.pattern for tool in ask(ListTools(name), "Listing tools")}
        if glob not in patterns.values():
            warn(f"It applies to none of {name}'s tools today.{suggestion(glob, patterns)}")


def _row(tool: ToolView) -> tuple[str | Coloured, ...]:
    unexpected = tool.rule == Rule.ALLOW and tool.reason is not Reason.READ_ONLY
    why = tool.pattern or (tool.reason if unexpected else "")
    action = f"{tool.rule} ({why})" if why else tool.rule
    kind = ", ".join(tool.badges + ["changed"] * bool(tool.changes))
    return tool.name, Coloured(action, _COLOURS[tool.rule]), kind, one_line(tool.description, 120)


def _describe(tool: ToolView) -> None:
    show(one_line(f"{tool.name} ({', '.join(tool.badges)})"))
    show(f"Rule: {tool.rule} ({one_line(tool.reason)})", _COLOURS[tool.rule])
    if tool.description:
        show(f"\n{textwrap.indent(tool.description, '  ')}")
    if tool.parameters:
        show("")
        rows = [(each.name, each.type, "yes" * each.required, each.description) for each in tool.parameters]
        show_table(("Parameter", "Type", "Required", "Description"), rows)
