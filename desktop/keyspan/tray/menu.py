"""The tray icon's menu. It has only plain items, because some panels draw the menu themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QActionGroup, QPalette, QShowEvent
from PySide6.QtWidgets import QMenu

from keyspan.ipc.requests import ChooseSpace
from keyspan.ipc.views import Approval, ConnectionView, State
from keyspan.text import one_line
from keyspan.tray import session_bus
from keyspan.tray.commands import Commands
from keyspan.tray.formatting import status_text, status_tone
from keyspan.tray.widgets.controls import Callback
from keyspan.tray.widgets.escaping import escape_dbus_menu, escape_mnemonics
from keyspan.tray.widgets.icons import dot_icon
from keyspan.tray.widgets.theme import Tone

_MAX_CONNECTIONS = 12
_MAX_SPACES = 10
_MAX_APPROVALS = 5


@dataclass(frozen=True)
class _Item:
    """A menu item as comparable data. With neither a callback nor children, it is disabled."""

    text: str
    on_trigger: Callback | None = field(default=None, compare=False)
    children: Sequence["_Item"] = ()
    checked: bool | None = None
    dot: Tone | None = None


_SEPARATOR = _Item("")


class _Menu(QMenu):
    """A menu whose disabled items are legible, because they carry information."""

    def showEvent(self, event: QShowEvent) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole.Text, Tone.MUTED.text_color())
        self.setPalette(palette)
        super().showEvent(event)


class TrayMenu(_Menu):
    """Lists the connections, the approval requests and the app's commands."""

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self._commands = commands
        self._items: list[_Item] = []
        self._escape = escape_dbus_menu if session_bus.panel_draws_menu() else escape_mnemonics

    def refresh(self, summary: str) -> None:
        """Rebuild the menu from the snapshot, but only if it changes: rebuilding closes an open submenu."""
        items = [_Item(summary), _SEPARATOR, *_top_items(self._commands)]
        if items != self._items:
            self._items = items
            for action in self.actions():
                if submenu := action.menu():
                    submenu.deleteLater()
            self.clear()
            self._fill(self, items)

    def _fill(self, menu: QMenu, items: Sequence[_Item]) -> None:
        for previous, item in zip([_SEPARATOR, *items], items, strict=False):
            if item != _SEPARATOR:
                self._add(menu, item)
            elif previous != _SEPARATOR:
                menu.addSeparator()

    def _add(self, menu: QMenu, item: _Item) -> None:
        text = self._escape(item.text, 70)
        if item.children:
            submenu = _Menu(text, menu)
            self._fill(submenu, item.children)
            action = menu.addMenu(submenu)
        else:
            action = menu.addAction(text)
            action.setEnabled(item.on_trigger is not None)
        if item.dot:
            action.setIcon(dot_icon(item.dot))
            action.setIconVisibleInMenu(True)
        if item.checked is not None:
            action.setActionGroup(QActionGroup(menu))  # Makes it a radio item.
            action.setCheckable(True)
            action.setChecked(item.checked)
            action.triggered.connect(lambda: action.setChecked(bool(item.checked)))  # Only a snapshot changes it.
        if callback := item.on_trigger:
            action.triggered.connect(lambda: QTimer.singleShot(0, self, callback))


def _top_items(commands: Commands) -> list[_Item]:
    hub, open_window = commands.hub, _Item("Open Keyspan", commands.open_window)
    if not hub.attached:
        start = [_Item(hub.start_label, hub.start)] if hub.outage else []
        return [*start, open_window, _SEPARATOR, _Item("Quit", commands.quit)]
    views, overflow = hub.snapshot.connections, []
    if len(views) > _MAX_CONNECTIONS:
        overflow = [_Item(f"All {len(views)} connections…", commands.open_window)]
        views = sorted(views, key=lambda view: not view.needs_user)[:_MAX_CONNECTIONS]
    return [
        *(_connection_item(view, commands) for view in views),
        *overflow,
        _SEPARATOR,
        *(_approval_item(approval, commands) for approval in hub.snapshot.approvals[:_MAX_APPROVALS]),
        _SEPARATOR,
        *([_Item("Resume everything", commands.resume)] if hub.snapshot.paused else []),
        _Item("Connect…", commands.add_connection),
        open_window,
        _SEPARATOR,
        _Item("Stop everything…", commands.stop_everything),
        _Item("Quit (assistants stay connected)", commands.quit),
    ]


def _connection_item(view: ConnectionView, commands: Commands) -> _Item:
    name = view.name
    facts = [view.account, view.scopes and "Access: " + ", ".join(scope.name for scope in view.scopes)]
    children = [*(_Item(fact) for fact in facts if fact), _SEPARATOR, *_space_items(view, commands), _SEPARATOR]
    if view.state is State.PAUSED:
        children.append(_Item("Resume", partial(commands.resume, name)))
    if view.state is State.SIGNING_IN:
        children.append(_Item("Cancel sign-in", partial(commands.cancel_sign_in, name)))
    else:
        children.append(_Item("Sign in again…" if view.can_revoke else "Sign in…", partial(commands.sign_in, name)))
    if view.can_revoke:
        children.append(_Item("Revoke…", partial(commands.revoke, name)))
    children += [
        _SEPARATOR,
        _Item("Copy assistant config", partial(commands.copy_config, name)),
        _Item("Show details", partial(commands.open_connection, name)),
    ]
    return _Item(f"{one_line(name, 28)} — {status_text(view)}", children=children, dot=status_tone(view))


def _space_items(view: ConnectionView, commands: Commands) -> list[_Item]:
    if not view.spaces or not view.can_revoke:
        return []
    items = []
    for space in view.spaces:
        if len(view.spaces) <= _MAX_SPACES or space == view.space:
            choose = partial(commands.hub.send, commands, ChooseSpace(view.name, space.id))
            items.append(_Item(space.name, choose, checked=space == view.space))
    return [*items, _Item("Choose a space…", partial(commands.pick_space, view.name))]


def _approval_item(approval: Approval, commands: Commands) -> _Item:
    who, tool = one_line(approval.assistant, 20), one_line(approval.tool.name, 30)
    text = f"Timed out: {who} wanted to run {tool}…" if approval.timed_out else f"{who} wants to run {tool}…"
    tone = Tone.MUTED if approval.timed_out else Tone.WARNING
    return _Item(text, partial(commands.approval_requested.emit, approval.id), dot=tone)
