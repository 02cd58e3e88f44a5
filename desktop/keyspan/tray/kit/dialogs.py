"""Dialogs. None runs an event loop of its own, so the rest of the app carries on behind it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from keyspan.text import one_line
from keyspan.tray.kit.controls import Button, MainButton
from keyspan.tray.kit.labels import Text
from keyspan.tray.kit.layout import MARGIN, STRETCH, column, row


class Dialog(QDialog):
    """Deletes itself when closed."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(one_line(title, 80))


def present(window: QWidget) -> None:
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.show()
    window.raise_()
    window.activateWindow()


def tell(parent: QWidget, what: str, more: str = "") -> None:
    dialog = Dialog(parent, "Keyspan")
    _present_message(dialog, what, more, MainButton("OK", dialog.accept))


def confirm(parent: QWidget, question: str, consequence: str, verb: str, action: Callable[[], object]) -> None:
    """Enter and Escape both decline."""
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
