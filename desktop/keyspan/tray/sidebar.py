"""The window's navigation: the connections, and beneath them the fixed sections."""

from collections.abc import Callable
from enum import Enum

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QPalette
from PySide6.QtWidgets import QFrame, QWidget

from keyspan.ipc.views import ConnectionView
from keyspan.tray import wording
from keyspan.tray.kit.controls import Button
from keyspan.tray.kit.labels import Line
from keyspan.tray.kit.layout import column, row
from keyspan.tray.kit.theme import Tone
from keyspan.tray.kit.tiles import Tile, Tiles


class Section(Enum):
    ACTIVITY = "Activity"
    ASSISTANTS = "Assistants"
    SETTINGS = "Settings"


class Sidebar(QWidget):
    moved = Signal()

    def __init__(self, connect: Callable[[], object]) -> None:
        super().__init__()
        self.place: Section | str = ""
        """A section or a connection's name. Empty while there is no connection to show."""
        self._wanted: Section | str = ""
        self._drawing = False
        self._connections = Tiles("Connections", _connection_tile)
        self._sections = Tiles("Sections", _section_tile, lines=1)
        self._sections.rows.replace(list(Section))
        self._sections.setFixedHeight(self._sections.verticalHeader().length())
        self._sections.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._connections.selectionModel().selectionChanged.connect(self._follow_connections)
        self._sections.selectionModel().selectionChanged.connect(self._follow_sections)
        for tiles in self._connections, self._sections:
            tiles.setFrameShape(QFrame.Shape.NoFrame)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        self.setAutoFillBackground(True)
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("n") * 22 + 70)
        title = Line("Connections", Tone.QUIET, bold=True)
        top = row(4, title, Button("Connect…", connect), margin=8, spacing=4, grow=title)
        self.setLayout(column(top, self._connections, self._sections, 4, spacing=0, margin=4, grow=self._connections))
        self._connections.setFocus()

    def paintEvent(self, _event: QPaintEvent) -> None:
        """Some themes give it the same colour as the page, so it needs an edge."""
        with QPainter(self) as painter:
            painter.fillRect(self.width() - 1, 0, 1, self.height(), Tone.QUIET.fill(0.3))

    def go(self, place: Section | str) -> None:
        """A connection that the snapshot does not hold yet is selected once it does."""
        if place:
            self._wanted = place
            self.moved.emit()

    def go_to_connections(self) -> None:
        self._connections.setFocus()
        if isinstance(self.place, Section):
            self._wanted = ""
            self.moved.emit()

    def draw(self, views: list[ConnectionView]) -> None:
        self._drawing = True
        reset = self._connections.rows.replace(views, key=lambda view: view.name)
        names = [view.name for view in views]
        known = isinstance(self._wanted, Section) or self._wanted in names
        previous, self.place = self.place, self._wanted if known else next(iter(names), "")
        if reset or self.place != previous or not (self._connections.selected() or self._sections.selected()):
            if not self._connections.select(lambda view: view.name == self.place):
                self._connections.clearSelection()
            if not self._sections.select(lambda section: section is self.place):
                self._sections.clearSelection()
        self._drawing = False

    def _follow_connections(self) -> None:
        for view in [] if self._drawing else self._connections.selected():
            self.go(view.name)

    def _follow_sections(self) -> None:
        for section in [] if self._drawing else self._sections.selected():
            self.go(section)


def _connection_tile(view: ConnectionView) -> Tile:
    return Tile(view.name, wording.status(view), wording.tone(view), avatar=wording.emblem(view))


def _section_tile(section: Section) -> Tile:
    return Tile(section.value, glyph=section.name.lower())
