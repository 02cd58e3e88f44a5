"""The table of a connection's tools, with badges, and a rule that can be changed in place."""

from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QPainter
from PySide6.QtWidgets import QAbstractItemView, QMenu, QStyledItemDelegate, QStyleOptionViewItem

from keyspan.ipc.views import ToolView
from keyspan.model import Rule
from keyspan.tray.kit.badges import explain_badges, paint_badges
from keyspan.tray.kit.table import Column, Index, Rows, Table
from keyspan.tray.kit.theme import Tone

RULES = {Rule.ALLOW: "Allow", Rule.ASK: "Ask", Rule.DENY: "Deny"}
_BADGES, _RULE = 1, 2
_COLUMNS: list[Column[ToolView]] = [
    Column(
        "Tool",
        lambda tool: f"{tool.name} (changed)" if tool.changes else tool.name,
        tone=lambda tool: Tone.WARNING if tool.changes else None,
    ),
    Column("What it does", lambda tool: ", ".join(tool.badges), tip=lambda tool: explain_badges(tool.badges)),
    Column("Rule", lambda tool: f"{RULES[tool.rule]} ▾", 11, tip=lambda tool: tool.reason),
]


class ToolTable(Table[ToolView]):
    rule_chosen = Signal(object)
    """For the selected tools. None goes back to the default."""

    def __init__(self) -> None:
        super().__init__("Tools", Rows(_COLUMNS))
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setItemDelegateForColumn(_BADGES, _BadgePainter(self))
        self.rule_menu = QMenu(self)
        choices = {"Allow without asking": Rule.ALLOW, "Ask each time": Rule.ASK, "Deny and hide": Rule.DENY}
        for text, rule in (*choices.items(), ("Use the default", None)):
            self.rule_menu.addAction(text, partial(self.rule_chosen.emit, rule))
        self.clicked.connect(self._edit_in_place)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self._offer_rules(event.globalPos())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F2):
            self._edit_in_place(self.currentIndex().siblingAtColumn(_RULE))
        else:
            super().keyPressEvent(event)

    def _edit_in_place(self, index: Index) -> None:
        if index.column() == _RULE:
            self._offer_rules(self.viewport().mapToGlobal(self.visualRect(index).bottomLeft()))

    def _offer_rules(self, where: QPoint) -> None:
        if self.selected():
            self.rule_menu.popup(where)


class _BadgePainter(QStyledItemDelegate):
    def __init__(self, table: ToolTable) -> None:
        super().__init__(table)
        self._rows = table.rows

    def displayText(self, *_: object) -> str:
        """The words are for screen readers; the pills are drawn in their place."""
        return ""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        paint_badges(painter, option.rect.adjusted(4, 0, -4, 0), self._rows.items[index.row()].badges)
