"""Icons, drawn from vectors at each size so that they are sharp at any scale."""

import sys
import zlib
from collections.abc import Callable
from enum import Enum, auto

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap
from PySide6.QtSvg import QSvgRenderer

from keyspan.system.files import RESOURCES
from keyspan.tray.widgets.theme import Tone, font

_CANVAS = QRectF(0, 0, 64, 64)
_AVATAR_COLORS = ("#3563d4", "#7a4fd0", "#b8407f", "#b9521e", "#1e7d5a", "#17768f", "#5b6577")


class IconState(Enum):
    """What the tray icon shows. The overlays differ in shape as well as in colour."""

    NORMAL = auto()
    BUSY = auto()
    ALERT = auto()
    STOPPED = auto()


def app_icon() -> QIcon:
    """Return Keyspan's logo."""
    return _make_icon(lambda painter: _paint_svg(painter, "keyspan"), (16, 32, 64, 128, 256))


def tray_icon(state: IconState) -> QIcon:
    """Return the tray icon: a mask that macOS tints, or elsewhere the logo, which suits a panel of any colour."""
    is_mask = sys.platform == "darwin"

    def paint(painter: QPainter) -> None:
        painter.setOpacity(0.45 if state is IconState.STOPPED else 1)
        _paint_svg(painter, "menu-bar" if is_mask else "keyspan")
        if state in (IconState.BUSY, IconState.ALERT):
            _paint_overlay(painter, state, is_mask)

    icon = _make_icon(paint, (16, 20, 22, 24, 32, 44, 48, 64))
    icon.setIsMask(is_mask)
    return icon


def dot_icon(tone: Tone) -> QIcon:
    """Return a coloured status dot."""

    def paint(painter: QPainter) -> None:
        painter.setBrush(tone.fill_color())
        painter.drawEllipse(_CANVAS.center(), 17, 17)

    return _make_icon(paint, (16, 32))


def tinted_icon(name: str, color: QColor) -> QIcon:
    """Return one of the icons in the resources, in a single colour."""

    def paint(painter: QPainter) -> None:
        _paint_svg(painter, name)
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(_CANVAS, color)

    return _make_icon(paint, (16, 32, 48))


def paint_avatar(painter: QPainter, rect: QRectF, name: str) -> None:
    """Paint a name's initial on a coloured square. Keyspan fetches no logos."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(_AVATAR_COLORS[zlib.crc32(name.encode(errors="replace")) % len(_AVATAR_COLORS)]))
    painter.drawRoundedRect(rect, rect.width() / 4, rect.width() / 4)
    initial_font = font(bold=True)
    initial_font.setPixelSize(round(rect.height() / 2))
    painter.setFont(initial_font)
    painter.setPen(QColor("white"))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, next(filter(str.isalnum, name), "•").upper())
    painter.restore()


def _paint_overlay(painter: QPainter, state: IconState, is_mask: bool) -> None:
    center = QPointF(46, 18)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.setBrush(QColor("black"))
    painter.drawEllipse(center, 21, 21)
    painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceOver)
    painter.setBrush(QColor("#ffb224" if state is IconState.ALERT else "#b9d0ff"))
    painter.drawEllipse(center, 17, 17)
    if is_mask:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    painter.setPen(QPen(QColor("#1c2333"), 6, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
    if state is IconState.ALERT:  # An exclamation mark.
        painter.drawLine(46, 9, 46, 18)
        painter.drawPoint(46, 27)
    else:
        for x in (37, 46, 55):
            painter.drawPoint(x, 18)


def _paint_svg(painter: QPainter, name: str) -> None:
    QSvgRenderer(str(RESOURCES / "icons" / f"{name}.svg")).render(painter, _CANVAS)


def _make_icon(paint: Callable[[QPainter], object], sizes: tuple[int, ...]) -> QIcon:
    icon = QIcon()
    for size in sizes:
        pixmap = QPixmap(size, size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.scale(size / _CANVAS.width(), size / _CANVAS.height())
            paint(painter)
        icon.addPixmap(pixmap)
    return icon
