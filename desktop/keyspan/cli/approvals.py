"""`keyspan approve`, and the approval prompts that `keyspan call` shares with it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import click

from keyspan.cli.review import run_review
from keyspan.cli.session import HubSession, Input, TypedLine, ask
from keyspan.cli.terminal import at_terminal, discard_typed_ahead, json_option, prompt, say, show_list, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import Answer, ListTools, Reply, Request, Review, Role, Status, Watch
from keyspan.ipc.views import Approval, Badge, Snapshot, ToolView
from keyspan.model import Choice, Reason, Space
from keyspan.text import one_line, visible

_KEYS = {  # Neither y nor n, which a user might type without reading.
    Choice.DENY: "d",
    Choice.ONCE: "o",
    Choice.SESSION: "s",
    Choice.CONNECTION: "c",
    Choice.ALWAYS: "a",
    Choice.ALWAYS_ASSISTANT: "f",
    Choice.ALWAYS_PROJECT: "p",
    Choice.SPACE: "t",
    Choice.NEVER: "v",
}
_REACTION_TIME = 1.0  # Seconds after a question is withdrawn in which an answer may still have been meant for it.


@click.command()
@click.option("--list", "only_list", is_flag=True, help="Show the calls that wait, and answer none.")
@json_option
def approve(only_list: bool, as_json: bool) -> None:
    """Answer waiting calls and review changed tools.

    It keeps waiting for more until you press Ctrl-C.
    """
    if only_list or as_json:
        show_list(
            as_json,
            ask(Status()).approvals,
            ("Assistant", "Connection", "Tool", "Kind", "Another space"),
            lambda found: (
                found.assistant,
                found.connection,
                _called(found),
                kind_of(found.tool),
                _names(found.other_spaces),
            ),
            "No call is waiting.",
        )
        return
    if not at_terminal():
        advice = "Run this in one, or allow a tool ahead of time with: keyspan rule NAME TOOL allow"
        raise Problem("Approving needs a terminal.", advice)
    with HubSession() as session:
        prompter = ApprovalPrompter(session, Role.APPROVER)
        try:
            say("Calls that need your approval appear here. Ctrl-C stops.")
            prompter.run()
        except KeyboardInterrupt:
            say()


_Step = Callable[[HubSession], bool]
"""Carries out an answer, and returns whether that settles the question."""


@dataclass(frozen=True)
class _Question:
    """A call to approve, or a changed tool to review."""

    id: object
    subject: str
    draw: Callable[[], None]
    choices: Mapping[str, tuple[str, _Step]]
    """By the letter to type: a label, and what to do."""
    timed_out: bool = False


class ApprovalPrompter:
    """Asks the hub's questions in the terminal, one at a time. There is no default, so Enter approves nothing."""

    def __init__(self, session: HubSession, role: Role) -> None:
        self._session = session
        self._role = role
        self._snapshot = session.client.ask(Watch(role))
        self._current: _Question | None = None
        self._answered: set[object] = set()
        self._changed: dict[tuple[str, int], list[ToolView]] = {}
        self._withdrawn_at = float("-inf")

    def ask(self, request: Request[Reply], label: str) -> Reply:
        """Send a request and return its reply, meanwhile asking the questions that it raises."""
        reply = self._session.submit(request)
        while (received := self._session.next("" if self._current else label)) is not reply:
            if not self._handle(received):
                raise Problem("No answer was given, so the tool did not run.")
        if self._current:
            say()
        return reply.result()

    def run(self) -> None:
        """Ask each question as it arrives, until the end of input."""
        self._handle(self._snapshot)
        self._session.request_line()
        while self._handle(self._session.next()):
            self._session.request_line()

    def _handle(self, received: Input) -> bool:
        """Act on one input. Return False at the end of input."""
        if isinstance(received, Snapshot):
            self._snapshot = received
        elif isinstance(received, TypedLine):
            if received.line is None:
                say()
                return False
            if self._current:
                self._handle_answer(self._current, received.line.lower())
        if not self._session.has_input:  # A newer snapshot may have settled the next question.
            self._show_next()
        return True

    def _handle_answer(self, question: _Question, typed: str) -> None:
        if time.monotonic() - self._withdrawn_at < _REACTION_TIME:
            say("That may have been meant for the question before. Answer again.")
        elif typed in question.choices:
            self._current = None
            self._answered.add(question.id)
            try:
                if not question.choices[typed][1](self._session):
                    self._answered.remove(question.id)
            except Problem as problem:
                warn(str(problem))
            return
        self._prompt(question)

    def _show_next(self) -> None:
        waiting = {each.id: each for each in self._questions()}
        if self._current and self._current.id not in waiting:
            say("\nThat no longer needs an answer.")
            self._current, self._withdrawn_at = None, time.monotonic()
        if self._current and waiting[self._current.id].timed_out != self._current.timed_out:
            self._current = waiting[self._current.id]
            say()
            self._show_choices(self._current)
        if not self._current:
            self._current = next((found for found in waiting.values() if found.id not in self._answered), None)
            if self._current:
                discard_typed_ahead()
                self._current.draw()
                self._show_choices(self._current)

    def _show_choices(self, question: _Question) -> None:
        if question.timed_out:
            warn("This call has timed out. Allowing it lets the assistant's identical retry through once.")
        for key, (label, _) in question.choices.items():
            say(f"[{key}] {label}")
        self._prompt(question)

    def _prompt(self, question: _Question) -> None:
        # Long arguments may have pushed the tool's name off the screen.
        prompt(f"{question.subject} [{'/'.join(question.choices)}] >")
        self._session.request_line()

    def _questions(self) -> Iterator[_Question]:
        yield from map(_approval_question, self._snapshot.approvals)
        for connection in self._snapshot.connections if self._role == Role.APPROVER else ():
            for tool in self._changed_tools(connection.name, connection.changed_tools):
                yield _review_question(connection.name, tool)

    def _changed_tools(self, name: str, count: int) -> list[ToolView]:
        """Return a connection's tools that wait for a review, listing them again only if their number changed."""
        if (name, count) not in self._changed:
            self._changed = {key: tools for key, tools in self._changed.items() if key[0] != name}
            self._changed[name, count] = []
            try:
                offered = self._session.client.ask(ListTools(name)) if count else []
                self._changed[name, count] = [tool for tool in offered if tool.changes]
            except Problem as problem:
                warn(str(problem), label=name)
        return self._changed[name, count]


