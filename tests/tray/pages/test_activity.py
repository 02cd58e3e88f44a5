import json

import pytest
from PySide6.QtGui import QGuiApplication

from keyspan.ipc.requests import SetRules
from keyspan.model import Rule
from tests.support.assistant import text_of


@pytest.fixture
def cursor(keyspan, demo, app, user):
    user.pick("Sections", "Activity")
    return keyspan.assistant("demo", name="Cursor")


def tools(user):
    return [row[3] for row in user.rows("Activity") if row[1] not in ("", "Keyspan")]


def test_calls_appear_live_newest_first_and_the_filter_narrows_them(cursor, user):
    cursor.call("echo", {"text": "private"})
    user.sees("Cursor | demo")
    cursor.call("list_notes")
    user.wait(lambda: tools(user) == ["list_notes", "echo"])
    assert "private" not in user.screen()
    user.type("Filter by assistant, tool, space, decision or outcome", "ech")
    user.wait(lambda: tools(user) == ["echo"])
    cursor.call("list_notes")
    cursor.call("echo", {"text": ""})
    user.wait(lambda: tools(user) == ["echo", "echo"])


def test_the_connection_filter_leaves_out_the_others(keyspan, providers, cursor, user):
    cursor.call("list_notes")
    keyspan.connect(providers(), "other")
    keyspan.assistant("other").call("whoami")
    user.wait(lambda: tools(user) == ["whoami", "list_notes"])
    choice = user.control("Connection")
    choice.setCurrentText("other")
    choice.activated.emit(choice.currentIndex())
    user.wait(lambda: tools(user) == ["whoami"])


def test_a_link_becomes_a_card_that_opens_and_copies_but_never_shows_it(keyspan, cursor, browser, user):
    keyspan.ask(SetRules("demo", {"share_note": Rule.ALLOW}))
    url = json.loads(text_of(cursor.call("share_note", {"title": "Welcome"})))["url"]
    user.sees("Welcome", "demo · Expires: ")
    assert url not in user.screen()
    user.click("Copy")
    assert QGuiApplication.clipboard().text() == url
    user.click("Open")
    assert browser.tab(1).url == url
