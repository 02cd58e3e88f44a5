import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QColor, QPalette
from PySide6.QtWidgets import QLabel

from keyspan.ipc.requests import ShowWindow

CONTROL = Qt.KeyboardModifier.ControlModifier


def test_the_hub_raises_a_closed_window(keyspan, app, user):
    app.window.close()
    assert keyspan.ask(ShowWindow())
    user.wait(app.window.isVisible)


def test_shortcuts_reach_every_page_and_each_control_there_has_a_name(demo, cursor_config, app, user):
    pages = {
        Qt.Key.Key_2: "never saves",
        Qt.Key.Key_3: "Not using Keyspan yet",
        Qt.Key.Key_4: "Network",
        Qt.Key.Key_1: "you@example.com",
        Qt.Key.Key_F: "list_notes",
        Qt.Key.Key_N: "Connect a service",
    }
    for key, text in pages.items():
        user.press(key, CONTROL)
        user.sees(text)
        reachable = [widget for widget in user.visible() if widget.focusPolicy() & Qt.FocusPolicy.TabFocus]
        names = {
            widget: QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)
            for widget in reachable
            if not widget.focusProxy()
        }
        assert names
        assert all(names.values()), names


@pytest.fixture
def darken(qapp):
    light = qapp.palette()
    yield lambda: qapp.setPalette(QPalette(QColor("#333"), QColor("#222")))
    qapp.setPalette(light)


def test_coloured_text_follows_a_change_of_theme(demo, app, user, darken):
    user.sees("Connected to Team")
    [status] = [label for label in user.visible(QLabel) if label.text() == "Connected to Team"]
    assert status.palette().windowText().color().lightness() < 100
    darken()
    user.wait(lambda: status.palette().windowText().color().lightness() > 140)
    assert user.control("Connections").palette().highlightedText().color().lightness() > 140


def test_tab_goes_round_the_whole_window_in_the_order_of_the_page(demo, app, user):
    user.button("Switch…")
    user.control("Connections").setFocus()
    assert user.tab_order() == [
        *("Connections", "Sections", "Revoke…", "More", "Views of this connection", "Switch…"),
        *("Add to my assistants…", "Ask before a tool changes anything", "Connect…"),
    ]
