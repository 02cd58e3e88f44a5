"""Keeps a page up to date with the assistants' files, which change behind the app's back."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QWidget

from keyspan.assistants import ALL, Setup, read_setups
from keyspan.tray.background import Errand, Failed, in_background


def has_connection(setup: Setup, name: str) -> bool:
    return any(entry.target in (name, ALL) for entry in setup.entries)


class SetupWatch(QObject):
    """Looks whenever the page comes into view, or its window to the front."""

    def __init__(self, page: QWidget, found: Callable[[list[Setup]], object], failed: Failed) -> None:
        super().__init__(page)
        self._found, self._failed = found, failed
        self._looking = Errand()
        page.installEventFilter(self)

    def look(self) -> None:
        self._looking.drop()
        self._looking = in_background(self, read_setups, self._found, self._failed)

    def eventFilter(self, _page: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.WindowActivate):
            self.look()
        return False
