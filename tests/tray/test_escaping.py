"""A server's markup, shortcuts and control characters show as text, wherever they land."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocumentFragment
from PySide6.QtWidgets import QLabel

from keyspan.demo.store import Account
from keyspan.tray.widgets.escaping import escape_dbus_menu, escape_notification
from tests.tray.support.user import item_of

MARKUP = "<b>R&D</b>\x1b\u202e"
SHOWN = "<b>R&D</b>\\x1b\\u202e"


@pytest.fixture
def markup_provider(keyspan, providers):
    provider = providers(accounts=[Account(id="you", email=MARKUP, spaces={"one": MARKUP, "two": "Two"})])
    provider.mcp.add_tool(lambda text: "", name="<i>tool", description=MARKUP)
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider, space="one")


def assert_no_label_reads_markup(user):
    assert all(label.textFormat() is Qt.TextFormat.PlainText for label in user.visible(QLabel) if label.text())


def test_in_the_window_and_its_tooltips(markup_provider, app, user):
    user.sees(f"Connected to {SHOWN}")
    assert_no_label_reads_markup(user)
    tip = user.control("Connections").model().index(0, 0).data(Qt.ItemDataRole.ToolTipRole)
    assert QTextDocumentFragment.fromHtml(tip).toPlainText() == f"demo, Connected to {SHOWN}"
    user.control("Views of this connection").setCurrentIndex(1)
    user.pick("Tools", "<i>tool")
    assert SHOWN in user.control("About the tool").toPlainText()


def test_in_the_approval_prompt(keyspan, markup_provider, app, user):
    keyspan.assistant("demo", name="<u>Me").start_call("<i>tool", {"text": MARKUP})
    user.sees("<u>Me wants to run", f"text\t{SHOWN}", f"<i>tool: {SHOWN}")
    assert_no_label_reads_markup(user)


def test_in_the_menu(markup_provider, icon):
    assert item_of(icon.contextMenu(), "demo", "<b>").text() == SHOWN.replace("&", "&&")


def test_in_a_menu_that_the_panel_draws():
    assert escape_dbus_menu("add_note", 60) == "add__note"


def test_in_a_notification():
    assert escape_notification(MARKUP) == "‹b›R&\u200bD‹/b›\\x1b\\u202e"
