"""A scrolling, selectable page of text, built from plain strings so that none of it can be markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QFont, QTextBlockFormat, QTextCharFormat, QTextCursor, QTextDocument, QTextOption
from PySide6.QtWidgets import QTextEdit

from keyspan.text import visible
from keyspan.tray.kit.theme import Tone, fixed_font

_LONGEST_LINE = 4000
_WIDEST_LABEL = 28  # In characters. A wider one has its text on the next line.
_LABEL_GAP = 12


@dataclass(frozen=True)
class Run:
    """A stretch of text in one style."""

    text: str
    tone: Tone | None = None
    bold: bool = False
    fixed: bool = False
    marked: bool = False
    """As with a highlighter, in its tone."""


class Label(Run):
    """Starts a paragraph, every line of which stays in a column to its right. So text cannot pose as a label."""


Paragraph = Sequence[Run]


def sections(*parts: Sequence[Paragraph]) -> list[Paragraph]:
    """Join the parts that are not empty, with a gap between each two."""
    return [paragraph for part in parts if part for paragraph in ((), *part)][1:]


class Prose(QTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self._paragraphs: Sequence[Paragraph] = ()
        self.setAccessibleName(name)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self._draw()

    def write(self, paragraphs: Sequence[Paragraph]) -> None:
        if paragraphs != self._paragraphs:
            self._paragraphs = paragraphs
            self._draw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self._draw()
        super().changeEvent(event)

    def _draw(self) -> None:
        """In a new document, which Qt lays out a little at a time. One on show would be laid out all at once."""
        document = QTextDocument(self, undoRedoEnabled=False, documentMargin=10, defaultFont=self.font())
        widths = (self._width(run) for paragraph in self._paragraphs for run in paragraph if isinstance(run, Label))
        widest = self.fontMetrics().horizontalAdvance("n") * _WIDEST_LABEL
        column = max((width for width in widths if width <= widest), default=widest // 4) + _LABEL_GAP
        cursor = QTextCursor(document)
        cursor.beginEditBlock()
        for number, paragraph in enumerate(self._paragraphs):
            if number:
                cursor.insertBlock()
            cursor.setBlockFormat(QTextBlockFormat())
            for run in paragraph:
                if isinstance(run, Label):
                    self._insert_label(cursor, run, column)
                else:
                    _insert(cursor, run)
        cursor.endEditBlock()
        self.setDocument(document)
        self.setCursorWidth(0)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        for old in self.findChildren(QTextDocument, options=Qt.FindChildOption.FindDirectChildrenOnly)[:-1]:
            old.deleteLater()

    def _width(self, label: Label) -> int:
        return self.fontMetrics().horizontalAdvance(label.text)

    def _insert_label(self, cursor: QTextCursor, label: Label, column: int) -> None:
        hanging = QTextBlockFormat()
        hanging.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
        hanging.setLeftMargin(column)
        hanging.setTextIndent(-column)
        hanging.setTopMargin(4 * (cursor.blockNumber() > 0))
        hanging.setTabPositions([QTextOption.Tab(column, QTextOption.TabType.LeftTab)])
        cursor.setBlockFormat(hanging)
        _insert(cursor, label)
        if self._width(label) <= column - _LABEL_GAP:
            cursor.insertText("\t")
        else:
            _break_line(cursor)


def _insert(cursor: QTextCursor, run: Run) -> None:
    """Qt lays out a line as a whole, and a line of megabytes would freeze the window, so long ones are folded."""
    style = _format(run)
    first, *rest = (
        line[start : start + _LONGEST_LINE]
        for line in visible(run.text).split("\n")
        for start in range(0, len(line) or 1, _LONGEST_LINE)
    )
    cursor.insertText(first, style)
    if rest:
        _break_line(cursor)
        cursor.insertText("\n".join(rest), style)


def _break_line(cursor: QTextCursor) -> None:
    within = cursor.blockFormat()
    within.setTextIndent(0)
    within.setTopMargin(0)
    cursor.insertBlock(within)


def _format(run: Run) -> QTextCharFormat:
    style = QTextCharFormat()
    if run.fixed:
        style.setFont(fixed_font())
    if run.bold:
        style.setFontWeight(QFont.Weight.DemiBold)
    if run.tone:
        style.setForeground(run.tone.ink())
        if run.marked:
            style.setBackground(run.tone.fill(0.2))
    return style
