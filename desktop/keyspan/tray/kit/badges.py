"""A tool's annotations, as words in coloured pills."""

from collections.abc import Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from keyspan.tray.kit.theme import Tone, font

_TONES = {"read-only": Tone.GOOD, "write": Tone.WARNING, "not labelled": Tone.WARNING, "destructive": Tone.DANGER}
_MEANINGS = {
    "read-only": "it changes nothing",
    "write": "it can change things",
    "destructive": "it can delete or overwrite things",
    "idempotent": "running it twice does no more than running it once",
    "open-world": "it can reach outside this service",
    "not labelled": "the server does not say what it does",
}


def explain_badges(badges: Sequence[str]) -> str:
    return "\n".join(f"{badge}: {_MEANINGS[badge]}" for badge in badges)


def paint_badges(painter: QPainter, area: QRect, badges: Sequence[str]) -> None:
    painter.save()
    painter.setClipRect(area)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setFont(font(0.88))
    metrics = QFontMetrics(painter.font())
    left, height = area.left(), metrics.height() + 4
    for badge in badges:
        tone = _TONES.get(badge, Tone.QUIET)
        pill = QRectF(left, area.center().y() - height // 2 + 1, metrics.horizontalAdvance(badge) + 14, height)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(tone.fill(0.2))
        painter.drawRoundedRect(pill, height / 2, height / 2)
        painter.setPen(tone.ink())
        painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, badge)
        left += int(pill.width()) + 4
    painter.restore()


class Badges(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._badges: Sequence[str] = ()
        self.setFixedHeight(self.fontMetrics().height() + 8)

    def set_badges(self, badges: Sequence[str]) -> None:
        self._badges = badges
        self.setAccessibleName(", ".join(badges))
        self.setToolTip(explain_badges(badges))
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_badges(painter, self.rect(), self._badges)
