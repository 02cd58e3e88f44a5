"""The programs of release 0.1.0, taken from git, meet this checkout's."""

import json
import shutil
import subprocess

import pytest

from keyspan import __version__
from keyspan.ipc.requests import About
from keyspan.system.programs import executable
from tests.support.assistant import assert_works, refusal
from tests.support.installation import has_ended
from tests.support.programs import CHECKOUT, needs, unavailable

pytestmark = pytest.mark.process
VERSION, COMMIT = "0.1.0", "186114fdc5a7060bb5a7f4db1f9e1f897af4e72b"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The variables under which Keyspan's programs, and a hub that they start, are the release's."""
    folder = tmp_path_factory.mktemp("release")
    command = [needs("git"), "archive", "--output", folder / "source.zip", COMMIT, "desktop", "resources"]
    if subprocess.run(command, cwd=CHECKOUT).returncode:
        unavailable(f"This checkout's history lacks release {VERSION}; run `git fetch --unshallow`")
    shutil.unpack_archive(folder / "source.zip", folder)
    return {"PYTHONPATH": str(folder / "desktop")}


def old_hub_pid(keyspan, release):
    """Asks with the release's CLI, since the hub would stop for a newer client."""
    about = json.loads(keyspan.run("hub", "status", "--json", env=release).stdout)
    assert about["version"] == VERSION
    return about["pid"]


def test_a_running_old_bridge_goes_on_with_the_new_hub(keyspan, server, release):
    assert VERSION in keyspan.run("--version", program=executable("keyspan-bridge"), env=release).stdout
    keyspan.run("add", server.url, "--name", "demo", env=release)
    assistant = keyspan.assistant("demo", env=release, version="2025-06-18", capabilities={"roots": {}})
    assistant.result("logging/setLevel", {"level": "error"})
    assistant.result("resources/subscribe", {"uri": "note:é"})
    assert_works(assistant)
    old = old_hub_pid(keyspan, release)

    new = keyspan.ask(About())

    assert_works(assistant)
    assert "needs the user's approval" in refusal(assistant.call("work"))
    assert server.calls("work") == []
    for method in ("initialize", "logging/setLevel", "resources/subscribe"):
        first, *later = (exchange.params for exchange in server.seen(method))
        assert later == [first]
    assert (has_ended(old), new.version, keyspan.hub_pid()) == (True, __version__, new.pid)


def test_a_running_old_hub_makes_way_for_a_new_bridge_and_the_sign_in_stays(keyspan, provider, browser, release):
    keyspan.run("connect", provider.url, "--name", "demo", env=release)
    old = old_hub_pid(keyspan, release)

    assistant = keyspan.assistant("demo")

    assert_works(assistant)
    provider.store.expire_access_tokens()
    assert_works(assistant)
    assert (has_ended(old), keyspan.ask(About()).version) == (True, __version__)
    assert (len(browser.tabs), provider.store.refreshes, provider.store.replays) == (1, 1, 0)


def test_an_old_bridge_whose_files_were_replaced_starts_the_new_hub(keyspan, server, release, tmp_path):
    (installed := tmp_path / "site").symlink_to(release["PYTHONPATH"])
    variables = {"PYTHONPATH": str(installed)}
    keyspan.run("add", server.url, "--name", "demo", env=variables)
    assistant = keyspan.assistant("demo", env=variables)
    assert_works(assistant)

    keyspan.run("hub", "stop", env=variables)
    installed.unlink()
    installed.symlink_to(CHECKOUT / "desktop")

    assert_works(assistant)
    assert keyspan.ask(About()).version == __version__
