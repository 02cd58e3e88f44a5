"""Fixtures for the tray app.

app      The app in this process, off screen, with its window open and a real hub behind it.
user     Drives it as a user would: reads its text, clicks and types.
icon     Its tray icon. Off screen there is no tray, so the app makes none by itself.
demo     The demo provider, in the catalog and connected, in the space "team".
desktop  A real X11 desktop, on which to run the app as a separate process.
"""

import pytest
from PySide6.QtCore import QEvent

from keyspan.tray.app import App
from keyspan.tray.icon import TrayIcon
from tests.tray.support.desktop import Desktop
from tests.tray.support.user import User


@pytest.fixture(scope="session")
def qapp_args():
    return ["keyspan", "-platform", "offscreen", "-style", "fusion"]


@pytest.fixture
def user(qtbot):
    """Depends on qtbot so that an exception in a slot fails the test."""
    return User()


@pytest.fixture
def app(keyspan, user, qapp):
    running = App()
    running.start()
    user.wait(lambda: running.hub.attached, "the hub")
    yield running
    running.close()
    running.deleteLater()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def icon(app):
    app.icon = TrayIcon(app, app.window.commands)
    return app.icon


@pytest.fixture
def demo(keyspan, provider):
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="team")
    return provider


@pytest.fixture
def cursor_config(keyspan):
    """Cursor is installed, and has no servers yet."""
    folder = keyspan.user_home / ".cursor"
    folder.mkdir()
    return folder / "mcp.json"


@pytest.fixture
def desktop(display, monkeypatch):
    with Desktop(monkeypatch.setenv) as started:
        yield started
