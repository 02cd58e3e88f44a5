"""A read-only view of styled text, built from plain strings so that none of it can be markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QFont, QTextBlockFormat, QTextCharFormat, QTextCursor, QTextDocument, QTextOption
from PySide6.QtWidgets import QTextEdit

from keyspan.text import visible
from keyspan.tray.widgets.theme import Tone, monospace_font

_MAX_LINE_LENGTH = 4000
_MAX_TERM_LENGTH = 28  # The text after a longer term starts on the next line.
_TERM_GAP = 12


@dataclass(frozen=True)
class Span:
    """A piece of text in one style."""

    text: str
    tone: Tone | None = None
    bold: bool = False
    monospace: bool = False
    highlighted: bool = False


class Term(Span):
    """Starts a paragraph, as in a definition list. The rest is indented past it, and so cannot pose as another term."""


Paragraph = Sequence[Span]


def join_sections(*sections: Sequence[Paragraph]) -> list[Paragraph]:
    """Join the sections that are not empty, with blank lines between them."""
    return [paragraph for section in sections if section for paragraph in ((), *section)][1:]


class TextView(QTextEdit):
    """Scrolling, selectable paragraphs."""

    def __init__(self, name: str, placeholder: str = "") -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, placeholderText=placeholder)
        self._paragraphs: Sequence[Paragraph] = ()
        self.setAccessibleName(name)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self._rebuild()

    def set_paragraphs(self, paragraphs: Sequence[Paragraph]) -> None:
        """Replace the text. If it is the same, the selection and scroll position stay."""
        if paragraphs != self._paragraphs:
            self._paragraphs = paragraphs
            self._rebuild()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self._rebuild()
        super().changeEvent(event)

    def _rebuild(self) -> None:
        """Fill a new document, which Qt lays out lazily. Editing the visible one would lay it all out at once."""
        document = QTextDocument(self, undoRedoEnabled=False, documentMargin=10, defaultFont=self.font())
        width_of = self.fontMetrics().horizontalAdvance
        widths = (width_of(span.text) for spans in self._paragraphs for span in spans if isinstance(span, Term))
        max_width = width_of("n") * _MAX_TERM_LENGTH
        term_width = max((width for width in widths if width <= max_width), default=max_width // 4)
        cursor = QTextCursor(document)
        cursor.beginEditBlock()
        for number, paragraph in enumerate(self._paragraphs):
            if number:
                cursor.insertBlock()
            cursor.setBlockFormat(QTextBlockFormat())
            for span in paragraph:
                if isinstance(span, Term):
                    _insert_term(cursor, span, term_width + _TERM_GAP, fits=width_of(span.text) <= term_width)
                else:
                    _insert_span(cursor, span)
        cursor.endEditBlock()
        self.setDocument(document)
        self.setCursorWidth(0)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        for old in self.findChildren(QTextDocument, options=Qt.FindChildOption.FindDirectChildrenOnly)[:-1]:
            old.deleteLater()


def _insert_term(cursor: QTextCursor, term: Term, indent: int, *, fits: bool) -> None:
    hanging = QTextBlockFormat()
    hanging.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
    hanging.setLeftMargin(indent)
    hanging.setTextIndent(-indent)
    hanging.setTopMargin(4 if cursor.blockNumber() else 0)
    hanging.setTabPositions([QTextOption.Tab(indent, QTextOption.TabType.LeftTab)])
    cursor.setBlockFormat(hanging)
    _insert_span(cursor, term)
    if fits:
        cursor.insertText("\t")
    else:
        _insert_line_break(cursor)


def _insert_span(cursor: QTextCursor, span: Span) -> None:
    """Split very long lines: Qt lays each line out as a whole, so one of megabytes would freeze the window."""
    char_format = _char_format(span)
    first, *rest = (
        line[start : start + _MAX_LINE_LENGTH]
        for line in visible(span.text).split("\n")
        for start in range(0, len(line) or 1, _MAX_LINE_LENGTH)
    )
    cursor.insertText(first, char_format)
    if rest:
        _insert_line_break(cursor)
        cursor.insertText("\n".join(rest), char_format)


def _insert_line_break(cursor: QTextCursor) -> None:
    continuation = cursor.blockFormat()
    continuation.setTextIndent(0)
    continuation.setTopMargin(0)
    cursor.insertBlock(continuation)


def _char_format(span: Span) -> QTextCharFormat:
    char_format = QTextCharFormat()
    if span.monospace:
        char_format.setFont(monospace_font())
    if span.bold:
        char_format.setFontWeight(QFont.Weight.DemiBold)
    if span.tone:
        char_format.setForeground(span.tone.text_color())
        if span.highlighted:
            char_format.setBackground(span.tone.fill_color(0.2))
    return char_format
