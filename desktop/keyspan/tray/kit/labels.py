"""Labels that never read their text as markup, and never force a window wider."""

import re
import time
from collections.abc import Callable

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QHideEvent, QPainter, QPaintEvent, QPalette, QShowEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from keyspan.text import one_line, visible
from keyspan.tray.kit.icons import paint_avatar
from keyspan.tray.kit.literal import for_tooltip
from keyspan.tray.kit.theme import Tone, font

_UNBROKEN = re.compile(r"\S{32}(?=\S)")
_MOST_CHARACTERS = 1200


class Text(QLabel):
    """Wraps."""

    def __init__(self, text: str = "", tone: Tone | None = None, *, scale: float = 1, bold: bool = False) -> None:
        super().__init__()
        self._tone = tone
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setForegroundRole(QPalette.ColorRole.WindowText)
        self.setFont(font(scale, bold=bold))
        self.setText(text)
        self._tint()

    def setText(self, text: str) -> None:
        shown = visible(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…")
        super().setText(_UNBROKEN.sub("\\g<0>\N{ZERO WIDTH SPACE}", shown))

    def say(self, text: str) -> None:
        """Set the text, and take up no room while there is none."""
        self.setText(text)
        self.setVisible(bool(text))

    def set_tone(self, tone: Tone) -> None:
        self._tone = tone
        self._tint()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self._tint()
        super().changeEvent(event)

    def _tint(self) -> None:
        if self._tone and self.palette().color(QPalette.ColorRole.WindowText) != self._tone.ink():
            palette = QPalette()
            palette.setColor(QPalette.ColorRole.WindowText, self._tone.ink())
            self.setPalette(palette)


class Line(Text):
    """One line, cut short if it does not fit. The tooltip then has the whole."""

    def setText(self, text: str) -> None:
        self.setWordWrap(False)
        QLabel.setText(self, one_line(text, 500))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, _event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
        self.setToolTip("" if shown == self.text() else for_tooltip(self.text()))
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.AlignmentFlag.AlignAbsolute, shown)


class Countdown(Text):
    """Ticks only while it can be seen."""

    def __init__(self, words: Callable[[str], str]) -> None:
        super().__init__(tone=Tone.QUIET)
        self._words = words
        self._deadline: float | None = None
        self._timer = QTimer(self, interval=1000)
        self._timer.timeout.connect(self._tick)

    def run_until(self, deadline: float | None) -> None:
        self._deadline = deadline
        self._tick()
        self.setVisible(deadline is not None)

    def showEvent(self, _event: QShowEvent) -> None:
        self._tick()
        self._timer.start()

    def hideEvent(self, _event: QHideEvent) -> None:
        self._timer.stop()

    def _tick(self) -> None:
        if self._deadline is not None:
            minutes, seconds = divmod(max(0, round(self._deadline - time.time())), 60)
            self.setText(self._words(f"{minutes}:{seconds:02}"))


class Avatar(QWidget):
    def __init__(self, size: int = 44) -> None:
        super().__init__()
        self._title = ""
        self.setFixedSize(size, size)

    def set_title(self, title: str) -> None:
        self._title = title
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_avatar(painter, QRectF(self.rect()), self._title)


def heading(text: str = "") -> Text:
    return Text(text, scale=1.4, bold=True)


def caption(text: str) -> Text:
    label = Text(text, bold=True)
    label.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    label.setWordWrap(False)
    return label


def hint(text: str = "") -> Text:
    return Text(text, Tone.QUIET)
