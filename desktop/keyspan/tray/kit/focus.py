"""Makes Tab follow the page. Left alone, Qt visits controls in the order in which they were added."""

from collections.abc import Iterator
from functools import cmp_to_key

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget


def move_focus(window: QWidget, forward: bool) -> bool:
    """For a window's `focusNextPrevChild`."""
    stops = list(_stops(window))[:: 1 if forward else -1]
    if stops:
        focused = window.focusWidget()
        following = stops[(stops.index(focused) + 1) % len(stops) if focused and focused in stops else 0]
        window.setAttribute(Qt.WidgetAttribute.WA_KeyboardFocusChange)  # Styles draw a focus ring only then.
        following.setFocus(Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason)
        _scroll_to(following)
    return bool(stops)


def _scroll_to(control: QWidget) -> None:
    for area in control.window().findChildren(QScrollArea):
        if area.isAncestorOf(control):
            area.ensureWidgetVisible(control)


def _stops(parent: QWidget) -> Iterator[QWidget]:
    children = [child for child in parent.children() if isinstance(child, QWidget) and not child.isWindow()]
    for child in sorted((child for child in children if child.isVisible() and child.isEnabled()), key=_AS_READ):
        if child.focusPolicy() & Qt.FocusPolicy.TabFocus and not child.focusProxy():
            yield child
        else:
            yield from _stops(child)


def _compare(one: QWidget, other: QWidget) -> int:
    side_by_side = one.y() <= other.geometry().bottom() and other.y() <= one.geometry().bottom()
    return one.x() - other.x() if side_by_side else one.y() - other.y()


_AS_READ = cmp_to_key(_compare)
