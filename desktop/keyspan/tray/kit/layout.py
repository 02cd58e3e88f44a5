"""Short ways to arrange widgets."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from keyspan.tray.kit.labels import hint

MARGIN = 22
STRETCH = None
"""In place of a widget: room that grows. A number is a gap of that size."""

Item = QWidget | QLayout | int | None


def column(*items: Item, spacing: int = 10, margin: int = 0, grow: QWidget | QLayout | None = None) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, spacing, margin, grow)


def row(*items: Item, spacing: int = 8, margin: int = 0, grow: QWidget | QLayout | None = None) -> QBoxLayout:
    return _fill(QHBoxLayout(), items, spacing, margin, grow)


def form(*fields: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
    layout.setHorizontalSpacing(18)
    layout.setVerticalSpacing(9)
    for name, field in fields:
        label = hint(name)
        label.setWordWrap(False)
        if not isinstance(field, QLabel):  # Level with the text in a box.
            label.setMinimumHeight(field.sizeHint().height())
        layout.addRow(label, field)
    return layout


def panel(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scrolling(layout: QLayout) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(panel(layout))
    area.verticalScrollBar().rangeChanged.connect(lambda _, most: layout.setContentsMargins(0, 0, 8 * bool(most), 0))
    return area


def refill(layout: QBoxLayout, widgets: list[QWidget]) -> None:
    while item := layout.takeAt(0):
        if old := item.widget():
            old.hide()
            old.deleteLater()
    for widget in widgets:
        layout.addWidget(widget)


def _fill(
    layout: QBoxLayout, items: tuple[Item, ...], spacing: int, margin: int, grow: QWidget | QLayout | None
) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, int):
            layout.addSpacing(item)
        elif isinstance(item, QLayout):
            layout.addLayout(item, int(item is grow))
        else:
            layout.addWidget(item, int(item is grow))
    return layout
