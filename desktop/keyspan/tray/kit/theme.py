"""Colours and type. All derive from the system's palette and font, so they follow its light or dark theme."""

from enum import Enum

from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette


class Tone(Enum):
    """A meaning: its colour for text on a light and on a dark background, and its colour for shapes."""

    QUIET = "#5c6370", "#a9afba", "#8b929e"
    GOOD = "#146c35", "#5fd08a", "#22b35c"
    BUSY = "#245bd0", "#8ab4ff", "#3f80f5"
    WARNING = "#875000", "#f2b957", "#f5a30f"
    DANGER = "#b42020", "#ff9088", "#f04a44"

    def ink(self) -> QColor:
        return QColor(self.value[is_dark()])

    def fill(self, strength: float = 1) -> QColor:
        """Up to a strength of 0.25, `ink` and ordinary text stay legible on it."""
        colour = QColor(self.value[2])
        colour.setAlphaF(strength)
        return colour


def is_dark() -> bool:
    return QGuiApplication.palette().color(QPalette.ColorRole.Window).lightness() < 128


def font(scale: float = 1, *, bold: bool = False) -> QFont:
    sized = QGuiApplication.font()
    sized.setPointSizeF(sized.pointSizeF() * scale)
    if bold:
        sized.setWeight(QFont.Weight.DemiBold)
    return sized


def fixed_font() -> QFont:
    fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    fixed.setPointSizeF(font(0.95).pointSizeF())
    return fixed