def _approval_question(approval: Approval) -> _Question:
    def draw() -> None:
        say(f"\n{one_line(approval.assistant)} wants to run {_called(approval)}", bold=True)
        _field("Connection", approval.connection)
        _field("Account", approval.account)
        if approval.other_spaces:
            chosen = f", not {_names([approval.space])}" if approval.space else ""
            say(f"  {'Space:':<12}ANOTHER SPACE: {_names(approval.other_spaces)}{chosen}", "red", bold=True)
        else:
            _field("Space", approval.space.name if approval.space else "")
        if approval.tool.reason in (Reason.RULE, Reason.RESERVED, Reason.NEWLY_READ_ONLY):
            _field("Why ask", ": ".join(filter(None, (approval.tool.reason, approval.tool.matched))))
        _draw_tool(approval.tool)
        say("  Arguments:" if approval.arguments else "  No arguments.")
        for argument in approval.arguments:
            _quote(one_line(argument.path), argument.value)

    def deny_with_reason(session: HubSession) -> bool:
        reason = session.ask_user("What should the model be told?") or ""
        return _send(Answer(approval.id, Choice.DENY, reason), session)

    def review_reads(session: HubSession) -> bool:
        run_review(session, approval.connection)
        return False  # If the tool has become a read, the hub withdraws the question.

    choices: dict[str, tuple[str, _Step]] = {}
    for choice in approval.choices:
        where = f" ({one_line(approval.folder)})" if choice is Choice.ALWAYS_PROJECT else ""
        choices[_KEYS[choice]] = f"{choice}{where}", partial(_send, Answer(approval.id, choice))
        if choice is Choice.DENY and not approval.timed_out:  # After that, no model is listening.
            choices["w"] = "Deny, and tell the model why", deny_with_reason
    if approval.can_review:
        choices["r"] = "Review which unlabelled tools are reads", review_reads
    subject = one_line(approval.tool.name, 60) + " in ANOTHER SPACE" * bool(approval.other_spaces)
    return _Question(approval.id, subject, draw, choices, approval.timed_out)


def _review_question(name: str, tool: ToolView) -> _Question:
    def draw() -> None:
        say(f"\n{one_line(tool.name)} in {name} has changed", bold=True)
        _draw_tool(tool)

    choices: dict[str, tuple[str, _Step]] = {
        "y": ("Accept it as it is now", partial(_send, Review(name, tool.name, True))),
        "n": ("Ask every time", partial(_send, Review(name, tool.name, False))),
        "l": ("Later", lambda _: True),
    }
    return _Question((name, tool.name, tuple(tool.changes)), one_line(tool.name, 60), draw, choices)


def _send(request: Request[Any], session: HubSession) -> bool:
    session.client.ask(request)
    return True


def kind_of(tool: ToolView) -> str:
    """Return a tool's badges, and who gave it its kind if the server did not."""
    kind, *others = tool.badges
    return ", ".join([f"{kind} ({tool.labelled_by})" if tool.labelled_by else kind, *others])


def _called(approval: Approval) -> str:
    """Return the tool's name, and that of any wrapper around it."""
    return " through ".join(one_line(name) for name in (approval.tool.name, approval.wrapper) if name)


def _names(spaces: Sequence[Space]) -> str:
    return ", ".join(space.label for space in spaces)


def _draw_tool(tool: ToolView) -> None:
    _field("Kind", kind_of(tool), "red" if Badge.DESTRUCTIVE in tool.badges else None)
    _field("About", tool.description)
    for change in tool.changes:
        say(f"  Changed: {one_line(change.part)}", "yellow")
        _quote("was", change.before)
        _quote("now", change.after)


def _field(label: str, value: str, colour: str | None = None) -> None:
    if value:
        say(f"  {label + ':':<12}{one_line(value)}", colour)


def _quote(label: str, value: str) -> None:
    """Print a value whole. A bar marks each further line, so that none can pass for Keyspan's own."""
    say(f"    {label}: " + visible(value).replace("\n", "\n      | "))
