"""Dialogs. None runs an event loop of its own, so the rest of the app carries on behind it."""

import sys
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QPushButton, QToolTip, QWidget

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


def present(window: QWidget, *, activate: bool = True) -> None:
    """Show a window. Only one that the user has just asked for may be activated, which takes the keyboard."""
    if activate:
        for key_filter in window.findChildren(_KeyFilter, options=Qt.FindChildOption.FindDirectChildrenOnly):
            key_filter.deleteLater()
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.show()
        window.raise_()
        window.activateWindow()
    elif not window.isVisible():
        window.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        if isinstance(window, QDialog):  # Some desktops put an inactive new window behind the active one.
            window.setWindowFlag(Qt.WindowType.WindowStaysOnTopHint)
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.show()
        _KeyFilter(window)
    elif sys.platform != "darwin":  # There, raising a window activates the whole app.
        window.raise_()


class _KeyFilter(QObject):
    """Discards a window's key presses until the user clicks in it.

    WA_ShowWithoutActivating is only a hint. A Wayland compositor may focus every new window, and any desktop may
    pass the focus on when the active window closes.
    """

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        window.windowHandle().installEventFilter(self)

    def eventFilter(self, _watched: QObject, event: QEvent) -> bool:
        match event.type():
            case QEvent.Type.MouseButtonPress | QEvent.Type.NonClientAreaMouseButtonPress | QEvent.Type.Hide:
                self.deleteLater()
            case QEvent.Type.KeyPress | QEvent.Type.ShortcutOverride:
                centre = self._window.mapToGlobal(self._window.rect().center())
                QToolTip.showText(centre, "To use the keyboard here, click this window or open it from the tray menu.")
                event.accept()  # An accepted ShortcutOverride triggers no shortcut.
                return True
        return False


def tell(parent: QWidget, what: str, more: str = "", *, activate: bool = True) -> None:
    dialog = Dialog(parent, "Keyspan")
    _lay_out_message(dialog, what, more, MainButton("OK", dialog.accept))
    present(dialog, activate=activate)


def confirm(parent: QWidget, question: str, consequence: str, verb: str, action: Callable[[], object]) -> None:
    """Escape declines, and so does a stray Enter."""
    dialog = Dialog(parent, "Keyspan")
    dialog.accepted.connect(action)
    cancel = Button("Cancel", dialog.reject)
    cancel.setDefault(True)
    _lay_out_message(dialog, question, consequence, cancel, Button(verb, dialog.accept))
    present(dialog)


def _lay_out_message(dialog: Dialog, what: str, more: str, *buttons: QPushButton) -> None:
    explanation = Text()
    layout = column(Text(what, scale=1.15, bold=True), explanation, 8, row(STRETCH, *buttons), margin=MARGIN)
    dialog.setLayout(layout)
    explanation.say(more)
    width = dialog.fontMetrics().horizontalAdvance("n") * 56
    dialog.setFixedSize(width, layout.totalHeightForWidth(width))
