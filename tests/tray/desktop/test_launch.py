import signal

import psutil
import pytest

from keyspan.ipc.requests import ShowWindow
from tests.support.waiting import PATIENCE, wait_until
from tests.tray.support.desktop import program


def test_in_the_background_only_the_icon_shows_until_a_second_launch(keyspan, desktop):
    desktop.start_panel("trayer")
    first = desktop.launch("--background")
    desktop.open_menu()
    desktop.xdotool("key", "Escape")
    assert desktop.launch("--background").wait(PATIENCE) == 0
    assert not desktop.shows_window()
    assert desktop.launch().wait(PATIENCE) == 0
    wait_until(desktop.shows_window)
    desktop.close_window()
    wait_until(lambda: not desktop.shows_window())
    desktop.click_icon()
    wait_until(desktop.shows_window)
    assert first.poll() is None


def test_racing_launches_leave_one_app(keyspan, desktop):
    apps = [desktop.launch() for _ in range(4)]
    wait_until(lambda: [app.poll() for app in apps].count(0) == 3, "three of them to exit")
    wait_until(desktop.shows_window)
    assert desktop.names().count("Sections") == 1
    assert keyspan.ask(ShowWindow())


def test_a_second_launch_wakes_an_app_whose_hub_was_stopped(keyspan, desktop):
    desktop.launch()
    desktop.find("Connect a service…")
    keyspan.stop_hub()
    desktop.find("Keyspan is stopped.")
    assert desktop.launch().wait(PATIENCE) == 0
    desktop.find("Connect a service…")


def test_with_no_tray_the_window_shows_and_closing_it_quits(keyspan, desktop):
    app = desktop.launch("--background")
    desktop.find("Connect a service…")
    desktop.activate("Keyspan")
    desktop.close_window()
    assert app.wait(PATIENCE) == 0


def test_a_panel_that_starts_late_still_gets_the_icon(keyspan, desktop):
    desktop.launch("--background")
    wait_until(keyspan.hub_pid, "the app to start the hub")
    desktop.start_panel("xfce4-panel")
    desktop.open_menu()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly(keyspan, desktop, number):
    app = desktop.launch()
    desktop.find("Connect a service…")
    app.send_signal(number)
    assert app.wait(PATIENCE) == 0


def test_an_idle_app_never_wakes(keyspan, demo, desktop):
    desktop.start_panel("trayer")
    app = psutil.Process(desktop.launch().pid)
    desktop.find("Connected to Team")

    def sleeps_for_two_seconds():
        before = app.num_ctx_switches()
        psutil.wait_procs([app], timeout=2)
        return app.num_ctx_switches() == before

    wait_until(sleeps_for_two_seconds)


def test_the_demo_goes_from_its_first_screen_to_a_link_card(keyspan, desktop):
    demo = desktop.start(program("keyspan"), "demo")
    for step in "Sign in", "Team, team", "Use this space", "Allow once":
        desktop.click(step)
    desktop.find("share_note")
    desktop.click("Allow once")
    wait_until(lambda: "share_note" not in desktop.names(), "the prompt to uncover the dialog")
    desktop.click("Done")
    desktop.click("Activity")
    desktop.find("demo · Expires: *")
    desktop.xdotool("key", "ctrl+q")
    assert demo.wait(PATIENCE) == 0
