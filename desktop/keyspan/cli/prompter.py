"""Puts the hub's approval questions to the user, one at a time."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from keyspan.cli.dialogue import Dialogue, Happening, Typed
from keyspan.cli.keyboard import discard_typed_ahead, prompt
from keyspan.cli.output import say, warn
from keyspan.errors import Problem
from keyspan.ipc.requests import Answer, ListTools, Reply, Request, Review, Role, Watch
from keyspan.ipc.views import Approval, Snapshot, ToolView
from keyspan.model import Choice
from keyspan.text import one_line, visible

_KEYS = {Choice.DENY: "d", Choice.ONCE: "o", Choice.SESSION: "s", Choice.ALWAYS: "a"}
_REACTION_TIME = 1.0


@dataclass(frozen=True)
class _Question:
    subject: object
    tool: str
    draw: Callable[[], None]
    choices: Mapping[str, tuple[str, Request[Any] | None]]
    """By the letter to type: a label, and what to tell the hub."""
    timed_out: bool = False


class Prompter:
    """No choice is the default, so a stray Enter approves nothing."""

    def __init__(self, dialogue: Dialogue, role: Role) -> None:
        self._dialogue = dialogue
        self._role = role
        self._status = dialogue.hub.ask(Watch(role))
        self._asking: _Question | None = None
        self._settled: set[object] = set()
        self._changed: dict[tuple[str, int], list[ToolView]] = {}
        self._withdrawn_at = float("-inf")

    def during(self, request: Request[Reply], doing: str) -> Reply:
        """Ask the questions that `request` raises, until it is answered."""
        reply = self._dialogue.submit(request)
        while (happening := self._dialogue.next("" if self._asking else doing)) is not reply:
            if not self._handle(happening):
                raise Problem("No answer was given, so the tool did not run.")
        if self._asking:
            say()
        return reply.result()

    def until_end_of_input(self) -> None:
        self._handle(self._status)
        self._dialogue.listen()
        while self._handle(self._dialogue.next()):
            self._dialogue.listen()

    def _handle(self, happening: Happening) -> bool:
        """Return False at the end of input."""
        if isinstance(happening, Snapshot):
            self._status = happening
        elif isinstance(happening, Typed):
            if happening.line is None:
                say()
                return False
            if self._asking:
                self._take(self._asking, happening.line.lower())
        self._move_on()
        return True

    def _take(self, question: _Question, typed: str) -> None:
        if time.monotonic() - self._withdrawn_at < _REACTION_TIME:
            say("That may have been meant for the question before. Answer again.")
        elif typed in question.choices:
            self._asking = None
            self._settled.add(question.subject)
            try:
                if request := question.choices[typed][1]:
                    self._dialogue.hub.ask(request)
            except Problem as problem:
                warn(str(problem))
            return
        self._offer(question)

    def _move_on(self) -> None:
        waiting = {question.subject: question for question in self._questions()}
        if self._asking and self._asking.subject not in waiting:
            say("\nThat no longer needs an answer.")
            self._asking, self._withdrawn_at = None, time.monotonic()
        if self._asking and waiting[self._asking.subject].timed_out != self._asking.timed_out:
            self._asking = waiting[self._asking.subject]
            say()
            self._offer(self._asking)
        if not self._asking:
            self._asking = next((found for subject, found in waiting.items() if subject not in self._settled), None)
            if self._asking:
                discard_typed_ahead()
                self._asking.draw()
                self._offer(self._asking)

    def _offer(self, question: _Question) -> None:
        if question.timed_out:
            warn("This call has timed out. Allowing it lets the assistant's identical retry through once.")
        choices = "  ".join(f"[{key}] {label}" for key, (label, _) in question.choices.items())
        prompt(f"{one_line(question.tool, 60)}: {choices} >")  # Long arguments may have pushed its name off the screen.
        self._dialogue.listen()

    def _questions(self) -> Iterator[_Question]:
        yield from map(_approval_question, self._status.approvals)
        for connection in self._status.connections if self._role == Role.APPROVER else ():
            for tool in self._changed_tools(connection.name, connection.changed_tools):
                yield _review_question(connection.name, tool)

    def _changed_tools(self, name: str, count: int) -> list[ToolView]:
        """Listed anew only when their number changes."""
        if (name, count) not in self._changed:
            self._changed = {key: tools for key, tools in self._changed.items() if key[0] != name}
            self._changed[name, count] = []
            try:
                offered = self._dialogue.hub.ask(ListTools(name)) if count else []
                self._changed[name, count] = [tool for tool in offered if tool.changes]
            except Problem as problem:
                warn(str(problem), label=name)
        return self._changed[name, count]


def _approval_question(approval: Approval) -> _Question:
    def draw() -> None:
        say(f"\n{one_line(approval.assistant)} wants to run {one_line(approval.tool.name)}", bold=True)
        _field("Connection", approval.connection)
        _field("Account", approval.account)
        _field("Space", approval.space.name if approval.space else "")
        _draw_tool(approval.tool)
        say("  Arguments:" if approval.arguments else "  No arguments.")
        for argument in approval.arguments:
            _quote(one_line(argument.path), argument.value)

    choices = {_KEYS[choice]: (str(choice), Answer(approval.id, choice)) for choice in approval.choices}
    return _Question(approval.id, approval.tool.name, draw, choices, approval.timed_out)


def _review_question(name: str, tool: ToolView) -> _Question:
    def draw() -> None:
        say(f"\n{one_line(tool.name)} in {name} has changed", bold=True)
        _draw_tool(tool)

    return _Question(
        (name, tool.name, tuple(tool.changes)),
        tool.name,
        draw,
        {
            "y": ("Accept it as it is now", Review(name, tool.name, True)),
            "n": ("Ask every time", Review(name, tool.name, False)),
            "l": ("Later", None),
        },
    )


def _draw_tool(tool: ToolView) -> None:
    _field("Kind", ", ".join(tool.badges), "red" if "destructive" in tool.badges else None)
    _field("About", tool.description)
    for change in tool.changes:
        say(f"  Changed: {one_line(change.part)}", "yellow")
        _quote("was", change.before)
        _quote("now", change.after)


def _field(label: str, value: str, colour: str | None = None) -> None:
    if value:
        say(f"  {label + ':':<12}{one_line(value)}", colour)


def _quote(label: str, value: str) -> None:
    """Shown whole. A bar marks each further line, so that none can pass for Keyspan's own."""
    say(f"    {label}: " + visible(value).replace("\n", "\n      | "))
