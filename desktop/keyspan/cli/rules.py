"""`keyspan rule`: listing, setting and removing a connection's rules."""

from contextlib import suppress
from fnmatch import fnmatchcase

import click

from keyspan.cli.access import show_access
from keyspan.cli.completion import name_argument, tool_names
from keyspan.cli.conditions import for_option, in_option, when_option
from keyspan.cli.session import ask
from keyspan.cli.terminal import Coloured, at_terminal, json_option, say, show_json, show_table, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import GetConnection, ListTools, SetAsking, SetRules
from keyspan.ipc.views import ConnectionView, State
from keyspan.model import Rule, ToolRule
from keyspan.text import suggestion

COLOURS = {Rule.ALLOW: "green", Rule.ASK: "yellow", Rule.DENY: "red"}


@click.command()
@name_argument
@click.argument("glob", required=False, shell_complete=tool_names)
@click.argument("action", metavar="[allow|ask|deny]", required=False, type=click.Choice([*map(str, Rule)]))
@for_option
@in_option
@when_option
@click.option("--remove", is_flag=True, help="Remove the rule, or the Always allow, for GLOB with these conditions.")
@click.option("--asking", type=click.Choice(["on", "off"]), help="Set the access to ask (on) or trust (off).")
@json_option
def rule(
    name: str,
    glob: str | None,
    action: str | None,
    assistant: str | None,
    folder: str | None,
    when: dict[str, str],
    remove: bool,
    asking: str | None,
    as_json: bool,
) -> None:
    """Set a rule, or list the rules.

    The most specific GLOB decides; then the rule with the most conditions; then the strictest. Quote each glob:

    \b
    keyspan rule docs 'delete_*' deny
    keyspan rule docs 'add_*' allow --for cursor --in ~/handbook
    keyspan rule docs publish ask --when 'site=prod*'
    """
    if glob == "":
        raise click.UsageError("GLOB is empty. For every tool, give '*'.")
    if (assistant or folder or when) and not glob:
        raise click.UsageError("--for, --in and --when need a GLOB. For one assistant's access, see `keyspan access`.")
    if asking and not (glob or remove):
        ask(SetAsking(name, asking == "on"))
        connection = ask(GetConnection(name))
        say(f"Asking is {'on' if connection.asking else 'off'} for {name}. Its rules still apply.")
        if connection.access_for:
            show_access(connection)
    elif glob and bool(action) != remove and not asking:
        request = SetRules(name, {glob: Rule(action) if action else None}, assistant, folder, when)
        (_set if action else _remove)(request, glob)
    elif not (glob or remove):
        _list(ask(GetConnection(name)), as_json)
    else:
        raise click.UsageError("Give GLOB with allow, ask, deny or --remove; or else give --asking alone.")


def _set(request: SetRules, glob: str) -> None:
    conditions = _conditions(request)
    ask(request)
    say(f"{request.name}: {glob} is set to {request.rules[glob]}{conditions}.")
    if at_terminal():
        with suppress(Problem):
            _warn_if_unused(request, glob)


def _remove(request: SetRules, glob: str) -> None:
    name, conditions = request.name, _conditions(request)
    before = _rules(ask(GetConnection(name)))
    ask(request)
    after = _rules(ask(GetConnection(name)))
    others = "; ".join(str(each) for each in after if each.tool == glob)
    if after == before and (others or conditions or not _is_tool(name, glob)):
        hint = f" It has: {others}." if others else suggestion(glob, [each.tool for each in after])
        advice = "Give the rule's own --for, --in and --when." if others else f"See: keyspan rule {name}"
        raise Problem(
            f"{name} has no rule for '{glob}'{conditions or ' with no conditions' * bool(others)}.{hint}", advice
        )
    say(f"{name}: {glob} has no rule of its own{conditions} now.")
    if others:
        warn(f"It still has: {others}.")


def _is_tool(name: str, tool: str) -> bool:
    return tool in (found.name for found in ask(ListTools(name), "Listing tools"))


def _list(connection: ConnectionView, as_json: bool) -> None:
    name, rules = connection.name, _rules(connection)
    if as_json:
        show_json(connection.rules)
        if len(rules) > len(connection.rules):
            warn("Those with conditions are in `keyspan list --json`, as conditional_rules and approved_for.")
    elif rules:
        rows = [(each.tool, Coloured(each.rule, COLOURS[each.rule]), " ".join(each.conditions)) for each in rules]
        show_table(("Tools", "Rule", "Conditions"), rows)
    else:
        say(f"{name} has no rules. `keyspan tools {name}` shows what happens to each tool.")


def _rules(connection: ConnectionView) -> list[ToolRule]:
    """Return every rule, with each "Always allow" in the form of one."""
    return [
        *(ToolRule(tool=pattern, rule=rule) for pattern, rule in connection.rules.items()),
        *connection.conditional_rules,
        *(
            ToolRule(tool=each.tool, rule=Rule.ALLOW, assistant=each.assistant, folder=each.folder)
            for each in connection.approved_for
        ),
    ]


def _conditions(request: SetRules) -> str:
    """Return the request's conditions as a user reads them, each after a space."""
    try:
        scope = ToolRule(tool="*", rule=Rule.ASK, assistant=request.assistant, folder=request.folder, when=request.when)
    except ValueError as mistake:
        raise click.UsageError(f"{mistake}.") from None
    return "".join(f" {condition}" for condition in scope.conditions)


def _warn_if_unused(request: SetRules, glob: str) -> None:
    """Point out a rule that applies to no tool or argument, since a mistyped `deny` would look like protection."""
    name, written = request.name, f"{glob} {request.rules[glob]}{_conditions(request)}"
    if ask(GetConnection(name)).state is not State.CONNECTED:
        return
    offered = ask(ListTools(name, request.assistant, request.folder), "Listing tools")
    matching = [tool for tool in offered if fnmatchcase(tool.name, glob)]
    if not matching:
        warn(f"It applies to none of the tools that {name} lists today.{suggestion(glob, [t.name for t in offered])}")
    elif not any(written in (tool.matched, *tool.other_rules) for tool in matching):
        warn(f"Another rule or the access comes first, so it decides nothing today. See: keyspan tools {name}")
    parameters = {parameter.name for tool in matching for parameter in tool.parameters}
    for argument in (path.partition(".")[0] for path in request.when):
        if matching and argument not in parameters:
            warn(
                f"`keyspan tools {name} TOOL` shows no parameter '{argument}' for it.{suggestion(argument, parameters)}"
            )
