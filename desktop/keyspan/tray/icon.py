"""The icon in the tray, with its menu and notifications."""

import sys
from collections.abc import Sequence

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QActionGroup, QPalette, QShowEvent
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from keyspan.ipc.views import ConnectionView
from keyspan.tray import attention, session_bus, wording
from keyspan.tray.background import in_background, on_gui_thread
from keyspan.tray.commands import Commands
from keyspan.tray.kit.icons import Mood, app_icon, dot, tray_icon
from keyspan.tray.kit.literal import for_control, for_desktop, for_panel
from keyspan.tray.kit.theme import Tone
from keyspan.tray.menu import SEPARATOR, Entry, entries, entries_without_hub


class _Menu(QMenu):
    """Its disabled items are there to be read, and the usual grey is too faint for that."""

    def showEvent(self, event: QShowEvent) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole.Text, Tone.QUIET.ink())
        self.setPalette(palette)
        super().showEvent(event)


class TrayIcon(QSystemTrayIcon):
    def __init__(self, parent: QObject, commands: Commands) -> None:
        super().__init__(parent)
        self.mood: Mood | None = None
        self._commands = commands
        self._entries: list[Entry] = []
        self._notified = ""
        self._literal = for_panel if session_bus.panel_draws_menu() else for_control
        self._menu = _Menu()
        self.setContextMenu(self._menu)
        self.activated.connect(self._clicked)
        self.messageClicked.connect(lambda: commands.open_connection(self._notified))
        commands.hub.changed.connect(self._draw)
        self._draw()

    def notify(self, views: Sequence[ConnectionView]) -> None:
        """Several needs that arise together, as when the keychain is locked, share one notification."""
        first, others = views[0], len(views) - 1
        title = f"{first.name} and {wording.count(others, 'other')} need you" if others else f"{first.name} needs you"
        title, body = for_desktop(title), for_desktop(first.cause or wording.status(first))

        def clicked() -> None:
            on_gui_thread(self, lambda: self._commands.open_connection(first.name))

        def fall_back(shown: bool) -> None:
            if not shown:
                self._notified = first.name
                self.showMessage(title, body, app_icon())

        in_background(self, lambda: session_bus.notify(title, body, clicked), fall_back, self._commands.complain)

    def _draw(self) -> None:
        hub = self._commands.hub
        if hub.attached:
            mood, wanted = attention.mood(hub.snapshot), entries(hub.snapshot, self._commands)
        else:
            mood, wanted = Mood.STOPPED if hub.outage else Mood.BUSY, entries_without_hub(hub.outage, self._commands)
        if mood is not self.mood:
            self.mood = mood
            self.setIcon(tray_icon(mood))
        if wanted != self._entries:  # Rebuilding would close a submenu under the pointer.
            self._entries = wanted
            self.setToolTip(f"Keyspan: {for_desktop(wanted[0].text)}")
            self._rebuild()

    def _rebuild(self) -> None:
        for action in self._menu.actions():
            if submenu := action.menu():
                submenu.deleteLater()
        self._menu.clear()
        self._fill(self._menu, self._entries)

    def _fill(self, menu: QMenu, items: Sequence[Entry]) -> None:
        previous = SEPARATOR
        for entry in items:
            if entry != SEPARATOR:
                self._add(menu, entry)
            elif previous != SEPARATOR:
                menu.addSeparator()
            previous = entry

    def _add(self, menu: QMenu, entry: Entry) -> None:
        text = self._literal(entry.text, 70)
        if entry.children:
            submenu = _Menu(text, menu)
            self._fill(submenu, entry.children)
            action = menu.addMenu(submenu)
        else:
            action = menu.addAction(text)
            action.setEnabled(entry.action is not None)
        if entry.dot:
            action.setIcon(dot(entry.dot))
            action.setIconVisibleInMenu(True)
        if entry.checked is not None:
            action.setActionGroup(QActionGroup(menu))  # Drawn as one of several choices, not as a tick box.
            action.setCheckable(True)
            action.setChecked(entry.checked)
            action.triggered.connect(lambda: action.setChecked(bool(entry.checked)))  # Only the hub moves the tick.
        if run := entry.action:
            action.triggered.connect(lambda: QTimer.singleShot(0, self, run))

    def _clicked(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        if reason is QSystemTrayIcon.ActivationReason.Trigger and sys.platform != "darwin":  # There it opens the menu.
            self._commands.attend()
