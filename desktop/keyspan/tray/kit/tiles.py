"""A list whose rows have a picture, a title and a second line, as in a sidebar or a catalog."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from PySide6.QtCore import QObject, QRect, QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from keyspan.text import one_line
from keyspan.tray.kit.icons import glyph, paint_avatar
from keyspan.tray.kit.table import Column, Index, Rows, Table
from keyspan.tray.kit.theme import Tone, font

T = TypeVar("T")


@dataclass(frozen=True)
class Tile:
    title: str
    subtitle: str = ""
    status: Tone | None = None
    """The colour of a dot before the subtitle."""
    avatar: str = ""
    glyph: str = ""


class Tiles(Table[T]):
    highlight = 0  # The rows paint their own.

    def __init__(self, name: str, tile: Callable[[T], Tile], *, lines: int = 2) -> None:
        def spoken(item: T) -> str:
            return ", ".join(filter(None, (tile(item).title, tile(item).subtitle)))

        super().__init__(name, Rows([Column(name, spoken)]))
        self.horizontalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() * lines + 18)
        self.setVerticalScrollMode(Table.ScrollMode.ScrollPerPixel)
        self.setItemDelegate(_TilePainter(self, lambda number: tile(self.rows.items[number])))
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)


class _TilePainter(QStyledItemDelegate):
    def __init__(self, parent: QObject, tile: Callable[[int], Tile]) -> None:
        super().__init__(parent)
        self._tile = tile

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        tile = self._tile(index.row())
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        _paint_highlight(painter, option)
        area = option.rect.adjusted(12, 8, -10, -8)
        if tile.avatar:
            paint_avatar(painter, QRectF(area.left(), area.top(), area.height(), area.height()), tile.avatar)
        elif tile.glyph:
            glyph(tile.glyph, Tone.QUIET.ink()).paint(painter, QRect(area.left(), area.center().y() - 7, 16, 16))
        if tile.avatar or tile.glyph:
            area.setLeft(area.left() + area.height() + 10)
        first, second = QRect(area), QRect(area)
        if tile.subtitle:
            first.setBottom(area.center().y())
            second.setTop(area.center().y() + 1)
        painter.setPen(option.palette.text().color())
        painter.setFont(font(bold=bool(tile.subtitle)))
        _paint_line(painter, first, tile.title)
        if tile.status:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(tile.status.fill())
            painter.drawEllipse(second.left(), second.center().y() - 2, 7, 7)
            second.setLeft(second.left() + 12)
        painter.setPen(Tone.QUIET.ink())
        painter.setFont(font(0.92))
        _paint_line(painter, second, tile.subtitle)
        painter.restore()


def _paint_highlight(painter: QPainter, option: QStyleOptionViewItem) -> None:
    state = QStyle.StateFlag
    by_keyboard = option.state & state.State_HasFocus and option.state & state.State_KeyboardFocusChange
    painter.setPen(Tone.BUSY.ink() if by_keyboard else Qt.GlobalColor.transparent)
    if option.state & state.State_Selected:
        painter.setBrush(Tone.BUSY.fill(0.18))
    elif option.state & state.State_MouseOver:
        painter.setBrush(Tone.QUIET.fill(0.14))
    painter.drawRoundedRect(QRectF(option.rect).adjusted(4.5, 2.5, -4.5, -1.5), 7, 7)


def _paint_line(painter: QPainter, area: QRect, text: str) -> None:
    shown = painter.fontMetrics().elidedText(one_line(text), Qt.TextElideMode.ElideRight, area.width())
    flags = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignAbsolute | Qt.AlignmentFlag.AlignVCenter
    painter.drawText(area, flags | Qt.TextFlag.TextDontClip, shown)
