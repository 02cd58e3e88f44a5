"""The demo without a display: Keyspan's whole path, in the terminal. Every outcome shown is the real one."""

import queue
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

import click
import httpx2
from mcp.types import CallToolResult

from keyspan.demo.assistant import NOTE, StartCall, describe, running_assistant
from keyspan.demo.provider import Provider
from keyspan.errors import Problem
from keyspan.ipc.client import Client
from keyspan.ipc.requests import Answer, ChooseSpace, Connect, Revoke, Role, Watch
from keyspan.ipc.views import AnyEvent, ConnectionView, Phase, Progress, Snapshot
from keyspan.model import Choice

_Event = TypeVar("_Event", bound=AnyEvent)
_CHOICES = Choice.DENY, Choice.ONCE, Choice.SESSION, Choice.ALWAYS  # The main ones, which fit on one line.


def walk_through(provider: Provider) -> None:
    """Connect, choose a space, read, write, refresh and revoke, explaining each step."""
    events: queue.SimpleQueue[AnyEvent | Future[Any]] = queue.SimpleQueue()
    with Client(events.put) as hub:
        _Walkthrough(provider, hub, events).run()
    click.echo("\nThat is the whole path. For a server of your own: keyspan connect URL")


class _Walkthrough:
    def __init__(self, provider: Provider, hub: Client, events: queue.SimpleQueue[AnyEvent | Future[Any]]) -> None:
        self._provider, self._hub, self._events = provider, hub, events

    def run(self) -> None:
        connection = self._connect()
        self._choose_space(connection)
        with running_assistant(connection.name) as call:
            self._read(call)
            self._write(call)
            self._refresh(call)
            self._revoke(call, connection)

    def _connect(self) -> ConnectionView:
        _heading("1. Connect", f"keyspan connect {self._provider.id}")
        connecting = self._hub.submit(Connect(self._provider.id, browser=False))
        for progress in self._events_during(connecting, Progress):
            if progress.sign_in.phase is Phase.WAITING:
                _say("A browser would now open the consent page. The demo presses Allow for you.")
                form = {"account": self._provider.accounts[0].id, "decision": "allow"}
                httpx2.post(progress.sign_in.url, data=form, follow_redirects=True, trust_env=False, timeout=60)
                break
        connection = connecting.result()
        _say(f"Signed in as {connection.account}. Granted: {', '.join(scope.name for scope in connection.scopes)}.")
        return connection

    def _choose_space(self, connection: ConnectionView) -> None:
        _heading("2. Choose a space", f"keyspan space {connection.name} ID")
        _say("This account has more than one, and Keyspan never guesses.")
        space = connection.spaces[_choose([space.name for space in connection.spaces], unattended=0)]
        self._hub.ask(ChooseSpace(connection.name, space.id))

    def _read(self, call: StartCall) -> None:
        _heading("3. An assistant reads", f"keyspan-bridge {self._provider.id}")
        _say("list_notes is marked read-only, so it runs unasked. Keyspan fills in the space.")
        _show(call("list_notes", {}).result(), error=False)

    def _write(self, call: StartCall) -> None:
        _heading("4. An assistant writes", "keyspan approve")
        self._hub.ask(Watch(Role.APPROVER))
        calling = call("add_note", NOTE)
        allowed = False
        for snapshot in self._events_during(calling, Snapshot):
            if snapshot.approvals:
                [approval] = snapshot.approvals
                _say(f"{approval.assistant} wants to run {approval.tool.name} ({', '.join(approval.tool.badges)}):")
                for argument in approval.arguments:
                    _say(f"  {argument.path}: {argument.value}")
                choice = _CHOICES[_choose(list(_CHOICES), _CHOICES.index(Choice.ONCE))]
                allowed = choice.allows and not calling.done()  # It is done if it has timed out.
                self._hub.ask(Answer(approval.id, choice))
                break
        _show(calling.result(), error=not allowed)

    def _refresh(self, call: StartCall) -> None:
        _heading("5. The token expires", "nothing to do")
        store = self._provider.store
        store.expire_access_tokens()
        _show(call("list_notes", {}).result(), error=False)
        _say(f"The provider counts refreshes: {store.refreshes}, replayed refresh tokens: {store.replays}.")

    def _revoke(self, call: StartCall, connection: ConnectionView) -> None:
        _heading("6. Revoke", f"keyspan revoke {connection.name}")
        _say(self._hub.ask(Revoke(connection.name)).message)
        _say("The assistant is still running, and tries list_notes again.")
        _show(call("list_notes", {}).result(), error=True)

    def _events_during(self, work: Future[Any], kind: type[_Event]) -> Iterator[_Event]:
        work.add_done_callback(self._events.put)
        while (event := self._events.get()) is not work:
            if isinstance(event, kind):
                yield event


def _heading(title: str, command: str) -> None:
    click.echo(f"\n{click.style(title, bold=True)}  {click.style(f'({command})', dim=True)}")


def _say(text: str) -> None:
    click.echo(f"   {text}")


def _choose(options: list[str], unattended: int) -> int:
    _say("  ".join(f"[{number}] {option}" for number, option in enumerate(options, 1)))
    if sys.stdin.isatty():
        return int(click.prompt("   Your choice", type=click.IntRange(1, len(options)))) - 1
    _say(f"With no terminal to ask in, the demo answers: {options[unattended]}")
    return unattended


def _show(result: CallToolResult, *, error: bool) -> None:
    _say(describe(result))
    if result.is_error != error:
        raise Problem("That is not what the demo should have got.", "Please report it, with the output above.")
