"""Colours and fonts. All derive from the system's palette and font, so they follow its light or dark theme."""

from enum import Enum

from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette


class Tone(Enum):
    """A semantic colour. Its values are for text on a light background, for text on a dark one, and for shapes."""

    MUTED = "#5c6370", "#a9afba", "#8b929e"
    SUCCESS = "#146c35", "#5fd08a", "#22b35c"
    ACCENT = "#245bd0", "#8ab4ff", "#3f80f5"
    WARNING = "#875000", "#f2b957", "#f5a30f"
    DANGER = "#b42020", "#ff9088", "#f04a44"

    def text_color(self) -> QColor:
        """Return the colour for text in the current theme."""
        return QColor(self.value[is_dark()])

    def fill_color(self, alpha: float = 1) -> QColor:
        """Return the colour for shapes. Text stays legible on it up to an alpha of 0.25."""
        color = QColor(self.value[2])
        color.setAlphaF(alpha)
        return color


def is_dark() -> bool:
    """Whether the current theme is dark."""
    return QGuiApplication.palette().color(QPalette.ColorRole.Window).lightness() < 128


def font(scale: float = 1, *, bold: bool = False) -> QFont:
    """Return the system's font, scaled."""
    scaled = QGuiApplication.font()
    scaled.setPointSizeF(scaled.pointSizeF() * scale)
    if bold:
        scaled.setWeight(QFont.Weight.DemiBold)
    return scaled


def monospace_font() -> QFont:
    """Return the system's fixed-pitch font, sized to match ordinary text."""
    monospace = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    monospace.setPointSizeF(font(0.95).pointSizeF())
    return monospace
