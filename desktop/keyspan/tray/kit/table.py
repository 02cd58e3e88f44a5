"""A model and a view for long lists. Only the rows in view are ever turned into text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QPalette, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QHeaderView, QLineEdit, QTableView

from keyspan.text import one_line
from keyspan.tray.kit.literal import for_tooltip
from keyspan.tray.kit.theme import Tone

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()
_NARROWEST = 16
_ARROWS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_Role = Qt.ItemDataRole


@dataclass(frozen=True)
class Column(Generic[T]):
    title: str
    text: Callable[[T], str]
    width: int = 0
    """In characters. Columns without one share the room that is left."""
    tone: Callable[[T], Tone | None] | None = None
    tip: Callable[[T], str] | None = None
    optional: bool = False
    """It gives way in a narrow window."""


class Rows(QAbstractTableModel, Generic[T]):
    def __init__(self, columns: Sequence[Column[T]]) -> None:
        super().__init__()
        self.columns = columns
        self.items: list[T] = []

    def replace(self, items: list[T], key: Callable[[T], object] | None = None) -> bool:
        """Return whether the rows are new ones. If `key` finds them the same, the selection and scrolling stay."""
        if key and items and list(map(key, items)) == list(map(key, self.items)):
            if items != self.items:
                self.items = items
                self.dataChanged.emit(self.index(0, 0), self.index(len(items) - 1, len(self.columns) - 1))
            return False
        self.beginResetModel()
        self.items = items
        self.endResetModel()
        return True

    def insert(self, position: int, items: list[T]) -> None:
        if items:
            self.beginInsertRows(ROOT, position, position + len(items) - 1)
            self.items[position:position] = items
            self.endInsertRows()

    def truncate(self, length: int) -> None:
        if len(self.items) > length:
            self.beginRemoveRows(ROOT, length, len(self.items) - 1)
            del self.items[length:]
            self.endRemoveRows()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole and orientation is Qt.Orientation.Horizontal:
            return self.columns[section].title
        return None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role not in _ANSWERED:
            return None
        item, column = self.items[index.row()], self.columns[index.column()]
        if role == _Role.ForegroundRole:
            tone = column.tone and column.tone(item)
            return tone.ink() if tone else None
        if role == _Role.ToolTipRole:
            return for_tooltip((column.tip or column.text)(item))
        return one_line(column.text(item))


_ANSWERED = frozenset({_Role.DisplayRole, _Role.AccessibleTextRole, _Role.ToolTipRole, _Role.ForegroundRole})


class Table(QTableView, Generic[T]):
    highlight: float = 0.12
    """The strength of a selected row's colour. A solid one would drown coloured text and badges."""

    def __init__(self, name: str, rows: Rows[T]) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.rows = rows
        self._placeholder = ""
        rows.setParent(self)
        self.setModel(rows)
        self.setAccessibleName(name)
        self.setTabKeyNavigation(False)
        self._soften_highlight()
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionsClickable(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for number, column in enumerate(rows.columns):
            if column.width:
                header.resizeSection(number, column.width * self.fontMetrics().horizontalAdvance("n"))
            else:
                header.setSectionResizeMode(number, QHeaderView.ResizeMode.Stretch)

    def selected(self) -> list[T]:
        """By ranges, since asking Qt for each selected row takes seconds in a long list."""
        ranges = self.selectionModel().selection()
        numbers = {n for i in range(ranges.count()) for n in range(ranges.at(i).top(), ranges.at(i).bottom() + 1)}
        return [self.rows.items[number] for number in sorted(numbers)]

    def select(self, wanted: Callable[[T], bool]) -> bool:
        """Select the first row that is wanted, and return whether there is one."""
        number = next((number for number, item in enumerate(self.rows.items) if wanted(item)), None)
        if number is not None:
            self.setCurrentIndex(self.rows.index(number, 0))
        return number is not None

    def steer_from(self, search: QLineEdit) -> None:
        """Let the arrow keys move through the rows while the user types in `search`."""
        search.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        pressed = isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress and event.key() in _ARROWS
        if pressed and isinstance(watched, QLineEdit):
            return QApplication.sendEvent(self, event)
        return super().eventFilter(watched, event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Tab puts the cursor on the first row without selecting it, and Down would then skip that row."""
        if event.key() in _ARROWS and self.currentIndex().isValid() and not self.selectionModel().hasSelection():
            self.selectRow(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def set_placeholder(self, text: str) -> None:
        """What to say while there are no rows."""
        self._placeholder = text
        self.setAccessibleDescription(text)
        self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        needed = sum(column.width or _NARROWEST for column in self.rows.columns)
        cramped = self.width() < needed * self.fontMetrics().horizontalAdvance("n")
        for number, column in enumerate(self.rows.columns):
            self.setColumnHidden(number, cramped and column.optional)
        super().resizeEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self._soften_highlight()
        super().changeEvent(event)

    def _soften_highlight(self) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Highlight, Tone.BUSY.fill(self.highlight))
        palette.setColor(QPalette.ColorRole.HighlightedText, self.palette().text().color())
        self.setPalette(palette)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rows.items:
            with QPainter(self.viewport()) as painter:
                painter.setPen(Tone.QUIET.ink())
                area = self.viewport().rect().adjusted(20, 0, -20, 0)
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._placeholder)
