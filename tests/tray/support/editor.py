"""A text editor, to stand for the program in which the user is typing. It saves to its argument after each key."""

import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication, QPlainTextEdit

application = QApplication(["editor"])
editor = QPlainTextEdit(windowTitle="Editor")
editor.textChanged.connect(lambda: Path(sys.argv[1]).write_text(editor.toPlainText()))
editor.resize(200, 100)
editor.move(0, 660)
editor.show()
application.exec()
