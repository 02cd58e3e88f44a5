"""Lets the user see and choose what a sign-in may do."""

from PySide6.QtWidgets import QWidget

from keyspan.ipc.views import Scope
from keyspan.tray.kit.checklist import Checklist, Option
from keyspan.tray.kit.labels import caption
from keyspan.tray.kit.layout import column

_MOST_SCOPES = 200


class ScopeChoice(QWidget):
    def __init__(self, granted: list[Scope]) -> None:
        """`granted` starts ticked, if there is any; otherwise the defaults do."""
        super().__init__()
        self._granted = granted
        self._touched = False
        self._caption, self._list = caption("What assistants may do"), Checklist()
        self._list.toggled.connect(self._touch)
        self.setLayout(column(self._caption, self._list, spacing=6))

    def offer(self, scopes: list[Scope]) -> None:
        offered = {scope.name: scope for scope in (*self._granted, *scopes[:_MOST_SCOPES])}.values()
        ticked = {scope.name for scope in self._granted} or {scope.name for scope in offered if scope.default}
        self._list.offer([_option(scope, scope.name in ticked) for scope in offered])
        self._caption.setVisible(bool(offered))

    def chosen(self) -> list[str] | None:
        """None leaves the choice to the hub."""
        return self._list.checked() if self._touched else None

    def _touch(self) -> None:
        self._touched = True


def _option(scope: Scope, checked: bool) -> Option:
    """The meaning leads, if it fits on a tick box's one line."""
    if 0 < len(scope.meaning) <= 60:
        return Option(scope.name, scope.meaning, scope.name, checked)
    return Option(scope.name, scope.name, scope.meaning, checked)
