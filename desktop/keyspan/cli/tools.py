"""Seeing a connection's tools, calling one, and setting the rules for them."""

import sys
import textwrap
from contextlib import suppress
from fnmatch import fnmatchcase

import click

from keyspan.cli.completion import tool_names
from keyspan.cli.dialogue import Dialogue, ask
from keyspan.cli.keyboard import as_text, at_terminal
from keyspan.cli.names import connection_called, name_argument
from keyspan.cli.output import Coloured, json_option, listing, say, show, show_json, show_json_text, show_table, warn
from keyspan.cli.prompter import Prompter
from keyspan.errors import Problem
from keyspan.ipc.requests import CallTool, ListTools, Role, SetAsking, SetRules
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
        listing(as_json, offered, ("Tool", "Rule", "Kind", "Description"), _row, f"{name} offers no tools.")
        if any(found.changes for found in offered):
            warn("Some tools have changed. Review them with: keyspan approve")
        return
    by_name = {found.name: found for found in offered}
    if tool not in by_name:
        raise Problem(
            f"{name} offers no tool called '{one_line(tool)}'.{suggestion(tool, by_name)}",
            f"`keyspan tools {name}` shows them.",
        )
    (show_json if as_json else _describe)(by_name[tool])


@click.command()
@name_argument
@click.argument("tool", shell_complete=tool_names)
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--json", "as_json", is_flag=True, help="Print the server's whole result.")
@click.pass_context
def call(context: click.Context, name: str, tool: str, arguments: str, as_json: bool) -> None:
    """Call one tool. JSON holds its arguments; `-` reads them from stdin.

    The call passes the same checks as an assistant's. If it needs approval, you are asked here.
    """
    if arguments == "-":
        arguments = as_text(sys.stdin.buffer.read())
    request = CallTool(name, tool, arguments)
    with Dialogue() as dialogue:
        doing = f"Calling {tool}"
        if at_terminal():
            result = Prompter(dialogue, Role.CALLER).during(request, doing)
        else:
            result = dialogue.ask(request, doing)
    if as_json:
        show_json_text(result.json)
    elif result.is_error:
        warn(result.text, label="Error")
    else:
        show(result.text)
    context.exit(int(result.is_error))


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
        say(f"Asking is {asking} for {name}. Its other rules still apply.")
    elif glob and action and not (remove or asking):
        ask(SetRules(name, {glob: Rule(action)}))
        say(f"{name}: {glob} is set to {action}.")
        if at_terminal():
            _note_if_idle(name, glob)
    elif glob and remove and not (action or asking):
        rules = connection_called(name).rules
        if glob not in rules and glob not in (tool.name for tool in ask(ListTools(name), "Listing tools")):
            raise Problem(f"{name} has no rule for '{glob}'.{suggestion(glob, rules)}", f"See: keyspan rule {name}")
        ask(SetRules(name, {glob: None}))
        say(f"{name}: {glob} has no rule of its own now.")
    elif not (glob or remove):
        _list_rules(name, as_json)
    else:
        raise click.UsageError("Give GLOB with allow, ask, deny or --remove; or else give --asking alone.")


def _note_if_idle(name: str, glob: str) -> None:
    """A mistyped `deny` would otherwise look like protection. The rule stays, since the tool may come later."""
    with suppress(Problem):
        if connection_called(name).state is not State.CONNECTED:
            return
        offered = [tool.name for tool in ask(ListTools(name), "Listing tools")]
        if not any(tool == glob or fnmatchcase(tool, glob) for tool in offered):
            warn(f"It matches none of {name}'s tools today.{suggestion(glob, offered)}")


def _list_rules(name: str, as_json: bool) -> None:
    rules = connection_called(name).rules
    if as_json:
        show_json(rules)
    elif rules:
        show_table(("Tools", "Rule"), [(glob, Coloured(action, _COLOURS[action])) for glob, action in rules.items()])
    else:
        say(f"{name} has no rules. `keyspan tools {name}` shows what happens to each tool.")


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
