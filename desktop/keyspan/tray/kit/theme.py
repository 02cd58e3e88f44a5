"""Colours and type. All derive from the system's palette and font, so they follow its light or dark theme."""

from enum import Enum

from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QPalette


class Tone(Enum):
    """A meaning, with its colour on a light and on a dark background."""

    QUIET = "#5c6370", "#a9afba"
    GOOD = "#17753a", "#5fd08a"
    BUSY = "#245bd0", "#8ab4ff"
    WARNING = "#8f5400", "#f2b957"
    DANGER = "#bb2525", "#ff9088"

    def ink(self) -> QColor:
        light, dark = self.value
        return QColor(dark if is_dark() else light)

    def wash(self, strength: float = 0.12) -> QColor:
        """A background on which `ink` and ordinary text stay legible."""
        colour = self.ink()
        colour.setAlphaF(strength)
        return colour


ACCENT = QColor("#2f63dd")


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
