import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from keyspan.assistants import snippet
from keyspan.errors import HubDown, Problem
from keyspan.system import programs
from keyspan.tray.autostart import LaunchAgent
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="tests/packaging/windows has these for Windows")

RECORD_PID = """
import os, sys
if "keyspan.hub" in sys.orig_argv:
    with open({path!r}, "a") as file:
        print(os.getpid(), file=file)
"""
"""A sitecustomize. It runs after an exec, and not after a fork."""


@pytest.fixture
def interpreters(keyspan, tmp_path, monkeypatch):
    """Gives the ids of the processes in which Python was started to run the hub."""
    (tmp_path / "sitecustomize.py").write_text(RECORD_PID.format(path=str(tmp_path / "pids")))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return lambda: list(map(int, (tmp_path / "pids").read_text().split()))


@pytest.fixture
def mac_app(keyspan, monkeypatch):
    """Makes this a frozen app on macOS, on a volume with the given flags."""

    def place(folder, flags):
        monkeypatch.setattr(programs, "sys", SimpleNamespace(platform="darwin"))
        monkeypatch.setattr(programs, "FROZEN_FOLDER", f"{folder}/Keyspan.app/Contents/MacOS")
        monkeypatch.setattr(os, "statvfs", lambda _: SimpleNamespace(f_flag=flags))

    return place


def test_the_hub_is_one_new_interpreter_outside_the_callers_family(keyspan, interpreters):
    programs.start_hub()

    hub = keyspan.hub_pid()
    assert interpreters() == [hub]
    assert psutil.Process() not in psutil.Process(hub).parents()
    assert os.getsid(hub) != os.getsid(0)


def test_a_hub_that_is_started_as_a_first_release_bridge_does_it_detaches_by_exec(keyspan, interpreters):
    report = subprocess.check_output([sys.executable, "-P", "-m", "keyspan.hub"], timeout=PATIENCE)

    _launcher, hub = interpreters()
    assert (report, keyspan.hub_pid()) == (b"ready\n", hub)


def test_the_hubs_path_is_never_read_as_shell_code(keyspan, tmp_path, monkeypatch):
    (folder := tmp_path / "a 'b' \"c\" $(d) & é").mkdir()
    (folder / "keyspan-hub").write_text("#!/bin/sh\necho 'It ran.'\n")
    (folder / "keyspan-hub").chmod(0o700)
    monkeypatch.setattr(programs, "FROZEN_FOLDER", str(folder))

    with pytest.raises(HubDown, match="It ran"):
        programs.start_hub()


def test_a_missing_hub_asks_for_a_reinstall(keyspan, tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "FROZEN_FOLDER", str(tmp_path))

    with pytest.raises(HubDown, match="Reinstall"):
        programs.start_hub()


@pytest.mark.parametrize("folder", ["/Volumes/Keyspan", "/private/var/folders/x/T/AppTranslocation/1B2C/d"])
def test_a_path_that_will_not_last_goes_into_no_config(mac_app, folder):
    mac_app(folder, os.ST_RDONLY | os.ST_NOSUID)
    login = LaunchAgent([programs.executable("keyspan-tray")])

    for write in (lambda: snippet("notes"), lambda: login.set_enabled(True)):
        with pytest.raises(Problem, match="drag it to Applications"):
            write()
    assert not login.is_enabled()
    login.set_enabled(False)


@pytest.mark.parametrize("folder", ["/Applications", "/Volumes/Second disk/Applications"])
def test_an_installed_apps_path_is_used(mac_app, folder):
    mac_app(folder, os.ST_NOSUID)

    assert f"{folder}/Keyspan.app/Contents/MacOS/keyspan-bridge" in snippet("notes")
