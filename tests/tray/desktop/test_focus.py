"""A window that appears unasked leaves the keyboard where it is."""

import sys
from pathlib import Path

import pytest

from keyspan.demo.store import Account
from keyspan.ipc.views import State
from tests.support.waiting import PATIENCE, wait_until

PROMPT = "Allow this call? — Keyspan"
ALWAYS_ALLOW = "Tab", "Tab", "Tab", "a", "space"
"""In a prompt that has the keyboard, these keys press "Always allow"."""


class Editor:
    """Another program, whose window has the keyboard."""

    def __init__(self, desktop, file):
        self._desktop, self._file, self._typed = desktop, file, ""
        file.touch()
        desktop.start(sys.executable, Path(__file__).parents[1] / "support" / "editor.py", file)
        desktop.activate("Editor")

    def assert_gets_the_typing(self):
        self._desktop.xdotool("key", *ALWAYS_ALLOW)
        self._typed += "\t\t\ta "
        assert self._desktop.active_window() == "Editor"
        wait_until(lambda: self._file.read_text() == self._typed, "the keys to reach the editor")


@pytest.fixture
def open_editor(keyspan, desktop):
    return lambda: Editor(desktop, keyspan.folder / "typed.txt")


def start_in_tray(desktop, panel="trayer"):
    desktop.start_panel(panel)
    desktop.launch("--background")
    desktop.open_menu()
    desktop.xdotool("key", "Escape")


def start_write(keyspan):
    return keyspan.assistant("demo", name="Cursor").start_call("add_note", {"title": "Plan"})


def assert_unanswered(demo, desktop, call):
    """Also deny the call with a click, which is handled after any key that is still on its way."""
    assert not call.done()
    desktop.click("Deny")
    assert call.result(PATIENCE)["result"]["isError"]
    assert not demo.calls("add_note")


def test_typing_in_another_program_answers_no_prompt(keyspan, demo, desktop, open_editor):
    start_in_tray(desktop)
    editor = open_editor()
    for _ in range(2):  # The window is new the first time, and reused the second.
        desktop.activate("Editor")
        call = start_write(keyspan)
        desktop.find_window(PROMPT)
        editor.assert_gets_the_typing()
        desktop.find("Always allow")  # The buttons are enabled by now.
        editor.assert_gets_the_typing()
        assert_unanswered(demo, desktop, call)
        wait_until(lambda: "Deny" not in desktop.names(), "the prompt to close")


def test_an_app_that_the_hub_starts_leaves_the_keyboard_alone(keyspan, demo, desktop, open_editor):
    keyspan.stop_hub()
    keyspan.run("list")  # This hub has the desktop's environment, and passes it on.
    editor = open_editor()
    call = start_write(keyspan)
    desktop.find("Always allow")
    wait_until(desktop.shows_window, "the main window, as this desktop has no tray")
    editor.assert_gets_the_typing()
    assert_unanswered(demo, desktop, call)


def test_typing_in_keyspans_own_window_answers_no_prompt(keyspan, demo, desktop):
    desktop.launch()
    desktop.find("Connected to Team")
    desktop.activate("Keyspan")
    desktop.xdotool("key", "ctrl+f")
    desktop.find("list_notes")
    call = start_write(keyspan)
    desktop.find("Always allow")
    desktop.xdotool("type", "echo")
    desktop.find("1 of * tools")
    desktop.xdotool("key", "Tab", "Tab", "a")
    assert desktop.active_window() == "Keyspan"
    assert_unanswered(demo, desktop, call)


def test_a_prompt_that_the_desktop_focuses_anyway_ignores_keys(keyspan, demo, desktop):
    """A Wayland compositor may focus every new window, and any desktop may when the active window closes."""
    start_in_tray(desktop)
    call = start_write(keyspan)
    desktop.find("Always allow")
    desktop.activate(PROMPT)
    desktop.xdotool("key", *ALWAYS_ALLOW, "Escape")
    assert_unanswered(demo, desktop, call)


def test_the_space_picker_leaves_the_keyboard_alone(keyspan, provider, desktop, open_editor):
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider)
    start_in_tray(desktop)
    editor = open_editor()
    cursor = keyspan.assistant("demo")
    for _ in range(2):  # The second call finds the picker open.
        assert cursor.call("list_notes")["isError"]
        desktop.find("Team, team")
        editor.assert_gets_the_typing()
    assert keyspan.connection().space is None


def test_the_question_about_another_account_leaves_the_keyboard_alone(
    keyspan, providers, browser, desktop, open_editor
):
    accounts = [Account(id=name, email=f"{name}@example.com", spaces={"team": "Team"}) for name in ("you", "work")]
    provider = providers(accounts=accounts)
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider)
    browser.account, browser.action = "work", "stall"
    start_in_tray(desktop)
    desktop.open_menu()
    desktop.click("demo — Connected*")
    desktop.click("Sign in again…")
    desktop.find("Continue in your browser")
    editor = open_editor()
    browser.tab(1).start("consent")
    desktop.find("Keep the old account")
    editor.assert_gets_the_typing()
    assert keyspan.connection().state is State.SIGNING_IN


def test_a_prompt_takes_keys_once_it_is_clicked(keyspan, demo, desktop, open_editor):
    start_in_tray(desktop)
    open_editor()
    call = start_write(keyspan)
    desktop.find("Always allow")
    desktop.click("What it will send")
    wait_until(lambda: desktop.active_window() == PROMPT, "the prompt to get the keyboard")
    desktop.xdotool("key", *ALWAYS_ALLOW)
    assert not call.result(PATIENCE)["result"].get("isError")


@pytest.mark.parametrize("panel", ["trayer", "xfce4-panel"])
def test_a_prompt_takes_keys_once_it_is_opened_from_the_menu(keyspan, demo, desktop, open_editor, panel):
    start_in_tray(desktop, panel)
    open_editor()
    call = start_write(keyspan)
    desktop.find("Always allow")
    desktop.open_menu()
    desktop.click("Cursor wants to run add*note…")
    wait_until(lambda: desktop.active_window() == PROMPT, "the prompt to get the keyboard")
    desktop.find("Always allow")
    desktop.xdotool("key", *ALWAYS_ALLOW)
    assert not call.result(PATIENCE)["result"].get("isError")
