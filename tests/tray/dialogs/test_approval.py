import pytest
from msgspec.structs import replace
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QMenu

from keyspan.model import Choice
from keyspan.tray.widgets.icons import IconState
from tests.support.assistant import text_of
from tests.tray.support.user import item_of


@pytest.fixture
def cursor(keyspan, demo, app):
    return keyspan.assistant("demo", name="Cursor")


def choices(app):
    buttons = [button for button in app.approval_window.findChildren(QAbstractButton) if button.isVisible()]
    items = app.approval_window.findChild(QMenu).actions()
    return {each.text().partition(" (")[0] for each in (*buttons, *items)} & set(Choice)


def test_the_prompt_says_who_wants_what_and_allow_once_runs_it(demo, cursor, app, icon, user):
    call = cursor.start_call("add_note", {"title": "Plan", "text": "Ship it"})
    user.sees("Cursor wants to run", "add_note", "title\tPlan", "text\tShip it", "Refused in 0:")
    assert {"demo", "you@example.com", "Team"} <= set(user.screen().splitlines())
    assert user.control("write").window() is app.approval_window
    assert (choices(app), icon.state) == (set(Choice) - {Choice.SPACE}, IconState.ALERT)
    user.click("Allow once")
    assert not user.result(call).get("isError")
    assert demo.notes.by_space["team"]["Plan"] == "Ship it"
    user.wait(app.approval_window.isHidden)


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


def test_a_destructive_tool_cannot_be_allowed_for_good(cursor, app, user):
    cursor.start_call("delete_note", {"title": "Welcome"})
    user.sees("delete_note")
    assert choices(app) == {Choice.DENY, Choice.ONCE, Choice.SESSION, Choice.CONNECTION, Choice.NEVER}


def test_a_denial_can_give_the_model_a_reason(demo, cursor, user):
    call = cursor.start_call("add_note", {"title": "Plan"})
    user.choose(user.button("More answers").menu(), "Deny with a reason")
    user.type("Why you deny it", "Use the wiki")
    user.click("Deny")
    assert "Use the wiki" in text_of(user.result(call))
    assert not demo.calls("add_note")


def test_another_space_is_pointed_out_and_can_be_allowed_too(keyspan, cursor, user):
    call = cursor.start_call("list_notes", {"space_id": "personal"})
    user.sees("This call names another space: Personal.", "You chose Team.")
    user.choose(user.button("More answers").menu(), Choice.SPACE)
    assert not user.result(call).get("isError")
    assert keyspan.connection().also_spaces == ["personal"]


def test_an_open_menu_closes_when_another_request_takes_its_place(cursor, user):
    first = cursor.start_call("add_note", {"title": "One"})
    user.sees("title\tOne")
    cursor.start_call("add_note", {"title": "Two"})
    user.sees("Request 1 of 2")
    menu = user.button("More answers").menu()
    menu.popup(QPoint())
    cursor.cancel(first)
    user.sees("title\tTwo")
    assert not menu.isVisible()


def test_stray_keys_answer_nothing_and_the_menu_leads_back(demo, cursor, app, icon, user):
    call = cursor.start_call("add_note", {"title": "Plan"})
    user.button("Allow once")
    user.wait(user.control("What it will send").hasFocus)
    for key in Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space, Qt.Key.Key_A, Qt.Key.Key_Escape:
        user.press(key)
    user.wait(app.approval_window.isHidden)
    user.choose(icon.contextMenu(), "Cursor wants to run add_note")
    user.click("Deny")
    assert user.result(call)["isError"]
    assert not demo.calls("add_note")


def test_prompts_queue_and_a_double_click_answers_only_one(demo, cursor, app, user):
    first = cursor.start_call("add_note", {"title": "One"})
    user.sees("title\tOne")
    second = cursor.start_call("add_note", {"title": "Two"})
    user.sees("Request 1 of 2")
    allow = user.button("Allow once")
    allow.click()
    clicking = app.hub.changed.connect(allow.click)  # Again, at the very moment that the next prompt is drawn.
    user.sees("title\tTwo")
    app.hub.changed.disconnect(clicking)
    user.click("Deny")
    assert [user.result(call).get("isError", False) for call in (first, second)] == [False, True]


def test_next_turns_to_another_prompt_which_is_then_the_one_answered(demo, cursor, user):
    cursor.start_call("add_note", {"title": "One"})
    user.sees("title\tOne")
    second = cursor.start_call("add_note", {"title": "Two"})
    user.click("Next")
    user.click("Allow once")
    user.result(second)
    assert [call["title"] for call in demo.calls("add_note")] == ["Two"]


def test_a_cancelled_call_takes_its_prompt_away(cursor, app, user):
    call = cursor.start_call("add_note", {"title": "Plan"})
    user.wait(app.approval_window.isVisible)
    cursor.cancel(call)
    user.wait(app.approval_window.isHidden)


def test_every_line_of_every_value_stays_in_one_column(cursor, user):
    arguments = {"title": "One", "a rather long name": "wrap " * 80 + "\nNext\nمرحبا", "name " * 20: "Far"}
    cursor.start_call("add_note", arguments)
    user.sees("Far")
    details = user.control("What it will send")

    def left_of(text):
        found = details.document().find(text)
        found.setPosition(found.selectionStart())
        return details.cursorRect(found).left()

    assert left_of("title") < left_of("One") == left_of("wrap") == left_of("Next") == left_of("Far")
    wrapped = details.document().find("wrap").block().layout()
    assert wrapped.lineCount() > 1
    assert wrapped.position().x() + wrapped.lineAt(1).x() == left_of("One")


def test_a_timed_out_call_says_so_in_the_prompt_and_the_menu(cursor, app, icon, user):
    cursor.start_call("add_note", {"title": "Plan"})
    user.sees("Refused in")
    [waiting] = app.hub.snapshot.approvals
    app.hub.snapshot = replace(app.hub.snapshot, approvals=[replace(waiting, timed_out=True)])  # Spares 50 seconds.
    app.hub.changed.emit()
    assert "Cursor wanted to run" in user.screen()
    assert "timed out and did not run" in user.screen()
    assert item_of(icon.contextMenu(), "Timed out: Cursor wanted to run add_note")
    assert icon.state is IconState.NORMAL


def test_no_choice_is_cut_short_in_a_narrow_prompt(cursor, app, user):
    cursor.start_call("add_note", {"title": "Plan"})
    buttons = [
        user.button(choice) for choice in (Choice.DENY, "More answers", Choice.ALWAYS, Choice.SESSION, Choice.ONCE)
    ]
    app.approval_window.resize(300, 500)
    app.approval_window.layout().activate()
    assert all(button.width() >= button.sizeHint().width() for button in buttons)
