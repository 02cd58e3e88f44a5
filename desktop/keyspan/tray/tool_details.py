"""Shows a tool's badges and the changes to its definition, in the Tools tab and the dialogs alike."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from keyspan.ipc.views import Badge, Change
from keyspan.tray.widgets.text_view import Paragraph, Span, Term, join_sections
from keyspan.tray.widgets.theme import Tone, font

_BADGES = {
    Badge.READ_ONLY: (Tone.SUCCESS, "it changes nothing"),
    Badge.WRITE: (Tone.WARNING, "it can change things"),
    Badge.DESTRUCTIVE: (Tone.DANGER, "it can delete or overwrite things"),
    Badge.UNLABELLED: (Tone.WARNING, "the server does not say what it does"),
    Badge.IDEMPOTENT: (Tone.MUTED, "running it twice does no more than running it once"),
    Badge.OPEN_WORLD: (Tone.MUTED, "it can reach outside this service"),
}
_WORD = re.compile(r"\s*\S+|\s+")
_CONTEXT_WORDS = 6
_MAX_DIFF_WORDS = 2000  # A diff takes quadratic time, so longer texts are shown whole.


class BadgeRow(QWidget):
    """A tool's badges, side by side."""

    def __init__(self, badges: Sequence[Badge] = ()) -> None:
        super().__init__()
        self.setFixedHeight(self.fontMetrics().height() + 8)
        self.set_badges(badges)

    def set_badges(self, badges: Sequence[Badge]) -> None:
        """Replace the badges."""
        self._badges = badges
        self.setAccessibleName(", ".join(badges))
        self.setToolTip(explain_badges(badges))
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_badges(painter, self.rect(), self._badges)


def explain_badges(badges: Sequence[Badge]) -> str:
    """Return what each badge means, one to a line."""
    return "\n".join(f"{badge}: {_BADGES[badge][1]}" for badge in badges)


def paint_badges(painter: QPainter, rect: QRect, badges: Sequence[Badge]) -> None:
    """Paint badges as coloured pills, from left to right."""
    painter.save()
    painter.setClipRect(rect)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(font(0.88))
    metrics = QFontMetrics(painter.font())
    left, height = rect.left(), metrics.height() + 4
    for badge in badges:
        tone, _ = _BADGES[badge]
        pill = QRectF(left, rect.center().y() - height // 2 + 1, metrics.horizontalAdvance(badge) + 14, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tone.fill_color(0.2))
        painter.drawRoundedRect(pill, height / 2, height / 2)
        painter.setPen(tone.text_color())
        painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, badge)
        left += int(pill.width()) + 4
    painter.restore()


def describe_changes(changes: Sequence[Change]) -> list[Paragraph]:
    """Return each changed part of a tool's definition, before and now."""
    return join_sections(*map(_describe_change, changes))


def _describe_change(change: Change) -> list[Paragraph]:
    before, after = _diff(change.before, change.after)
    return [
        [Span(f"Changed: {change.part}", Tone.WARNING, bold=True)],
        [Term("Before", Tone.MUTED), *(before or [Span("(nothing)", Tone.MUTED)])],
        [Term("Now", Tone.MUTED), *(after or [Span("(nothing)", Tone.MUTED)])],
    ]


def _diff(before: str, after: str) -> tuple[list[Span], list[Span]]:
    """Highlight the words that differ and shorten the rest, since one new sentence is easily lost in a long text."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    if max(len(old), len(new)) > _MAX_DIFF_WORDS:
        return [Span(before)], [Span(after)]
    opcodes = SequenceMatcher(None, old, new).get_opcodes()
    return (
        [_diff_span(old[start:end], tag, Tone.DANGER) for tag, start, end, _, _ in opcodes if end > start],
        [_diff_span(new[start:end], tag, Tone.SUCCESS) for tag, _, _, start, end in opcodes if end > start],
    )


def _diff_span(words: list[str], tag: str, tone: Tone) -> Span:
    if tag == "equal" and len(words) > 3 * _CONTEXT_WORDS:
        words = [*words[:_CONTEXT_WORDS], " …", *words[-_CONTEXT_WORDS:]]
    text = re.sub(r"[ \n]+", " ", "".join(words))
    return Span(text) if tag == "equal" else Span(text, tone, bold=True, highlighted=True)
