"""Wires the hub's events to the tray icon and the windows."""

import sys

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from keyspan.ipc.views import AnyEvent, OpenLink, PickSpace, Raise, State
from keyspan.tray.dialogs.approval import ApprovalWindow
from keyspan.tray.hub_client import HubClient
from keyspan.tray.icon import TrayIcon, needing_user
from keyspan.tray.widgets.windows import show_window
from keyspan.tray.window import MainWindow

# At login the panel may start after this app, and an icon that is made before it never appears.
_TRAY_RETRY_DELAYS_MS = (250, 250, 500, 1000, 1000, 2000, 5000, 10_000, 20_000)
_TRAY_RETRIES_BEFORE_WINDOW = 5


class App(QObject):
    """Owns the hub client, the tray icon, the main window and the approval prompt."""

    finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.hub = HubClient(self)
        self.hub.attach()
        self.window = MainWindow(self.hub)
        self.approval_window = ApprovalWindow(self.hub)
        self.icon: TrayIcon | None = None
        self._commands = self.window.commands
        self._notified: dict[str, State] = {}
        self._just_launched = True
        self._commands.approval_requested.connect(self.approval_window.show_request)
        self._commands.quit_requested.connect(self.finished)
        self.hub.event_received.connect(self._on_event)
        self.hub.changed.connect(self._notify)
        if sys.platform == "darwin" and isinstance(qt := QApplication.instance(), QApplication):
            # Queued, so that a window which is activating the app is on the screen by then.
            qt.applicationStateChanged.connect(self._on_state_changed, Qt.ConnectionType.QueuedConnection)

    def start(self, demo_provider: str | None = None, *, background: bool = False) -> None:
        """Show the icon and, unless `background`, the window. With `demo_provider`, open ready to connect to it."""
        self._wait_for_tray(0, background=background)
        if not background:
            self._commands.open_window()
        if demo_provider:
            self._commands.is_demo = True
            self._commands.add_connection(demo_provider)

    def quit_if_no_tray(self) -> None:
        """Quit if there is no tray. Once the last window has closed, nothing else would show that the app runs."""
        if not self._show_icon():
            self.finished.emit()

    def close(self) -> None:
        """Detach from the hub, and remove the windows and the icon."""
        self.hub.close()
        for window in self.window, self.approval_window:
            window.hide()
            window.deleteLater()
        if self.icon:
            self.icon.hide()

    def _show_icon(self) -> bool:
        available = QSystemTrayIcon.isSystemTrayAvailable()
        if available and not self.icon:
            self.icon = TrayIcon(self, self._commands)
            self.icon.show()
        return available

    def _wait_for_tray(self, retries: int, *, background: bool) -> None:
        if self._show_icon():
            self._notify()
            return
        if background and retries == _TRAY_RETRIES_BEFORE_WINDOW:
            show_window(self.window, activate=False)
        if retries < len(_TRAY_RETRY_DELAYS_MS):
            delay = _TRAY_RETRY_DELAYS_MS[retries]
            QTimer.singleShot(delay, self, lambda: self._wait_for_tray(retries + 1, background=background))

    def _on_event(self, event: AnyEvent) -> None:
        match event:
            case OpenLink():
                self._commands.open_link(event.url, activate=False)
            case PickSpace():
                self._commands.pick_space(event.connection, activate=False)
            case Raise():
                self._commands.open_window()

    def _on_state_changed(self, state: Qt.ApplicationState) -> None:
        """Show the window when the running app is opened. macOS starts no second process, and Qt says only this."""
        if state is Qt.ApplicationState.ApplicationActive and not any(
            window.isVisible() for window in QApplication.topLevelWidgets()
        ):
            self._commands.open_window()

    def _notify(self) -> None:
        """Notify once for each connection and state, even across hub restarts, unless the user can see it already."""
        if not self.icon or not self.hub.attached:
            return
        views = needing_user(self.hub)
        new = [view for view in views if self._notified.get(view.name) is not view.state]
        self._notified = {view.name: view.state for view in views}
        # Right after launch, the window may be on the screen but not active yet.
        in_view = QApplication.activeWindow() or (self._just_launched and self.window.isVisible())
        self._just_launched = False
        if new and not in_view and not self._commands.is_connecting():
            self.icon.notify(new)
