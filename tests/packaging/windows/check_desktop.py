"""Starting at login, the tray app, and files that another program has open."""

import os
import threading
import winreg

import pytest

from keyspan.ipc.requests import ShowWindow
from keyspan.system.files import replace_file
from keyspan.system.programs import executable, spawn
from keyspan.tray.autostart import autostart
from tests.support.programs import running
from tests.support.waiting import wait_until


def test_autostart_is_a_run_key_for_the_installed_tray_app():
    if autostart().is_enabled():
        pytest.skip("This user's own Keyspan starts at login")
    autostart().set_enabled(True)
    try:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Run") as key:
            command, _ = winreg.QueryValueEx(key, "Keyspan")
        assert autostart().is_enabled()
    finally:
        autostart().set_enabled(False)

    assert command.replace('"', "") == f"{executable('keyspan-tray')} --background"
    assert not autostart().is_enabled()


def test_a_second_tray_app_hands_over_to_the_first(keyspan, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    with running([executable("keyspan-tray")]) as first:
        wait_until(lambda: keyspan.ask(ShowWindow()), "the tray app")

        keyspan.run(program=executable("keyspan-tray"))

        assert first.poll() is None


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text("old")
    reader = os.open(path, os.O_RDONLY)
    threading.Timer(0.2, os.close, [reader]).start()

    replace_file(path, b"new")

    assert path.read_text() == "new"


def test_a_batch_file_is_never_handed_a_link(tmp_path):
    browser = tmp_path / "browser.CMD"
    browser.write_text("@echo off")

    with pytest.raises(OSError, match="only by a shell"):
        spawn([str(browser), "http://127.0.0.1:9/?a=1&b=2"])
