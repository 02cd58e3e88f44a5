"""The tray icon and its notifications."""

import sys
from collections.abc import Sequence

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QSystemTrayIcon

from keyspan.ipc.views import ConnectionView, State
from keyspan.tray import session_bus
from keyspan.tray.commands import Commands
from keyspan.tray.formatting import plural, status_text
from keyspan.tray.hub_client import HubClient
from keyspan.tray.menu import TrayMenu
from keyspan.tray.threads import call_in_gui_thread, run_in_thread
from keyspan.tray.widgets.escaping import escape_notification
from keyspan.tray.widgets.icons import IconState, app_icon, tray_icon


class TrayIcon(QSystemTrayIcon):
    """Shows the overall state. A click opens whatever needs the user most."""

    def __init__(self, parent: QObject, commands: Commands) -> None:
        super().__init__(parent)
        self.state: IconState | None = None
        self._commands = commands
        self._notified_connection = ""
        self._menu = TrayMenu(commands)
        self.setContextMenu(self._menu)
        self.activated.connect(self._on_activated)
        self.messageClicked.connect(lambda: commands.open_connection(self._notified_connection))
        commands.hub.changed.connect(self._refresh)
        self._refresh()

    def notify(self, views: Sequence[ConnectionView]) -> None:
        """Show one notification for the connections that need the user. A click on it opens the first."""
        first, others = views[0], len(views) - 1
        title = f"{first.name} and {plural(others, 'other')} need you" if others else f"{first.name} needs you"
        title, body = escape_notification(title), escape_notification(first.cause or status_text(first))

        def on_click() -> None:
            call_in_gui_thread(self, lambda: self._commands.open_connection(first.name))

        def fall_back(was_shown: bool) -> None:
            if not was_shown:
                self._notified_connection = first.name
                self.showMessage(title, body, app_icon())

        run_in_thread(self, lambda: session_bus.notify(title, body, on_click), fall_back, self._commands.show_problem)

    def _refresh(self) -> None:
        state, summary = _summarize(self._commands.hub)
        if state is not self.state:
            self.state = state
            self.setIcon(tray_icon(state))
        if self.toolTip() != (tooltip := f"Keyspan: {escape_notification(summary)}"):
            self.setToolTip(tooltip)
        self._menu.refresh(summary)

    def _on_activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason is QSystemTrayIcon.ActivationReason.Trigger and sys.platform != "darwin":  # macOS opens the menu.
            self._commands.open_most_urgent()


def needing_user(hub: HubClient) -> list[ConnectionView]:
    """Return the connections that need the user, except those that are signing in already."""
    return [view for view in hub.snapshot.connections if view.needs_user and view.state is not State.SIGNING_IN]


def _summarize(hub: HubClient) -> tuple[IconState, str]:
    if not hub.attached:
        return (IconState.STOPPED, hub.outage.what) if hub.outage else (IconState.BUSY, "Starting…")
    if waiting := len(hub.waiting_approvals):
        return IconState.ALERT, f"{plural(waiting, 'call')} waiting for you"
    if hub.snapshot.problem:
        return IconState.ALERT, "The settings file has a mistake"
    if hub.snapshot.paused:
        return IconState.STOPPED, "Everything is paused"
    if needing := len(needing_user(hub)):
        return IconState.ALERT, f"{plural(needing, 'connection')} {'needs' if needing == 1 else 'need'} you"
    states = [view.state for view in hub.snapshot.connections]
    if State.SIGNING_IN in states:
        return IconState.BUSY, "Signing in…"
    if not states:
        return IconState.NORMAL, "No connections yet"
    connected, total = states.count(State.CONNECTED), len(states)
    return IconState.NORMAL, f"{connected} connected" if connected == total else f"{connected} of {total} connected"
