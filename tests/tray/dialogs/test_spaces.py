import json

import pytest
from PySide6.QtCore import Qt

from keyspan.tray.dialogs.pickers import SpaceDialog
from tests.support.assistant import text_of


@pytest.fixture
def cursor(keyspan, provider, app):
    """An assistant whose call has just been refused for want of a space."""
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    assert assistant.call("list_notes")["isError"]
    return assistant


def test_a_call_that_needs_a_space_brings_up_the_picker(cursor, user):
    user.type("Search spaces", "TEA")
    assert user.rows("Spaces") == [["Team, team"]]
    user.pick("Spaces", "Team")
    user.click("Use this space")
    user.sees("Connected to Team")
    assert not user.visible(SpaceDialog)
    assert json.loads(text_of(cursor.call("list_notes")))["space"] == "team"


def test_nothing_is_preselected_even_when_one_space_matches(keyspan, cursor, user):
    user.type("Search spaces", "team")
    user.press(Qt.Key.Key_Return)
    assert not user.control("Spaces").selected_items()
    user.click("Not now")
    assert keyspan.connection().space is None


def test_several_calls_share_one_picker(cursor, app, user):
    user.control("Spaces")
    cursor.call("list_notes")
    user.click("Choose a space")
    assert len(user.visible(SpaceDialog)) == 1


def test_the_picker_goes_once_a_space_is_chosen_elsewhere(keyspan, cursor, user):
    user.control("Spaces")
    keyspan.run("space", "demo", "team")
    user.no_longer_sees("Use this space")


def test_the_only_match_can_be_reached_with_tab_and_down(cursor, user):
    user.type("Search spaces", "team")
    user.wait(user.control("Search spaces").hasFocus)
    for key in Qt.Key.Key_Tab, Qt.Key.Key_Down, Qt.Key.Key_Return:
        user.press(key)
    user.sees("Connected to Team")
