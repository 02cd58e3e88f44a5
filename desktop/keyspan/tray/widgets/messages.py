"""Banners and message dialogs, and how they offer the action that fixes a problem."""

from typing import NamedTuple

from PySide6.QtCore import QObject, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QLayout, QWidget

from keyspan.errors import Problem
from keyspan.model import Action, ActionKind
from keyspan.tray.widgets.controls import Button, Callback, PrimaryButton
from keyspan.tray.widgets.escaping import escape_mnemonics
from keyspan.tray.widgets.labels import Label
from keyspan.tray.widgets.layout import MARGIN, STRETCH, column, row
from keyspan.tray.widgets.theme import Tone, is_dark
from keyspan.tray.widgets.windows import Dialog, show_window

_MAX_INLINE_BUTTON_LENGTH = 20
_DIRECTIONS = {
    ActionKind.SIGN_IN: "choose “Sign in again” in the connection's More menu",
    ActionKind.ENTER_KEY: "choose “Change sign-in or access” in the connection's More menu",
    ActionKind.ENTER_CLIENT_ID: "choose “Change sign-in or access” in the connection's More menu",
    ActionKind.CHOOSE_SPACE: "go to the connection's Overview",
    ActionKind.CHANGE_SETTING: "go to Settings",
    ActionKind.REPAIR: "press Repair in “Check for problems”",
    ActionKind.RESUME: "press Resume on the connection's page",
    ActionKind.DROP_PROVIDER: "go to the connection's page",
}


class ButtonSpec(NamedTuple):
    """A button's text, and what it does."""

    text: str
    on_click: Callback


class ActionHandler:
    """A mixin for a widget that performs actions on behalf of the banners and dialogs that descend from it."""

    def callback_for(self, action: Action) -> Callback | None:
        """Return what performs the action, or None to leave it to an ancestor."""
        raise NotImplementedError


def offer_action(text: str, action: Action | None, widget: QObject | None = None) -> tuple[str, ButtonSpec | None]:
    """Return the text with a button for the action, if an ancestor of `widget` performs it; else add directions."""
    if action is None:
        return text, None
    while widget is not None:
        if isinstance(widget, ActionHandler) and (callback := widget.callback_for(action)):
            return text, ButtonSpec(action.purpose[:1].upper() + action.purpose[1:], callback)
        widget = widget.parent()
    return f"{text} To {action.purpose}, {_DIRECTIONS[action.kind]}.".strip(), None


def problem_text(problem: Problem) -> str:
    """Describe a problem for a place that cannot hold a button."""
    return offer_action(f"{problem.what} {problem.advice}".strip(), problem.action)[0]


class Card(QWidget):
    """A rounded frame around a layout, plain or tinted."""

    def __init__(self, content: QLayout, tone: Tone | None = None) -> None:
        super().__init__()
        self.tone = tone
        content.setContentsMargins(14, 11, 14, 11)
        self.setLayout(content)

    def paintEvent(self, _event: QPaintEvent) -> None:
        plain = Tone.MUTED.fill_color(0.1) if is_dark() else self.palette().base()  # Dark inputs have no outline.
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen((self.tone or Tone.MUTED).fill_color(0.4))
            painter.setBrush(self.tone.fill_color(0.14) if self.tone else plain)
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)


class Banner(Card):
    """An inline message with an optional button. It is hidden until it is given a message."""

    def __init__(self) -> None:
        self._title, self._text = Label(bold=True), Label()
        self._spec: ButtonSpec | None = None
        self._button = PrimaryButton("", lambda: self._spec and self._spec.on_click(), default=False)
        labels = column(self._title, self._text, spacing=2)
        self._layout = row(labels, self._button, spacing=14, grow=labels)
        self._layout.setAlignment(self._button, Qt.AlignmentFlag.AlignLeft)
        super().__init__(self._layout)
        self.hide()

    def show_message(self, tone: Tone, title: str, text: str = "", button: ButtonSpec | Action | None = None) -> None:
        """Show a message. A button with a long text goes beneath it, and any other beside it."""
        if isinstance(button, Action):
            text, button = offer_action(text, button, self)
        self.tone, self._spec = tone, button
        self._title.set_text_or_hide(title)
        self._text.set_text_or_hide(text)
        self._button.setText(escape_mnemonics(button.text) if button else "")
        self._button.setVisible(button is not None)
        is_long = len(self._button.text()) > _MAX_INLINE_BUTTON_LENGTH
        self._layout.setDirection(QBoxLayout.Direction.TopToBottom if is_long else QBoxLayout.Direction.LeftToRight)
        self.show()
        self.update()

    def show_problem(self, problem: Problem) -> None:
        """Show what went wrong and the advice, and offer the action."""
        self.show_message(Tone.DANGER, problem.what, problem.advice, problem.action)


def show_problem_dialog(parent: QWidget, problem: Problem, *, activate: bool = True) -> None:
    """Show what went wrong and the advice in a dialog, and offer the action."""
    dialog = Dialog(parent, "Keyspan")
    advice, button = offer_action(problem.advice, problem.action, parent)
    if button:
        dialog.accepted.connect(button.on_click)
        buttons = [Button("Not now", dialog.reject), PrimaryButton(button.text, dialog.accept)]
    else:
        buttons = [PrimaryButton("OK", dialog.accept)]
    _lay_out_message(dialog, problem.what, advice, buttons)
    show_window(dialog, activate=activate)


def confirm(parent: QWidget, question: str, consequence: str, button: ButtonSpec) -> None:
    """Ask before doing something. Cancel is the default button, so a stray Enter declines."""
    dialog = Dialog(parent, "Keyspan")
    dialog.accepted.connect(button.on_click)
    cancel = Button("Cancel", dialog.reject)
    cancel.setDefault(True)
    _lay_out_message(dialog, question, consequence, [cancel, Button(button.text, dialog.accept)])
    show_window(dialog)


def _lay_out_message(dialog: Dialog, title: str, text: str, buttons: list[Button]) -> None:
    label = Label()
    layout = column(Label(title, scale=1.15, bold=True), label, 8, row(STRETCH, *buttons), margin=MARGIN)
    dialog.setLayout(layout)
    label.set_text_or_hide(text)
    width = max(dialog.fontMetrics().horizontalAdvance("n") * 56, layout.totalMinimumSize().width())
    dialog.setFixedSize(width, layout.totalHeightForWidth(width))
