"""Starts Qt and runs the app until it quits."""

import functools
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from keyspan.errors import Problem

try:
    from PySide6.QtCore import QMessageLogContext, QSocketNotifier, QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication
except ImportError as error:
    raise Problem(
        f"Keyspan's window needs a system library that is missing: {error}.",
        "On Debian and Ubuntu, install libegl1, libgl1 and libxcb-cursor0. Without them, see keyspan --help",
    ) from None

from keyspan.tray.app import App
from keyspan.tray.widgets.icons import app_icon

_MAC_NO_ACTIVATION = "QT_MAC_DISABLE_FOREGROUND_APPLICATION_TRANSFORM"
"""Stops Qt from activating the app as its event loop starts. Set before QApplication exists, it would also leave an
app that has no bundle unable ever to take the keyboard."""


def launch(demo_provider: str | None, background: bool) -> int:
    """Run the app in Qt's event loop, and return the exit code."""
    qt = start_qt()
    if background and sys.platform == "darwin":
        os.environ[_MAC_NO_ACTIVATION] = "1"
    qt.setApplicationName("Keyspan")
    qt.setDesktopFileName("keyspan")
    qt.setWindowIcon(app_icon())
    qt.setQuitOnLastWindowClosed(False)
    app = App()
    app.finished.connect(qt.exit)
    qt.lastWindowClosed.connect(app.quit_if_no_tray)
    with _exit_on_signals():
        app.start(demo_provider, background=background)
        code = qt.exec()
    app.close()
    return code


@functools.cache
def start_qt() -> QApplication:
    """Create the QApplication, once. Where Qt would abort for want of a display, print why and exit instead."""

    def on_message(kind: QtMsgType, _context: QMessageLogContext, message: str) -> None:
        if kind is QtMsgType.QtWarningMsg:
            print(message, file=sys.stderr)
        elif kind is QtMsgType.QtFatalMsg:
            print(
                "Keyspan's window cannot reach the desktop. Check DISPLAY, and that libxcb-cursor0 is installed. "
                "Everything also works in a terminal: see keyspan --help",
                file=sys.stderr,
                flush=True,
            )
            os._exit(1)

    os.environ.pop(_MAC_NO_ACTIVATION, None)  # It may be inherited from an earlier app, through the hub.
    qInstallMessageHandler(on_message)
    qt = QApplication(["keyspan"])
    qInstallMessageHandler(None)
    return qt


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Exit on SIGINT and SIGTERM. Python runs a handler only when it has control, so a socket wakes Qt's loop."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: reader.recv(1))
        wakeup = signal.set_wakeup_fd(writer.fileno())
        handlers = {
            number: signal.signal(number, lambda *_: QApplication.exit()) for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield
        finally:
            notifier.setEnabled(False)
            signal.set_wakeup_fd(wakeup)
            for number, handler in handlers.items():
                signal.signal(number, handler)
