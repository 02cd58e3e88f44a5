from PySide6.QtCore import QTimer

from keyspan.ipc.requests import Add
from keyspan.tray.widgets.icons import IconState


def test_the_app_comes_back_after_the_hub_is_killed(keyspan, demo, app, user):
    user.sees("Connected to Team")
    killed = keyspan.hub_pid()
    keyspan.kill_hub()
    user.wait(lambda: keyspan.hub_pid() not in (None, killed), "a new hub")
    keyspan.ask(Add(demo.origin + "/other"))
    user.wait(lambda: len(user.rows("Connections")) == 2)


def test_a_deliberate_stop_holds_until_the_user_starts_it(keyspan, app, icon, user):
    keyspan.run("hub", "stop")
    user.sees("Keyspan is stopped.")
    assert icon.state is IconState.STOPPED
    assert not any(timer.isActive() for timer in app.hub.findChildren(QTimer)), "A restart is scheduled"
    assert keyspan.hub_pid() is None
    user.click("Start Keyspan")
    user.sees("Connect a service…")
    assert icon.state is IconState.NORMAL


def test_after_a_stop_it_joins_the_hub_that_an_assistant_starts(keyspan, demo, app, user):
    keyspan.stop_hub()
    user.sees("Keyspan is stopped.")
    cursor = keyspan.assistant("demo", name="Cursor")
    user.no_longer_sees("Keyspan is stopped.")
    cursor.start_call("add_note", {"title": "Hello"})
    user.sees("Cursor wants to run")


def test_stop_everything_stops_the_hub_and_quits(keyspan, app, icon, user, qtbot):
    user.choose(icon.contextMenu(), "Stop everything…")
    with qtbot.waitSignal(app.finished, timeout=30_000):
        user.click("Stop and quit")
    user.wait(lambda: app.hub.outage, "the hub to stop")
    assert keyspan.hub_pid() is None


def test_a_mistake_in_the_config_file_is_shown_until_it_is_fixed(keyspan, demo, app, icon, user):
    good = keyspan.config.read_text()
    keyspan.config.write_text(good + "\n[oops\n")
    keyspan.run("list", code=None)
    user.sees("refuses every call", "config.toml", "Fix its settings")
    assert icon.state is IconState.ALERT
    keyspan.config.write_text(good)
    user.click("Check again")
    user.no_longer_sees("refuses every call")
    user.sees("Connected to Team")


def test_a_hub_that_starts_on_a_mistake_shows_it_beside_the_known_connections(keyspan, demo, app, user):
    keyspan.config.write_text("[oops")
    keyspan.kill_hub()
    user.sees("refuses every call", "config.toml")
    user.sees("demo, Fix its settings", "Revoke…")
    assert keyspan.config.read_text() == "[oops"


def test_an_edit_by_hand_shows_when_the_user_comes_back_to_the_window(keyspan, demo, app, user):
    user.sees("Connected to Team")
    keyspan.config.write_text(keyspan.config.read_text().replace('"team"', '"personal"'))
    user.switch_to(app.window)
    user.sees("Connected to Personal")
