"""What the main window's pages share."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QLineEdit, QWidget

from keyspan.assistants import Setup, read_setups
from keyspan.tray.commands import Commands
from keyspan.tray.threads import OnError, OnResult, PendingResult, run_in_thread


class Page(QWidget):
    """One page of the main window."""

    search: QLineEdit | None = None

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.commands, self.hub = commands, commands.hub

    def refresh(self) -> None:
        """Show the hub's snapshot. This is called when the page is selected, and for each snapshot while it is."""

    def focus_search(self) -> None:
        """Focus the page's search field, if it has one."""
        if self.search:
            self.search.setFocus()
            self.search.selectAll()


class SetupLoader(QObject):
    """Reads the assistants' files whenever a widget is shown or its window is activated, as others edit them too."""

    def __init__(self, widget: QWidget, on_loaded: OnResult[list[Setup]], on_error: OnError) -> None:
        super().__init__(widget)
        self._on_loaded, self._on_error = on_loaded, on_error
        self._pending = PendingResult()
        widget.installEventFilter(self)

    def load(self) -> None:
        """Read the files now."""
        self._pending.discard()
        self._pending = run_in_thread(self, read_setups, self._on_loaded, self._on_error)

    def eventFilter(self, _widget: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.WindowActivate):
            self.load()
        return False
