"""What is typed at a console, whose code page is not UTF-8."""

import subprocess
import sys

from tests.support.waiting import PATIENCE

TYPE_AND_READ = """
import pathlib, sys, win32console
from keyspan.cli.terminal import read_line

win32console.SetConsoleCP(850)
keys = []
for character in "Équipe 日本\\r":
    keys.append(key := win32console.PyINPUT_RECORDType(win32console.KEY_EVENT))
    key.KeyDown, key.RepeatCount, key.Char = True, 1, character
keys[-1].VirtualKeyCode = 13  # Enter
win32console.GetStdHandle(win32console.STD_INPUT_HANDLE).WriteConsoleInput(keys)
pathlib.Path(sys.argv[1]).write_text(read_line(), encoding="utf-8")
"""


def test_a_typed_line_keeps_every_character(tmp_path):
    line = tmp_path / "line"
    command = [sys.executable, "-c", TYPE_AND_READ, line]

    subprocess.run(command, creationflags=subprocess.CREATE_NEW_CONSOLE, check=True, timeout=PATIENCE)

    assert line.read_text(encoding="utf-8") == "Équipe 日本"
