"""The DMG in dist/, whose app the workflow has copied to /Applications."""

import subprocess

import psutil

from keyspan.ipc.requests import ShowWindow
from keyspan.system.programs import executable
from tests.support.programs import CHECKOUT, REAL_ENVIRONMENT
from tests.support.waiting import wait_until


def run(*command):
    subprocess.run(command, check=True, env=REAL_ENVIRONMENT)


def test_the_app_opens_as_from_finder_and_starts_the_hub(keyspan):
    run("open", "--env", f"KEYSPAN_HOME={keyspan.home}", "/Applications/Keyspan.app")

    hub = wait_until(keyspan.hub_pid, "the app to start the hub")
    wait_until(lambda: keyspan.ask(ShowWindow()), "the app to attach")
    assert psutil.Process(hub).exe() == executable("keyspan-hub")


def test_the_app_on_the_disk_image_gives_no_assistant_its_path(keyspan, tmp_path, exit_stack):
    [image] = (CHECKOUT / "dist").glob("*.dmg")
    keyspan.run("add", "http://127.0.0.1:9/mcp", "--name", "notes")
    run("hdiutil", "attach", "-nobrowse", "-mountpoint", tmp_path, image)
    exit_stack.callback(run, "hdiutil", "detach", "-force", tmp_path)

    program = tmp_path / "Keyspan.app/Contents/MacOS/keyspan"
    assert "Applications" in keyspan.run("install", "cursor", "notes", "--yes", program=program, code=1).stderr
    assert not (keyspan.user_home / ".cursor/mcp.json").exists()
