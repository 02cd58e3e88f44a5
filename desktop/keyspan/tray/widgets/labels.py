"""Labels that never read their text as markup, and never force a window wider."""

import re
import time

from PySide6.QtCore import QEvent, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QHideEvent, QPainter, QPaintEvent, QPalette, QShowEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from keyspan.text import one_line, visible
from keyspan.tray.widgets.escaping import escape_tooltip
from keyspan.tray.widgets.icons import paint_avatar
from keyspan.tray.widgets.theme import Tone, font

_LONG_WORD = re.compile(r"\S{32}(?=\S)")
_MAX_LENGTH = 1200


class Label(QLabel):
    """A plain-text label that wraps, even within a long word."""

    def __init__(self, text: str = "", tone: Tone | None = None, *, scale: float = 1, bold: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self._tone = tone
        self.setForegroundRole(QPalette.ColorRole.WindowText)
        self.setFont(font(scale, bold=bold))
        self.setText(text)
        self.set_tone(tone)

    def setText(self, text: str) -> None:
        shown = visible(text if len(text) <= _MAX_LENGTH else text[:_MAX_LENGTH] + "…")
        super().setText(_LONG_WORD.sub("\\g<0>\N{ZERO WIDTH SPACE}", shown))

    def set_text_or_hide(self, text: str) -> None:
        """Set the text, and hide the label while that is empty."""
        self.setText(text)
        self.setVisible(bool(text))

    def set_tone(self, tone: Tone | None) -> None:
        """Colour the text."""
        self._tone = tone
        if tone and self.palette().color(QPalette.ColorRole.WindowText) != tone.text_color():
            palette = QPalette()
            palette.setColor(QPalette.ColorRole.WindowText, tone.text_color())
            self.setPalette(palette)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.PaletteChange:
            self.set_tone(self._tone)
        super().changeEvent(event)


class ElidedLabel(Label):
    """A one-line label. Text that does not fit is elided, and shown whole in a tooltip."""

    def setText(self, text: str) -> None:
        self.setWordWrap(False)
        QLabel.setText(self, one_line(text, 500))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, _event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
        self.setToolTip("" if shown == self.text() else escape_tooltip(self.text()))
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.AlignmentFlag.AlignAbsolute, shown)


class Countdown(Label):
    """Shows the time left until a deadline, in place of the `{}` in a template. It ticks only while visible."""

    def __init__(self, template: str) -> None:
        super().__init__(tone=Tone.MUTED)
        self._template = template
        self._deadline: float | None = None
        self._timer = QTimer(self, interval=1000)
        self._timer.timeout.connect(self._tick)

    def set_deadline(self, deadline: float | None) -> None:
        """Count down to a Unix time. None hides the label."""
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
            self.setText(self._template.format(f"{minutes}:{seconds:02}"))


class Avatar(QWidget):
    """A coloured square with a name's initial."""

    def __init__(self, name: str = "", size: int = 44) -> None:
        super().__init__()
        self._name = name
        self.setFixedSize(size, size)

    def set_name(self, name: str) -> None:
        """Show another name's initial."""
        self._name = name
        self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_avatar(painter, QRectF(self.rect()), self._name)


def heading(text: str = "") -> Label:
    """Return the title of a page or dialog."""
    return Label(text, scale=1.4, bold=True)


def subheading(text: str) -> Label:
    """Return the title of a group of controls."""
    label = Label(text, bold=True)
    label.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
    label.setWordWrap(False)
    return label


def hint(text: str = "") -> Label:
    """Return a label for secondary text."""
    return Label(text, Tone.MUTED)
