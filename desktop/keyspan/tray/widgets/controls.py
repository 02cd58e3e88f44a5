"""Buttons, check boxes and inputs, each with a name for screen readers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit, QPushButton, QWidget

from keyspan.tray.widgets.escaping import escape_mnemonics
from keyspan.tray.widgets.labels import hint
from keyspan.tray.widgets.layout import column, container, replace_widgets, row

Callback = Callable[[], object]

_PRIMARY_STYLE = """
QPushButton { background: #2f63dd; color: white; border: 1px solid #2853bd; border-radius: 3px; outline: none; }
QPushButton { padding: 3px 6px; }
QPushButton:hover { background: #3a6ee6; }
QPushButton:pressed { background: #2853bd; }
QPushButton:focus { border: 2px solid #9dbcff; }
QPushButton:disabled { background: rgba(47, 99, 221, 35%); color: rgba(255, 255, 255, 75%); border: none; }
"""


class Button(QPushButton):
    """A push button that never becomes the default by itself, and is less cramped than Fusion's."""

    def __init__(self, text: str, on_click: Callback | None = None) -> None:
        super().__init__(escape_mnemonics(text), autoDefault=False)
        if on_click:
            self.clicked.connect(lambda: on_click())

    def sizeHint(self) -> QSize:
        return super().sizeHint().expandedTo(QSize(80, 0)) + QSize(14, 6) if _is_fusion() else super().sizeHint()


class PrimaryButton(Button):
    """The accented button for the next step. It is a dialog's default button only while it is visible."""

    def __init__(self, text: str, on_click: Callback, *, default: bool = True) -> None:
        super().__init__(text, on_click)
        self._default = default
        if _is_fusion():  # Native styles colour a default button themselves.
            self.setStyleSheet(_PRIMARY_STYLE)

    def showEvent(self, _event: QShowEvent) -> None:
        self.setDefault(self._default)

    def hideEvent(self, _event: QHideEvent) -> None:
        self.setDefault(False)


def _is_fusion() -> bool:
    return QApplication.style().name() == "fusion"


def copy_button(text: str, get_content: Callable[[], str]) -> Button:
    """Return a button that copies to the clipboard, and briefly says so."""

    def copy() -> None:
        QGuiApplication.clipboard().setText(get_content())
        button.setMinimumWidth(button.width())
        button.setText("Copied")
        QTimer.singleShot(1500, button, lambda: button.setText(text))

    button = Button(text, copy)
    return button


def check_box(text: str, on_click: Callable[[bool], object], *, checked: bool = False) -> QCheckBox:
    """Return a check box. `on_click` gets its new state, but only when the user changes that."""
    box = QCheckBox(escape_mnemonics(text))
    box.setChecked(checked)
    box.clicked.connect(lambda: on_click(box.isChecked()))
    return box


def combo_box(name: str, items: Sequence[str]) -> QComboBox:
    """Return a combo box with an accessible name."""
    box = QComboBox()
    box.setAccessibleName(name)
    box.addItems(items)
    return box


def line_edit(name: str, placeholder: str = "", *, text: str = "", secret: bool = False) -> QLineEdit:
    """Return a line edit with an accessible name."""
    edit = QLineEdit(text, placeholderText=placeholder)
    edit.setAccessibleName(name)
    edit.setTextMargins(3, 2, 3, 2)
    if secret:
        edit.setEchoMode(QLineEdit.EchoMode.Password)
    return edit


def search_field(name: str) -> QLineEdit:
    """Return a line edit with a clear button."""
    edit = line_edit(name, name)
    edit.setClearButtonEnabled(True)
    return edit


@dataclass(frozen=True)
class ChecklistItem:
    """One check box, with an optional note beneath it."""

    key: str
    title: str
    note: str = ""
    checked: bool = False
    enabled: bool = True


class Checklist(QWidget):
    """A column of check boxes."""

    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._boxes: dict[str, QCheckBox] = {}
        self._layout = column(spacing=8)
        self.setLayout(self._layout)

    def set_items(self, items: Sequence[ChecklistItem]) -> None:
        """Replace the check boxes."""
        self._boxes = {}
        replace_widgets(self._layout, *map(self._make_row, items))

    def checked_keys(self) -> list[str]:
        """Return the keys of the items that are checked."""
        return [key for key, box in self._boxes.items() if box.isChecked()]

    def _make_row(self, item: ChecklistItem) -> QWidget:
        box = self._boxes[item.key] = check_box(item.title, lambda _: self.toggled.emit(), checked=item.checked)
        box.setEnabled(item.enabled)
        box.setAccessibleDescription(item.note)
        return container(column(box, row(22, hint(item.note), spacing=0), spacing=0) if item.note else column(box))
