"""Draws the app's icon in the formats that Windows and macOS want."""

from pathlib import Path

from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

from keyspan.system.files import RESOURCES


def draw_icons(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    reader = QImageReader(str(RESOURCES / "icons" / "keyspan.svg"))
    reader.setScaledSize(QSize(1024, 1024))
    picture = folder / "keyspan.png"
    if not reader.read().save(str(picture)):
        raise SystemExit(f"The icon could not be drawn: {reader.errorString()}")
    with Image.open(picture) as image:
        for suffix in (".ico", ".icns"):
            image.save(picture.with_suffix(suffix))
