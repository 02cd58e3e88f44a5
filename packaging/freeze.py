"""Freezes the installed Keyspan into FOLDER/frozen, with its icons in FOLDER/icons. Usage: freeze.py FOLDER

licences.py must first have filled FOLDER/licences.
"""

import sys
from pathlib import Path

import PyInstaller.__main__
from icons import draw_icons

build = Path(sys.argv[1]).resolve()
draw_icons(build / "icons")
spec = Path(__file__).with_name("keyspan.spec")
folders = f"--distpath={build / 'frozen'}", f"--workpath={build / 'work'}"
PyInstaller.__main__.run([str(spec), *folders, "--clean", "--noconfirm", "--log-level=WARN"])
