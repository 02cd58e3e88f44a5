"""Native controls, each with a name for screen readers."""

from collections.abc import Callable

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit, QPushButton

from keyspan.tray.kit.literal import for_control

_SMALLEST, _ROOM = QSize(80, 0), QSize(14, 6)
"""Fusion's buttons are cramped."""

_ACCENTED = """
QPushButton { background: #2f63dd; color: white; border: 1px solid #2853bd; border-radius: 3px; outline: none; }
QPushButton { padding: 3px 6px; }
QPushButton:hover { background: #3a6ee6; }
QPushButton:pressed { background: #2853bd; }
QPushButton:focus { border: 2px solid #9dbcff; }
QPushButton:disabled { background: rgba(47, 99, 221, 35%); color: rgba(255, 255, 255, 75%); border: none; }
"""


class Button(QPushButton):
    def __init__(self, text: str, action: Callable[[], object] | None = None) -> None:
        super().__init__(for_control(text), autoDefault=False)
        if action:
            self.clicked.connect(lambda: action())

    def sizeHint(self) -> QSize:
        return super().sizeHint().expandedTo(_SMALLEST) + _ROOM if _is_fusion() else super().sizeHint()


class MainButton(Button):
    """The obvious next step. In a dialog Enter presses it, whichever of the dialog's pages is showing."""

    def __init__(self, text: str, action: Callable[[], object], *, default: bool = True) -> None:
        super().__init__(text, action)
        self._default = default
        if _is_fusion():  # Native styles colour a default button themselves.
            self.setStyleSheet(_ACCENTED)

    def showEvent(self, _event: QShowEvent) -> None:
        self.setDefault(self._default)

    def hideEvent(self, _event: QHideEvent) -> None:
        self.setDefault(False)


def _is_fusion() -> bool:
    return QApplication.style().name() == "fusion"


def copy_button(text: str, content: Callable[[], str]) -> QPushButton:
    def copy() -> None:
        QGuiApplication.clipboard().setText(content())
        control.setMinimumWidth(control.width())
        control.setText("Copied")
        QTimer.singleShot(1500, control, lambda: control.setText(text))

    control = Button(text, copy)
    return control


def checkbox(text: str, toggled: Callable[[bool], object] | None = None, *, checked: bool = False) -> QCheckBox:
    """`toggled` hears only of the user's changes."""
    control = QCheckBox(for_control(text))
    control.setChecked(checked)
    if toggled:
        control.clicked.connect(lambda: toggled(control.isChecked()))
    return control


def field(name: str, placeholder: str = "", *, secret: bool = False) -> QLineEdit:
    control = QLineEdit(placeholderText=placeholder)
    control.setAccessibleName(name)
    control.setTextMargins(3, 2, 3, 2)
    if secret:
        control.setEchoMode(QLineEdit.EchoMode.Password)
    return control


def search_field(name: str) -> QLineEdit:
    control = field(name, name)
    control.setClearButtonEnabled(True)
    return control
