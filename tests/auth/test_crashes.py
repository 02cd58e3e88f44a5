"""The hub dies at each step of a refresh."""

import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from keyspan.auth.secrets.encrypted_file import EncryptedFile
from keyspan.auth.secrets.keychain import WINDOWS_PART_SIZE
from keyspan.errors import Refused
from keyspan.ipc.requests import CallTool
from keyspan.ipc.views import State
from tests.auth.faults import Hold
from tests.providers.buzzabout import Buzzabout
from tests.support.installation import has_ended
from tests.support.waiting import wait_until

pytestmark = pytest.mark.process
LIST = "buzzabout__list_datasets"

STEPS = {
    "noting that the token is going out": True,
    "naming the new entries": False,
    "writing the first part": False,
    "writing the second part": False,
    "writing the last part": False,
    "switching the pointer": True,
    "deleting the first old part": True,
    "deleting the second old part": True,
    "deleting the last old part": True,
    "noting that they are gone": True,
}
"""Whether the grant survives. It cannot while the only copy of the new refresh token is in memory."""


@pytest.mark.parametrize("step", STEPS)
async def test_a_hub_killed_in_a_refresh_leaves_a_whole_record(keyspan, providers, direct, browser, monkeypatch, step):
    monkeypatch.setattr(EncryptedFile, "part_size", WINDOWS_PART_SIZE)
    await direct.connect(provider := providers(Buzzabout))
    await direct.stop()
    launcher = [sys.executable, Path(__file__).with_name("crashing_hub.py"), str(list(STEPS).index(step) + 1)]
    with subprocess.Popen(launcher, stdout=subprocess.PIPE, env=keyspan.bare_environment()) as starting:
        assert starting.stdout.readline().strip() == b"ready"
    pid = keyspan.hub_pid()
    provider.store.expire_access_tokens()
    keyspan.control().submit(CallTool("demo", LIST))
    await asyncio.to_thread(wait_until, lambda: has_ended(pid), "the hub to die")

    grant = (await direct.record()).grant
    assert provider.store.by_access_token[grant.access_token] is provider.store.by_refresh_token[grant.refresh_token]
    provider.store.expire_access_tokens()
    if STEPS[step]:
        assert await direct.call(LIST) == "5 datasets"
        assert provider.store.replays == 0
    else:
        browser.action = "deny"
        with pytest.raises(Refused, match="has ended"):
            await direct.call(LIST)
        assert (direct.view.state, provider.store.replays) == (State.EXPIRED, 1)

    await direct.revoke()
    await direct.hub.secrets.sweep()
    assert len(EncryptedFile(keyspan.key_file, keyspan.home / "secrets.enc")._read()) == 1  # Only the registration.


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_a_hub_that_is_told_to_stop_first_finishes_its_refresh(keyspan, provider, assistant):
    provider.fail("refresh_token", (hold := Hold()).wait, 1)
    provider.store.expire_access_tokens()
    assistant.start_call("echo", {"text": "hi"})
    assert hold.arrived.wait(30)
    psutil.Process(pid := keyspan.hub_pid()).send_signal(signal.SIGTERM)
    wait_until(lambda: keyspan.hub_pid() != pid, "the hub to stop listening")
    hold.release()
    wait_until(lambda: has_ended(pid), "the hub to stop")
    assert not assistant.call("echo", {"text": "hi"}).get("isError")
    assert (provider.store.refreshes, provider.store.replays) == (1, 0)
