"""A scrolling, selectable page of text, built from plain strings so that none of it can be markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QFont, QTextBlockFormat, QTextCharFormat, QTextCursor, QTextOption
from PySide6.QtWidgets import QPlainTextEdit

from keyspan.text import visible
from keyspan.tray.kit.theme import Tone, fixed_font

_LONGEST_LINE = 4000


@dataclass(frozen=True)
class Run:
    """A stretch of text in one style."""

    text: str
    tone: Tone | None = None
    bold: bool = False
    fixed: bool = False


Paragraph = Sequence[Run]


def sections(*parts: Sequence[Paragraph]) -> list[Paragraph]:
    """Join the parts that are not empty, with a gap between each two."""
    return [paragraph for part in parts if part for paragraph in ((), *part)][1:]


class Prose(QPlainTextEdit):
    """Lays out only what is in view, so a long text costs little."""

    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self._paragraphs: Sequence[Paragraph] = ()
        self.setAccessibleName(name)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.setCursorWidth(0)
        self.setTabStopDistance(self.fontMetrics().horizontalAdvance("n") * 12)
        self.document().setDocumentMargin(10)

    def write(self, paragraphs: Sequence[Paragraph]) -> None:
        if paragraphs != self._paragraphs:
            self._paragraphs = paragraphs
            self._draw()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self._draw()
        super().changeEvent(event)

    def _draw(self) -> None:
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for number, paragraph in enumerate(self._paragraphs):
            if number:
                cursor.insertBlock(QTextBlockFormat(), QTextCharFormat())
            for run in paragraph:
                cursor.insertText(_folded(visible(run.text)), _format(run))
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)


def _folded(text: str) -> str:
    """Qt lays out a line as a whole, and a line of megabytes would freeze the window."""
    return "\n".join(
        line[start : start + _LONGEST_LINE]
        for line in text.split("\n")
        for start in range(0, len(line) or 1, _LONGEST_LINE)
    )


def _format(run: Run) -> QTextCharFormat:
    style = QTextCharFormat()
    if run.fixed:
        style.setFont(fixed_font())
    if run.bold:
        style.setFontWeight(QFont.Weight.DemiBold)
    if run.tone:
        style.setForeground(run.tone.ink())
    return style
