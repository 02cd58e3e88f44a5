"""On macOS, opening the running app starts no process: Qt only says that the app is active."""

from types import SimpleNamespace

import pytest
from PySide6.QtCore import Qt


@pytest.fixture(autouse=True)
def on_macos(monkeypatch):
    monkeypatch.setattr("keyspan.tray.app.sys", SimpleNamespace(platform="darwin"))


@pytest.fixture
def become(app, qapp):
    def change(state):
        qapp.applicationStateChanged.emit(state)
        qapp.processEvents()

    qapp.processEvents()
    app.window.hide()
    return change


def test_opening_the_running_app_shows_its_window(app, become):
    become(Qt.ApplicationState.ApplicationInactive)
    assert not app.window.isVisible()

    become(Qt.ApplicationState.ApplicationActive)
    assert app.window.isVisible()


def test_a_click_on_a_prompt_does_not_bring_up_the_window_too(app, become):
    app.approval_window.show()

    become(Qt.ApplicationState.ApplicationActive)

    assert not app.window.isVisible()
