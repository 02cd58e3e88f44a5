"""Shows top-level windows, and manages their keyboard focus."""

import sys
from collections.abc import Iterator
from functools import cmp_to_key

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QPushButton, QScrollArea, QToolTip, QWidget

from keyspan.text import one_line


class Dialog(QDialog):
    """A modeless dialog that deletes itself when closed."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(one_line(title, 80))

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self, forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Let Enter press the focused button, not the default one."""
        focused = self.focusWidget()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and isinstance(focused, QPushButton):
            focused.click()
        else:
            super().keyPressEvent(event)


def show_window(window: QWidget, *, activate: bool = True) -> None:
    """Show and raise a window. Activating it takes the keyboard, so do that only if the user has just asked for it."""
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
    elif sys.platform != "darwin":  # On macOS, raising a window activates the whole app.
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
                center = self._window.mapToGlobal(self._window.rect().center())
                QToolTip.showText(center, "To use the keyboard here, click this window or open it from the tray menu.")
                event.accept()  # An accepted ShortcutOverride triggers no shortcut.
                return True
        return False


def move_focus(window: QWidget, forward: bool) -> bool:
    """Implement `focusNextPrevChild` in reading order. Qt's own tab order is the order in which widgets were added."""
    widgets = list(_tab_order(window))[:: 1 if forward else -1]
    if not widgets:
        return False
    focused = window.focusWidget()
    target = widgets[(widgets.index(focused) + 1) % len(widgets) if focused and focused in widgets else 0]
    window.setAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)  # Without it, styles draw no focus ring.
    target.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
    for area in window.findChildren(QScrollArea):
        if area.isAncestorOf(target):
            area.ensureWidgetVisible(target)
    return True


def _tab_order(parent: QWidget) -> Iterator[QWidget]:
    children = [child for child in parent.children() if isinstance(child, QWidget) and not child.isWindow()]
    usable = [child for child in children if child.isVisible() and child.isEnabled()]
    for child in sorted(usable, key=cmp_to_key(_compare_positions)):
        if child.focusPolicy() & Qt.FocusPolicy.TabFocus and not child.focusProxy():
            yield child
        else:
            yield from _tab_order(child)


def _compare_positions(one: QWidget, other: QWidget) -> int:
    side_by_side = one.y() <= other.geometry().bottom() and other.y() <= one.geometry().bottom()
    return one.x() - other.x() if side_by_side else one.y() - other.y()
