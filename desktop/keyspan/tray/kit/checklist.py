"""Tick boxes, each with an optional note beneath it."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from keyspan.tray.kit.controls import checkbox
from keyspan.tray.kit.labels import hint
from keyspan.tray.kit.layout import column, panel, refill, row


@dataclass(frozen=True)
class Option:
    key: str
    title: str
    note: str = ""
    checked: bool = False
    enabled: bool = True


class Checklist(QWidget):
    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._boxes: dict[str, QCheckBox] = {}
        self._rows = column(spacing=8)
        self.setLayout(self._rows)

    def offer(self, options: Sequence[Option]) -> None:
        self._boxes = {}
        refill(self._rows, [self._row(option) for option in options])

    def checked(self) -> list[str]:
        return [key for key, box in self._boxes.items() if box.isChecked()]

    def _row(self, option: Option) -> QWidget:
        box = self._boxes[option.key] = checkbox(option.title, lambda _: self.toggled.emit(), checked=option.checked)
        box.setEnabled(option.enabled)
        box.setAccessibleDescription(option.note)
        return panel(column(box, row(22, hint(option.note), spacing=0), spacing=0) if option.note else column(box))
