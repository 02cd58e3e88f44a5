"""A model and views for long lists of objects. Only the visible rows are ever turned into text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractTableModel, QEvent, QModelIndex, QObject, QPersistentModelIndex, QRect, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QPalette, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from keyspan.text import one_line
from keyspan.tray.widgets.escaping import escape_tooltip
from keyspan.tray.widgets.icons import paint_avatar, tinted_icon
from keyspan.tray.widgets.theme import Tone, font

T = TypeVar("T")
Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()
_MIN_STRETCHED_WIDTH = 16
_NAVIGATION_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
_Role = Qt.ItemDataRole
_ROLES = frozenset({_Role.DisplayRole, _Role.AccessibleTextRole, _Role.ToolTipRole, _Role.ForegroundRole})


@dataclass(frozen=True)
class Column(Generic[T]):
    """A table's column, and how to fill its cell from an item."""

    title: str
    text: Callable[[T], str]
    width: int = 0
    """In characters. Columns without one share the room that is left."""
    tone: Callable[[T], Tone | None] | None = None
    tooltip: Callable[[T], str] | None = None
    optional: bool = False
    """Whether a narrow table hides it."""


class TableModel(QAbstractTableModel, Generic[T]):
    """A model with one row for each of its `items`."""

    def __init__(self, columns: Sequence[Column[T]]) -> None:
        super().__init__()
        self.columns = columns
        self.items: list[T] = []

    def set_items(self, items: list[T], key: Callable[[T], object] | None = None) -> bool:
        """Replace the items, and return whether that reset the model. With the same keys, they change in place."""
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
        """Insert items before the row at `position`."""
        if items:
            self.beginInsertRows(ROOT, position, position + len(items) - 1)
            self.items[position:position] = items
            self.endInsertRows()

    def truncate(self, length: int) -> None:
        """Keep only the first `length` items."""
        if len(self.items) > length:
            self.beginRemoveRows(ROOT, length, len(self.items) - 1)
            del self.items[length:]
            self.endRemoveRows()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        is_title = role == _Role.DisplayRole and orientation is Qt.Orientation.Horizontal
        return self.columns[section].title if is_title else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if role not in _ROLES:
            return None
        item, column = self.items[index.row()], self.columns[index.column()]
        if role == _Role.ForegroundRole:
            tone = column.tone and column.tone(item)
            return tone.text_color() if tone else None
        if role == _Role.ToolTipRole:
            return escape_tooltip((column.tooltip or column.text)(item))
        return one_line(column.text(item))


