"""Rounded panels: a card for grouping, and a banner for something that the user should know."""

from collections.abc import Callable

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLayout, QWidget

from keyspan.errors import Problem
from keyspan.tray.kit.advice import without_commands
from keyspan.tray.kit.controls import MainButton
from keyspan.tray.kit.labels import Text
from keyspan.tray.kit.layout import column, row
from keyspan.tray.kit.theme import Tone, is_dark

Step = tuple[str, Callable[[], object]]
"""A button's text, and what it does."""


class Card(QWidget):
    def __init__(self, content: QLayout, tone: Tone | None = None) -> None:
        super().__init__()
        self.tone = tone
        content.setContentsMargins(14, 11, 14, 11)
        self.setLayout(content)

    def paintEvent(self, _event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen((self.tone or Tone.QUIET).fill(0.4))
            plain = Tone.QUIET.fill(0.1) if is_dark() else self.palette().base()  # Dark fields have no outline.
            painter.setBrush(self.tone.fill(0.14) if self.tone else plain)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)


class Banner(Card):
    """Hidden until it has something to say."""

    def __init__(self) -> None:
        self._what, self._remedy = Text(bold=True), Text()
        self._step: Step | None = None
        self._button = MainButton("", lambda: self._step and self._step[1](), default=False)
        words = column(self._what, self._remedy, spacing=2)
        super().__init__(row(words, self._button, spacing=14, grow=words))
        self.hide()

    def say(self, tone: Tone, what: str, remedy: str = "", step: Step | None = None) -> None:
        self.tone, self._step = tone, step
        self._what.say(what)
        self._remedy.say(without_commands(remedy))
        self._button.setText(step[0] if step else "")
        self._button.setVisible(step is not None)
        self.show()
        self.update()

    def complain(self, problem: Problem, step: Step | None = None) -> None:
        self.say(Tone.DANGER, problem.what, problem.remedy, step)
