"""PyInstaller's recipe: four programs that share one folder of libraries. freeze.py runs it."""

import os
import re
import sys
from pathlib import Path

from notices import notices
from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_submodules

from keyspan import __version__
from keyspan.system.files import RESOURCES

HERE = Path(CONF["specpath"])
BUILD = Path(CONF["distpath"]).parent
WINDOWS, MACOS = sys.platform == "win32", sys.platform == "darwin"

UNUSED_MODULES = [
    *("PIL", "setuptools", "pkg_resources", "tkinter", "unittest", "pydoc", "readline", "curses", "mypy", "pytest"),
    *("PySide6.QtNetwork", "PySide6.QtDBus", "PySide6.QtOpenGL"),
]
UNUSED_FILES = re.compile(
    r"PySide6/(Qt/)?(translations/|plugins/(egl|generic|tls|network|imageformats/|xcbgl|wayland-graphics))"
    r"|PySide6/.*q(eglfs|linuxfb|minimal|vkkhr|vnc|direct2d|tvirtualkeyboard)"
    r"|Qt6?(Egl|Network|OpenGL|Pdf|Qml|Quick|VirtualKeyboard)|opengl32sw"
)

analysis = Analysis(
    [str(HERE / "entries" / f"{entry}.py") for entry in ("cli", "tray", "bridge", "hub")],
    # Some of Keyspan's modules are loaded by name.
    hiddenimports=collect_submodules("keyspan"),
    datas=[(str(RESOURCES), "keyspan/resources")],
    excludes=UNUSED_MODULES,
    # Modules are files of their own, and not archived in each program. The four share them, they load faster, and a
    # program that is running during an upgrade never reads a new archive at an old offset.
    noarchive=True,
)


def is_wanted(name, source, kind):
    """On Linux the system's libraries are dependencies of the package, so that they get its security updates."""
    of_the_system = sys.platform == "linux" and kind == "BINARY" and not source.startswith(sys.prefix)
    return not UNUSED_FILES.search(Path(name).as_posix()) and (not of_the_system or name.startswith("libpython"))


def program(name, entry, *, console, hooks=False):
    """Run-time hooks import Qt and more before the program's first line, so only what cannot do without has them."""
    return EXE(
        PYZ([]),
        [script for script in analysis.scripts if script[0] == entry or (hooks and script[0].startswith("pyi_rth"))],
        name=name,
        exclude_binaries=True,
        console=console,
        upx=False,
        icon=str(BUILD / "icons" / "keyspan.ico") if WINDOWS else None,
        # Briefcase signs the app's main program only, and notarisation wants all four signed.
        codesign_identity=os.environ.get("KEYSPAN_SIGNING_IDENTITY") or None,
        entitlements_file=str(HERE / "macos" / "entitlements.plist"),
    )


files = [file for file in analysis.binaries + analysis.datas if is_wanted(*file)]
licences = BUILD / "THIRD-PARTY-NOTICES.txt"
licences.write_text(notices(files, BUILD / "licences"), encoding="utf-8")
files += [(licences.name, str(licences), "DATA"), ("LICENSE", str(HERE.parent / "LICENSE"), "DATA")]

# On Windows, a program without a console opens no window, and still has the pipes that it was started with.
folder = COLLECT(
    program("keyspan", "cli", console=True, hooks=MACOS),
    program("keyspan-bridge", "bridge", console=not WINDOWS),
    program("keyspan-hub", "hub", console=not WINDOWS),
    program("keyspan-tray", "tray", console=False, hooks=True),
    files,
    name="keyspan",
    upx=False,
)

if MACOS:
    BUNDLE(
        folder,
        name="Keyspan.app",
        icon=str(BUILD / "icons" / "keyspan.icns"),
        bundle_identifier="app.keyspan.keyspan",
        version=__version__,
        info_plist={"CFBundleExecutable": "keyspan-tray", "LSUIElement": True, "LSBackgroundOnly": False},
    )