class TableView(QTableView, Generic[T]):
    """A table that selects whole rows, and shows a placeholder while it is empty."""

    highlight_alpha: float = 0.12
    """An opaque highlight would make coloured text and badges illegible."""

    def __init__(self, name: str, model: TableModel[T]) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.table_model = model
        model.setParent(self)
        self.setModel(model)
        self.setAccessibleName(name)
        self.setTabKeyNavigation(False)
        self._update_palette()
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionsClickable(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for number, column in enumerate(model.columns):
            if column.width:
                header.resizeSection(number, column.width * self.fontMetrics().horizontalAdvance("n"))
            else:
                header.setSectionResizeMode(number, QHeaderView.ResizeMode.Stretch)

    def selected_items(self) -> list[T]:
        """Return the selected items. This reads ranges, because `selectedRows` takes seconds in a long list."""
        ranges = self.selectionModel().selection()
        rows = {row for i in range(ranges.count()) for row in range(ranges.at(i).top(), ranges.at(i).bottom() + 1)}
        return [self.table_model.items[row] for row in sorted(rows)]

    def select_first(self, matches: Callable[[T], bool]) -> None:
        """Select the first item that matches, or else none."""
        row = next((row for row, item in enumerate(self.table_model.items) if matches(item)), None)
        if row is None:
            self.clearSelection()
        else:
            self.setCurrentIndex(self.table_model.index(row, 0))

    def set_placeholder(self, text: str) -> None:
        """Set the text to show while there are no rows."""
        self.setAccessibleDescription(text)
        self.viewport().update()

    def take_navigation_keys_from(self, search: QLineEdit) -> None:
        """Let Up and Down move through the rows while `search` has the focus."""
        search.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_press = isinstance(watched, QLineEdit) and event.type() is QEvent.Type.KeyPress
        if is_press and isinstance(event, QKeyEvent) and event.key() in _NAVIGATION_KEYS:
            self.keyPressEvent(event)
            return True
        return super().eventFilter(watched, event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Select the current row first: Tab makes the top row current without selecting it, and Down would skip it."""
        if event.key() in _NAVIGATION_KEYS and self.currentIndex().isValid() and not self.selected_items():
            self.selectRow(self.currentIndex().row())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        needed = sum(column.width or _MIN_STRETCHED_WIDTH for column in self.table_model.columns)
        is_narrow = self.width() < needed * self.fontMetrics().horizontalAdvance("n")
        for number, column in enumerate(self.table_model.columns):
            self.setColumnHidden(number, is_narrow and column.optional)
        super().resizeEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self._update_palette()
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.table_model.items:
            flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
            with QPainter(self.viewport()) as painter:
                painter.setPen(Tone.MUTED.text_color())
                painter.drawText(self.viewport().rect().adjusted(20, 0, -20, 0), flags, self.accessibleDescription())

    def _update_palette(self) -> None:
        palette = QPalette()
        palette.setColor(QPalette.ColorRole.Highlight, Tone.ACCENT.fill_color(self.highlight_alpha))
        palette.setColor(QPalette.ColorRole.HighlightedText, self.palette().text().color())
        self.setPalette(palette)


@dataclass(frozen=True)
class ListRow:
    """What a ListView shows for one item."""

    title: str
    subtitle: str = ""
    status: Tone | None = None
    """The colour of a dot before the subtitle."""
    avatar: str = ""
    icon: str = ""


class ListView(TableView[T]):
    """A list whose rows have an avatar or icon, a title and a subtitle."""

    highlight_alpha = 0  # The delegate paints its own highlight.

    def __init__(self, name: str, row_for: Callable[[T], ListRow], *, lines: int = 2) -> None:
        def accessible_text(item: T) -> str:
            return ", ".join(filter(None, (row_for(item).title, row_for(item).subtitle)))

        super().__init__(name, TableModel([Column(name, accessible_text)]))
        self.horizontalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * lines + 18)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setItemDelegate(_ListDelegate(self, lambda number: row_for(self.table_model.items[number])))
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)


class _ListDelegate(QStyledItemDelegate):
    def __init__(self, parent: QObject, row_at: Callable[[int], ListRow]) -> None:
        super().__init__(parent)
        self._row_at = row_at

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        row = self._row_at(index.row())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        _paint_highlight(painter, option)
        rect = option.rect.adjusted(12, 8, -10, -8)
        if row.avatar:
            paint_avatar(painter, QRectF(rect.left(), rect.top(), rect.height(), rect.height()), row.avatar)
        elif row.icon:
            tinted_icon(row.icon, Tone.MUTED.text_color()).paint(painter, rect.left(), rect.center().y() - 7, 16, 16)
        if row.avatar or row.icon:
            rect.setLeft(rect.left() + rect.height() + 10)
        title_rect, subtitle_rect = QRect(rect), QRect(rect)
        if row.subtitle:
            title_rect.setBottom(rect.center().y())
            subtitle_rect.setTop(rect.center().y() + 1)
        painter.setPen(option.palette.text().color())
        painter.setFont(font(bold=bool(row.subtitle)))
        _paint_elided(painter, title_rect, row.title)
        if row.status:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(row.status.fill_color())
            painter.drawEllipse(subtitle_rect.left(), subtitle_rect.center().y() - 2, 7, 7)
            subtitle_rect.setLeft(subtitle_rect.left() + 12)
        painter.setPen(Tone.MUTED.text_color())
        painter.setFont(font(0.92))
        _paint_elided(painter, subtitle_rect, row.subtitle)
        painter.restore()


def _paint_highlight(painter: QPainter, option: QStyleOptionViewItem) -> None:
    flag = QStyle.StateFlag
    has_keyboard_focus = option.state & flag.State_HasFocus and option.state & flag.State_KeyboardFocusChange
    painter.setPen(Tone.ACCENT.text_color() if has_keyboard_focus else Qt.GlobalColor.transparent)
    if option.state & flag.State_Selected:
        painter.setBrush(Tone.ACCENT.fill_color(0.18))
    elif option.state & flag.State_MouseOver:
        painter.setBrush(Tone.MUTED.fill_color(0.14))
    painter.drawRoundedRect(QRectF(option.rect).adjusted(4.5, 2.5, -4.5, -1.5), 7, 7)


def _paint_elided(painter: QPainter, rect: QRect, text: str) -> None:
    shown = painter.fontMetrics().elidedText(one_line(text), Qt.TextElideMode.ElideRight, rect.width())
    flags = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignAbsolute | Qt.AlignmentFlag.AlignVCenter
    painter.drawText(rect, flags | Qt.TextFlag.TextDontClip, shown)
