"""On a full disk calls work, what cannot be stored is named, and it is stored once there is room."""

import subprocess
from contextlib import suppress

import pytest

from keyspan.ipc.requests import ReadActivity, SetRules, Status
from keyspan.model import Rule
from tests.support.assistant import assert_works
from tests.support.programs import linux_only
from tests.support.waiting import wait_until

pytestmark = [linux_only, pytest.mark.process]


@pytest.fixture
def filler(keyspan, exit_stack):
    """Puts the home on a small disk. Returns a function that fills the disk, and returns the file that does."""
    config = keyspan.config.read_text()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m,mode=700", "none", keyspan.home]).returncode:
        pytest.skip("Mounting a small disk takes root")
    exit_stack.callback(subprocess.run, ["umount", "--lazy", keyspan.home], check=True)
    keyspan.config.write_text(config)

    def fill():
        with suppress(OSError):
            (keyspan.home / "filler").write_bytes(bytes(4 << 20))
        return keyspan.home / "filler"

    return fill


@pytest.mark.parametrize("restart", [False, True], ids=["running", "started on it"])
def test_calls_work_and_nothing_is_lost(keyspan, provider, browser, filler, restart):
    keyspan.connect(provider)
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    if restart:
        keyspan.stop_hub()
    full = filler()
    provider.store.expire_access_tokens()

    assistant = keyspan.assistant("demo")
    assert not assistant.call("add_note", {"space_id": "team", "title": "a"}).get("isError")

    assert "No space left on device" in keyspan.connection().detail
    assert "state.sqlite cannot be written" in keyspan.ask(Status()).notice
    assert "No space left on device" in keyspan.run("rule", "demo", "x", "deny", code=1).stderr
    assert "would lose" in keyspan.run("hub", "stop", code=1).stderr

    full.unlink()
    keyspan.run("hub", "stop")
    provider.store.expire_access_tokens()
    assert_works(assistant)
    assert [row.outcome for row in keyspan.ask(ReadActivity()) if row.tool == "add_note"] == ["ok"]
    assert (len(browser.tabs), provider.store.replays, keyspan.ask(Status()).notice) == (1, 0, "")


def test_revoke_reaches_the_provider_and_is_stored_once_there_is_room(keyspan, provider):
    keyspan.connect(provider)
    keyspan.fill_disk()

    assert "at the server" in keyspan.run("revoke", "demo").stderr
    assert provider.store.families[0].revoked
    assert "ledger.json cannot be written" in keyspan.ask(Status()).notice

    keyspan.fill_disk(False)
    wait_until(lambda: not keyspan.ask(Status()).notice, "everything to be stored")
    keyspan.kill_hub()
    assert keyspan.connection().state == "revoked"
