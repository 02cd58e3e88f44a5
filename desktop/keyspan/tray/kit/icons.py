"""Icons, drawn from vectors at each size so that they are sharp at any scale."""

import sys
import zlib
from collections.abc import Callable
from enum import Enum

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap
from PySide6.QtSvg import QSvgRenderer

from keyspan.system.files import RESOURCES
from keyspan.tray.kit.theme import Tone, font

_GRID = 64
_WHOLE = QRectF(0, 0, _GRID, _GRID)
_TRAY_SIZES = (16, 20, 22, 24, 32, 44, 48, 64)
_AVATAR_COLOURS = ("#3563d4", "#7a4fd0", "#b8407f", "#b9521e", "#1e7d5a", "#17768f", "#5b6577")


class Mood(Enum):
    """What the tray icon shows. The marks differ in shape as well as colour."""

    WELL = "well"
    BUSY = "busy"
    NEEDS_YOU = "needs you"
    STOPPED = "stopped"


def app_icon() -> QIcon:
    return _drawn(lambda painter: _svg("keyspan").render(painter, _WHOLE), (16, 32, 64, 128, 256))


def tray_icon(mood: Mood) -> QIcon:
    """macOS tints a one-colour mask. Elsewhere a panel's colour cannot be known, so the icon brings its own tile."""
    mask = sys.platform == "darwin"

    def draw(painter: QPainter) -> None:
        painter.setOpacity(0.45 if mood is Mood.STOPPED else 1)
        _svg("menu-bar" if mask else "keyspan").render(painter, _WHOLE)
        if mood in (Mood.BUSY, Mood.NEEDS_YOU):
            _mark(painter, mood, mask)

    icon = _drawn(draw, _TRAY_SIZES)
    icon.setIsMask(mask)
    return icon


def dot(tone: Tone) -> QIcon:
    def draw(painter: QPainter) -> None:
        painter.setBrush(tone.fill())
        painter.drawEllipse(_WHOLE.center(), 17, 17)

    return _drawn(draw, (16, 32))


def glyph(name: str, colour: QColor) -> QIcon:
    def draw(painter: QPainter) -> None:
        _svg(name).render(painter, _WHOLE)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(_WHOLE, colour)

    return _drawn(draw, (16, 32, 48))


def paint_avatar(painter: QPainter, area: QRectF, title: str) -> None:
    """A tile with an initial. Keyspan fetches no logos."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(_AVATAR_COLOURS[zlib.crc32(title.encode(errors="replace")) % len(_AVATAR_COLOURS)]))
    painter.drawRoundedRect(area, area.width() / 4, area.width() / 4)
    letter = font(bold=True)
    letter.setPixelSize(round(area.height() / 2))
    painter.setFont(letter)
    painter.setPen(QColor("white"))
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter, next(filter(str.isalnum, title), "•").upper())
    painter.restore()


def _mark(painter: QPainter, mood: Mood, cut_out: bool) -> None:
    centre = QPointF(46, 18)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.setBrush(QColor("black"))
    painter.drawEllipse(centre, 21, 21)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
    painter.setBrush(QColor("#ffb224" if mood is Mood.NEEDS_YOU else "#b9d0ff"))
    painter.drawEllipse(centre, 17, 17)
    if cut_out:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.setPen(QPen(QColor("#1c2333"), 6, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
    if mood is Mood.NEEDS_YOU:
        painter.drawLine(46, 9, 46, 18)
        painter.drawPoint(46, 27)
    else:
        for x in (37, 46, 55):
            painter.drawPoint(x, 18)


def _svg(name: str) -> QSvgRenderer:
    return QSvgRenderer(str(RESOURCES / "icons" / f"{name}.svg"))


def _drawn(draw: Callable[[QPainter], object], sizes: tuple[int, ...]) -> QIcon:
    icon = QIcon()
    for size in sizes:
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.scale(size / _GRID, size / _GRID)
            draw(painter)
        icon.addPixmap(pixmap)
    return icon
