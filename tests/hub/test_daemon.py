import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from keyspan.hub import scheduler
from keyspan.hub.hub import Hub
from keyspan.limits import Limits
from tests.support.assistant import error_of, text_of
from tests.support.installation import has_ended
from tests.support.waiting import PATIENCE, wait_until


def modules_after(code):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_the_hub_starts_without_its_slow_libraries():
    assert not modules_after("import keyspan.hub.daemon") & {"aiohttp", "mcp", "keyring", "cryptography", "tomlkit"}


@pytest.mark.slow
def test_signing_in_loads_only_the_sdks_oauth_steps():
    defer = "from keyspan.hub.daemon import defer_sdk_imports\ndefer_sdk_imports()\n"
    assert "mcp.server" not in modules_after(defer + "import keyspan.auth.oauth.browser, mcp.shared.inbound")
    assert "mcp.server" in modules_after(defer + "from mcp import Client")


async def test_an_idle_hub_goes_but_not_while_a_client_is_attached(keyspan, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    hub = Hub(keyspan.home, Limits(idle=0.05, clock_check=0.01))
    hub.bridges = 1
    running = asyncio.create_task(scheduler.run_scheduler(hub))
    assert not (await asyncio.wait([running], timeout=0.3))[0]
    hub.bridges = 0
    await asyncio.wait_for(running, PATIENCE)
    await hub.close()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let an open file be deleted")
@pytest.mark.process
def test_a_hub_whose_home_is_deleted_stops(keyspan):
    control = keyspan.control()
    pid = keyspan.hub_pid()
    wait_until((keyspan.home / "run/hub.pid").exists, "the hub to settle")
    shutil.rmtree(keyspan.home)
    control.close()
    wait_until(lambda: has_ended(pid), "the hub to stop")


def test_a_connection_survives_an_editor_that_empties_the_config_as_it_saves(keyspan, provider, browser):
    keyspan.connect(provider)
    assistant, saved = keyspan.assistant("demo"), keyspan.config.read_text()
    keyspan.config.write_text("")
    assert "no connection named 'demo'" in error_of(assistant.start_call("echo", {"text": "a"}))["message"]
    keyspan.config.write_text(saved)
    assert text_of(assistant.call("echo", {"text": "b"})) == "b"
