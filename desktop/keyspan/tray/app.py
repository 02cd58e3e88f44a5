"""Wires the hub's events to the icon and the windows."""

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from keyspan.ipc.views import AnyEvent, OpenLink, PickSpace, Raise
from keyspan.tray.attention import Notices
from keyspan.tray.icon import TrayIcon
from keyspan.tray.kit.dialogs import present
from keyspan.tray.link import HubLink
from keyspan.tray.prompts.approvals import ApprovalWindow
from keyspan.tray.window import Window

# At login the panel may start after us, and an icon made before it never appears. These are the waits between looks.
_PANEL_WAITS_MS = (250, 250, 500, 1000, 1000, 2000, 5000, 10_000, 20_000)
_LOOKS_BEFORE_WINDOW = 5


class App(QObject):
    finished = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.hub = HubLink(self)
        self.hub.attach()
        self.window = Window(self.hub)
        self.approvals = ApprovalWindow(self.hub)
        self.icon: TrayIcon | None = None
        self._commands = self.window.commands
        self._notices = Notices()
        self._just_launched = True
        self._commands.approval_wanted.connect(self.approvals.open_at)
        self._commands.quit_wanted.connect(self.finished)
        self.hub.told.connect(self._react)
        self.hub.changed.connect(self._notify)

    def start(self, connect_to: str | None = None, *, background: bool = False) -> None:
        self._look_for_panel(0, hidden=background)
        if not background:
            self._commands.open_window()
        if connect_to:
            self._commands.demo = True
            self._commands.connect_new(connect_to)

    def quit_if_unreachable(self) -> None:
        """With no tray and no window, nothing would show that the app is running."""
        if not self._place_icon():
            self.finished.emit()

    def close(self) -> None:
        self.hub.close()
        for window in self.window, self.approvals:
            window.hide()
            window.deleteLater()
        if self.icon:
            self.icon.hide()

    def _place_icon(self) -> bool:
        available = QSystemTrayIcon.isSystemTrayAvailable()
        if available and not self.icon:
            self.icon = TrayIcon(self, self._commands)
            self.icon.show()
        return available

    def _look_for_panel(self, looks: int, *, hidden: bool) -> None:
        if self._place_icon():
            self._notify()
            return
        if hidden and looks == _LOOKS_BEFORE_WINDOW:
            present(self.window, activate=False)
        if looks < len(_PANEL_WAITS_MS):
            QTimer.singleShot(_PANEL_WAITS_MS[looks], self, lambda: self._look_for_panel(looks + 1, hidden=hidden))

    def _react(self, event: AnyEvent) -> None:
        match event:
            case OpenLink():
                self._commands.open_link(event.url, activate=False)
            case PickSpace():
                self._commands.pick_space(event.connection, activate=False)
            case Raise():
                self._commands.open_window()

    def _notify(self) -> None:
        if self.icon and self.hub.attached:
            # A window that the launch has just opened may not be active yet, but it shows the same.
            looking = QApplication.activeWindow() or (self._just_launched and self.window.isVisible())
            self._just_launched = False
            news = self._notices.fresh(self.hub.snapshot)
            if news and not looking and not self._commands.is_asking():
                self.icon.notify(news)
