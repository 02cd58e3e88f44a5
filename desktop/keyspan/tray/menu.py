"""The tray's menu, as data. It has only plain items, since some panels draw the menu themselves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from keyspan.errors import Problem
from keyspan.ipc.views import Approval, ConnectionView, Snapshot, State
from keyspan.text import one_line
from keyspan.tray import wording
from keyspan.tray.attention import summary
from keyspan.tray.commands import Commands, can_revoke
from keyspan.tray.kit.theme import Tone

_MOST_CONNECTIONS = 12
_MOST_SPACES = 10
_MOST_APPROVALS = 5


@dataclass(frozen=True)
class Entry:
    """With neither an action nor children, it only informs."""

    text: str
    action: Callable[[], object] | None = field(default=None, compare=False)
    children: tuple["Entry", ...] = ()
    checked: bool | None = None
    dot: Tone | None = None


SEPARATOR = Entry("")


def entries(snapshot: Snapshot, commands: Commands) -> list[Entry]:
    views = snapshot.connections
    if len(views) > _MOST_CONNECTIONS:
        views = sorted(views, key=lambda view: not view.needs_user)
    connections = [_connection(view, commands) for view in views[:_MOST_CONNECTIONS]]
    if len(views) > _MOST_CONNECTIONS:
        connections.append(Entry(f"All {len(views)} connections…", commands.open_window))
    return [
        Entry(summary(snapshot)),
        SEPARATOR,
        *connections,
        SEPARATOR,
        *(_approval(approval, commands) for approval in snapshot.approvals[:_MOST_APPROVALS]),
        SEPARATOR,
        Entry("Connect…", commands.connect_new),
        Entry("Open Keyspan", commands.open_window),
        SEPARATOR,
        Entry("Stop everything…", commands.stop_everything),
        Entry("Quit (assistants stay connected)", commands.quit),
    ]


def entries_without_hub(outage: Problem | None, commands: Commands) -> list[Entry]:
    return [
        Entry(outage.what if outage else "Starting…"),
        SEPARATOR,
        *([Entry("Start Keyspan", commands.hub.attach)] if outage else []),
        Entry("Open Keyspan", commands.open_window),
        SEPARATOR,
        Entry("Quit", commands.quit),
    ]


def _connection(view: ConnectionView, commands: Commands) -> Entry:
    name = view.name
    facts = [view.account, view.scopes and "Access: " + ", ".join(scope.name for scope in view.scopes)]
    children = [*(Entry(fact) for fact in facts if fact), SEPARATOR, *_spaces(view, commands), SEPARATOR]
    if view.state is State.SIGNING_IN:
        children.append(Entry("Cancel sign-in", partial(commands.cancel_sign_in, name)))
    else:
        children.append(Entry("Sign in again…" if can_revoke(view) else "Sign in…", partial(commands.sign_in, name)))
    if can_revoke(view):
        children.append(Entry("Revoke…", partial(commands.revoke, name)))
    children += [
        SEPARATOR,
        Entry("Copy assistant config", partial(commands.copy_config, name)),
        Entry("Show details", partial(commands.open_connection, name)),
    ]
    return Entry(f"{one_line(name, 28)} — {wording.status(view)}", children=tuple(children), dot=wording.tone(view))


def _spaces(view: ConnectionView, commands: Commands) -> list[Entry]:
    if not view.spaces or not can_revoke(view):
        return []
    listed = view.spaces if len(view.spaces) <= _MOST_SPACES else [view.space] if view.space else []
    return [
        *(
            Entry(space.name, partial(commands.choose_space, view.name, space.id), checked=space == view.space)
            for space in listed
        ),
        Entry("Choose a space…", partial(commands.pick_space, view.name)),
    ]


def _approval(approval: Approval, commands: Commands) -> Entry:
    who, tool = one_line(approval.assistant, 20), one_line(approval.tool.name, 30)
    text = f"Timed out: {who} wanted to run {tool}…" if approval.timed_out else f"{who} wants to run {tool}…"
    tone = Tone.QUIET if approval.timed_out else Tone.WARNING
    return Entry(text, partial(commands.open_approval, approval.id), dot=tone)
