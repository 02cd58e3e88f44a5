"""Dialogs. None runs an event loop of its own, so the rest of the app carries on behind it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from keyspan.text import one_line
from keyspan.tray.kit.controls import Button, MainButton
from keyspan.tray.kit.focus import move_focus
from keyspan.tray.kit.labels import Text
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, row


class Dialog(QDialog):
    """Deletes itself when closed."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(one_line(title, 80))

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self, forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter on "Not now" must not press the default button."""
        focused = self.focusWidget()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(focused, QPushButton):
            focused.click()
        else:
            super().keyPressEvent(event)


def present(window: QWidget) -> None:
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.show()
    window.raise_()
    window.activateWindow()


def tell(parent: QWidget, what: str, more: str = "") -> None:
    dialog = Dialog(parent, "Keyspan")
    _present_message(dialog, what, more, MainButton("OK", dialog.accept))


def confirm(parent: QWidget, question: str, consequence: str, verb: str, action: Callable[[], object]) -> None:
    """Escape declines, and so does a stray Enter."""
    dialog = Dialog(parent, "Keyspan")
    dialog.accepted.connect(action)
    cancel = Button("Cancel", dialog.reject)
    cancel.setDefault(True)
    _present_message(dialog, question, consequence, cancel, Button(verb, dialog.accept))


def _present_message(dialog: Dialog, what: str, more: str, *buttons: QPushButton) -> None:
    explanation = Text()
    layout = column(Text(what, scale=1.15, bold=True), explanation, 8, row(STRETCH, *buttons), margin=MARGIN)
    dialog.setLayout(layout)
    explanation.say(more)
    width = dialog.fontMetrics().horizontalAdvance("n") * 56
    dialog.setFixedSize(width, layout.totalHeightForWidth(width))
    present(dialog)
