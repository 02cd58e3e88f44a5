import pytest
from PySide6.QtCore import Qt

from keyspan.ipc.requests import SetSetting, Status
from keyspan.tray.autostart import autostart
from tests.support.programs import linux_only


@pytest.fixture(autouse=True)
def settings_page(app, user):
    user.pick("Sections", "Settings")


def saved(keyspan):
    return keyspan.ask(Status()).settings


def test_edits_are_saved_together_and_the_password_is_kept_out_of_files(keyspan, user):
    keyspan.secrets.add("proxy-secret-0123")
    user.type("Proxy", "http://me@127.0.0.1:3128 ")
    user.type("Proxy password", "proxy-secret-0123")
    user.type("Skip the proxy for", "intranet.example")
    user.click("Save")
    user.wait(lambda: saved(keyspan).get("no-proxy") == "intranet.example")
    user.wait(lambda: user.control("Proxy").text() == saved(keyspan)["proxy"] == "http://me@127.0.0.1:3128")
    assert user.control("Proxy password").text() == ""


def test_an_emptied_field_unsets_the_setting(keyspan, user):
    keyspan.ask(SetSetting("no-proxy", "intranet.example"))
    user.wait(user.control("Skip the proxy for").text)
    user.type("Skip the proxy for", "")
    user.click("Save")
    user.wait(lambda: "no-proxy" not in saved(keyspan))


def test_a_refused_value_is_explained_and_stays_as_typed(keyspan, user):
    missing = str(keyspan.folder / "missing.pem")
    user.type("Extra certificates", missing)
    user.control("Extra certificates").setFocus()
    user.press(Qt.Key.Key_Return)
    user.sees("missing.pem")
    keyspan.ask(SetSetting("no-proxy", "intranet.example"))
    user.wait(user.control("Skip the proxy for").text)
    assert user.control("Extra certificates").text() == missing


@linux_only
def test_start_at_login_turns_on_and_off(user):
    for on in True, False:
        user.click("Start Keyspan when I log in")
        user.wait(lambda on=on: autostart().is_enabled() is on)
