"""What the window expects of a page."""

from PySide6.QtWidgets import QLineEdit, QWidget

from keyspan.tray.commands import Commands


class Page(QWidget):
    search: QLineEdit | None = None

    def __init__(self, commands: Commands) -> None:
        super().__init__()
        self.commands = commands
        self.hub = commands.hub

    def draw(self) -> None:
        """Called when the page comes into view, and for each snapshot while it is there."""

    def start_search(self) -> None:
        if self.search:
            self.search.setFocus()
            self.search.selectAll()
