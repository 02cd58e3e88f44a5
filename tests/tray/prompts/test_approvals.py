import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton

from keyspan.channel.views import Choice
from keyspan.tray.kit.icons import Mood


@pytest.fixture
def cursor(keyspan, demo, app):
    return keyspan.assistant("demo", name="Cursor")


def choices(app):
    return {b.text() for b in app.approvals.findChildren(QAbstractButton) if b.isVisible()} & set(Choice)


def test_the_prompt_says_who_wants_what_and_allow_once_runs_it(demo, cursor, app, icon, user):
    call = cursor.start_call("add_note", {"title": "Plan", "text": "Ship it"})
    user.sees("Cursor wants to run", "add_note", "title \tPlan", "text \tShip it", "Refused in 0:")
    assert {"demo", "you@example.com", "Team"} <= set(user.screen().splitlines())
    assert user.control("write").window() is app.approvals
    assert (choices(app), icon.mood) == (set(Choice), Mood.NEEDS_YOU)
    user.click("Allow once")
    assert not user.result(call).get("isError")
    assert demo.notes.by_space["team"]["Plan"] == "Ship it"
    user.wait(app.approvals.isHidden)


def test_deny_keeps_the_call_from_the_server(demo, cursor, user):
    call = cursor.start_call("add_note", {"title": "Plan"})
    user.click("Deny")
    assert user.result(call)["isError"]
    assert not demo.calls("add_note")


@pytest.mark.parametrize("choice", [Choice.SESSION, Choice.ALWAYS])
def test_a_lasting_choice_spares_the_next_prompt(cursor, user, choice):
    first = cursor.start_call("add_note", {"title": "One"})
    user.click(choice)
    user.result(first)
    assert not cursor.call("add_note", {"title": "Two"}).get("isError")


def test_a_destructive_tool_can_only_be_allowed_once(cursor, app, user):
    cursor.start_call("delete_note", {"title": "Welcome"})
    user.sees("delete_note")
    assert choices(app) == {Choice.DENY, Choice.ONCE}


def test_stray_keys_answer_nothing_and_the_menu_leads_back(demo, cursor, app, icon, user):
    call = cursor.start_call("add_note", {"title": "Plan"})
    user.button("Allow once")
    for key in Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space, Qt.Key.Key_A, Qt.Key.Key_Escape:
        user.press(key)
    user.wait(app.approvals.isHidden)
    user.choose(icon.contextMenu(), "Cursor wants to run add_note")
    user.click("Deny")
    assert user.result(call)["isError"]
    assert not demo.calls("add_note")


def test_prompts_queue_and_a_double_click_answers_only_one(demo, cursor, user):
    first = cursor.start_call("add_note", {"title": "One"})
    user.sees("title \tOne")
    second = cursor.start_call("add_note", {"title": "Two"})
    user.sees("Request 1 of 2")
    allow = user.button("Allow once")
    allow.click()
    user.sees("title \tTwo")
    allow.click()
    user.click("Deny")
    assert [user.result(call).get("isError", False) for call in (first, second)] == [False, True]


def test_next_turns_to_another_prompt_which_is_then_the_one_answered(demo, cursor, user):
    cursor.start_call("add_note", {"title": "One"})
    user.sees("title \tOne")
    second = cursor.start_call("add_note", {"title": "Two"})
    user.click("Next")
    user.click("Allow once")
    user.result(second)
    assert [call["title"] for call in demo.calls("add_note")] == ["Two"]


def test_a_cancelled_call_takes_its_prompt_away(cursor, app, user):
    call = cursor.start_call("add_note", {"title": "Plan"})
    user.wait(app.approvals.isVisible)
    cursor.cancel(call)
    user.wait(app.approvals.isHidden)
