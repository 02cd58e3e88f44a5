"""Native controls, each with a name for screen readers."""

from collections.abc import Callable

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QColor, QGuiApplication, QHideEvent, QPalette, QShowEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QWidget

from keyspan.tray.kit.literal import for_control
from keyspan.tray.kit.theme import ACCENT


class Button(QPushButton):
    def __init__(self, text: str, action: Callable[[], object] | None = None) -> None:
        super().__init__(for_control(text), autoDefault=False)
        if action:
            self.clicked.connect(lambda: action())

    def sizeHint(self) -> QSize:
        return super().sizeHint() + QSize(14, 6) * _is_fusion(self)  # Its buttons are cramped.


class MainButton(Button):
    """The obvious next step. In a dialog Enter presses it, whichever of the dialog's pages is showing."""

    def __init__(self, text: str, action: Callable[[], object], *, default: bool = True) -> None:
        super().__init__(text, action)
        self._default = default
        if _is_fusion(self):  # Native styles colour a default button themselves.
            palette = QPalette()
            for group in QPalette.ColorGroup.Active, QPalette.ColorGroup.Inactive:
                palette.setColor(group, QPalette.ColorRole.Button, ACCENT)
                palette.setColor(group, QPalette.ColorRole.ButtonText, QColor("white"))
            self.setPalette(palette)

    def showEvent(self, _event: QShowEvent) -> None:
        self.setDefault(self._default)

    def hideEvent(self, _event: QHideEvent) -> None:
        self.setDefault(False)


def _is_fusion(widget: QWidget) -> bool:
    return widget.style().name() == "fusion"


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
