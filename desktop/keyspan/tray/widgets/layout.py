"""Builds layouts in one expression."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QFormLayout, QFrame, QLabel, QLayout, QScrollArea, QWidget

from keyspan.tray.widgets.labels import hint

MARGIN = 22
STRETCH = None

Content = QWidget | QLayout
Item = Content | int | None
"""A number is a gap of that many pixels, and STRETCH is a gap that grows."""


def column(*items: Item, spacing: int = 10, margin: int = 0, grow: Content | None = None) -> QBoxLayout:
    """Return a vertical layout, in which the item `grow` takes the spare room."""
    return _fill(QBoxLayout(QBoxLayout.Direction.TopToBottom), items, spacing, margin, grow)


def row(*items: Item, spacing: int = 8, margin: int = 0, grow: Content | None = None) -> QBoxLayout:
    """Return a horizontal layout, in which the item `grow` takes the spare room."""
    return _fill(QBoxLayout(QBoxLayout.Direction.LeftToRight), items, spacing, margin, grow)


def form(*fields: tuple[str, Content]) -> QFormLayout:
    """Return a layout of labelled fields."""
    layout = QFormLayout(horizontalSpacing=18, verticalSpacing=9, labelAlignment=Qt.AlignmentFlag.AlignLeft)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in fields:
        label = hint(name)
        label.setWordWrap(False)
        if not isinstance(field, QLabel):  # Lines the label up with the text inside an input.
            label.setMinimumHeight(field.sizeHint().height())
        layout.addRow(label, field)
    return layout


def container(layout: QLayout) -> QWidget:
    """Wrap a layout in a widget, so that it can be hidden or stacked."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scroll_area(layout: QLayout) -> QScrollArea:
    """Wrap a layout in a frameless area that scrolls vertically."""
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(container(layout))
    area.verticalScrollBar().rangeChanged.connect(lambda _, end: layout.setContentsMargins(0, 0, 8 if end else 0, 0))
    return area


def replace_widgets(layout: QBoxLayout, *widgets: QWidget) -> None:
    """Delete a layout's widgets, and add new ones."""
    while item := layout.takeAt(0):
        if old := item.widget():
            old.hide()
            old.deleteLater()
    for widget in widgets:
        layout.addWidget(widget)


def _fill(layout: QBoxLayout, items: tuple[Item, ...], spacing: int, margin: int, grow: Content | None) -> QBoxLayout:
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
