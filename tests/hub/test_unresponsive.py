"""A hub that is alive but answers nothing is reported, and can be ended. One that is only busy is left alone."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from keyspan.bridge.orphans import HUB_STOPPED
from keyspan.ipc.requests import SetRules
from keyspan.model import Rule
from keyspan.system.programs import executable
from tests.support.assistant import assert_works, error_of, text_from, text_of
from tests.support.installation import has_ended
from tests.support.programs import running
from tests.support.server import text_result
from tests.support.waiting import PATIENCE, wait_until

pytestmark = [pytest.mark.process, pytest.mark.skipif(sys.platform == "win32", reason="It uses signals")]

HUB_THAT_HANGS = """
import signal, time
from keyspan.hub.__main__ import main
signal.signal(signal.SIGUSR1, lambda *_: time.sleep(600))
main()
"""


@pytest.fixture
def allowed(keyspan, add_server, server):
    """A server whose tools all run unasked."""
    added = add_server(server.tools)
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    return added


def suspend(*pids):
    for process in map(psutil.Process, pids):
        process.suspend()
        wait_until(lambda process=process: process.status() == psutil.STATUS_STOPPED)


def assert_says_so(text):
    assert "not responding" in text
    assert "keyspan hub stop" in text


def test_every_client_says_so_and_stop_ends_it(keyspan, allowed):
    suspend(pid := keyspan.hub_pid())
    assistant = keyspan.bridge("demo")
    handshake = assistant.start("initialize", {"protocolVersion": assistant.version, "capabilities": {}})
    pings = [assistant.start("ping") for _ in range(20)]
    commands = ["doctor"], ["list"], ["hub", "start"], ["hub", "status"], ["hub", "status", "--json"]
    with ThreadPoolExecutor(len(commands)) as pool:
        results = list(pool.map(lambda command: keyspan.run(*command, code=1), commands))

    for done in results:
        assert_says_so(done.stdout + done.stderr)
    assert json.loads(results[-1].stdout) == {"running": True, "responding": False, "pid": pid}
    for request in (handshake, *pings):
        assert_says_so(error_of(request)["message"])

    assert "has stopped" in keyspan.run("hub", "stop").stderr
    assert has_ended(pid)
    assert "Stopped" in keyspan.log(), "It was resumed, so that it could store everything"
    assistant.handshake()
    assert_works(assistant)


def test_an_attached_assistant_gets_one_answer_and_nothing_runs_again_when_the_hub_resumes(keyspan, allowed):
    release = threading.Event()
    allowed.on["work"] = lambda _: release.wait(2 * PATIENCE) and text_result("done")
    assistant, control = keyspan.assistant("demo"), keyspan.control()
    sent = assistant.start_call("work", {"number": 1})
    allowed.wait_for("work")
    suspend(pid := keyspan.hub_pid())
    release.set()
    unread = assistant.start_call("work", {"number": 2})
    too_big_for_the_socket = assistant.start_call("work", {"number": 3, "text": "x" * (8 << 20)})
    request = control.submit(SetRules("demo", {}))

    for call in (sent, unread):
        assert error_of(call)["code"] == HUB_STOPPED
        assert "may or may not have run" in error_of(call)["message"]
        assert_says_so(error_of(call)["message"])
    assert_says_so(error_of(too_big_for_the_socket)["message"])
    assert_says_so(str(request.exception(PATIENCE)))

    psutil.Process(pid).resume()
    wait_until(lambda: "result" in assistant.request("ping"))
    assert text_of(assistant.call("work", {"number": 4})) == "done"
    numbers = [arguments["number"] for arguments in allowed.calls("work")]
    assert numbers == [1, 4] if sys.platform == "linux" else numbers in ([1, 4], [1, 2, 4])
    assert (assistant.unclaimed, keyspan.hub_pid()) == ([], pid)


def test_stop_kills_a_hub_that_hangs_and_no_other_process(keyspan):
    assert subprocess.check_output([sys.executable, "-c", HUB_THAT_HANGS]) == b"ready\n"
    os.kill(pid := keyspan.hub_pid(), signal.SIGUSR1)
    with running([sys.executable, "-c", "input()"], stdin=subprocess.PIPE, cwd=keyspan.home) as bystander:
        (keyspan.home / "run" / "hub.pid").write_text(f"{bystander.pid}\n")
        assert "was not responding" in keyspan.run("hub", "stop").stderr
        assert (has_ended(pid), bystander.poll()) == (True, None)


def test_a_slow_call_a_sleeping_machine_and_a_last_refresh_are_all_waited_for(keyspan, allowed, provider, tmp_path):
    """A second hub, which is suspended throughout, shows when a silent hub would have been given up."""

    def outlast_the_timeouts():
        other = {"KEYSPAN_HOME": str(tmp_path)}
        suspended = keyspan.bridge("--all", env=other)
        suspended.handshake()
        pid = json.loads(keyspan.run("hub", "status", "--json", env=other).stdout)["pid"]
        suspend(pid)
        try:
            assert_says_so(error_of(suspended.start("ping"))["message"])
            keyspan.run("list", env=other, code=1)
        finally:
            psutil.Process(pid).kill()

    release = threading.Event()
    allowed.on["work"] = lambda _: release.wait(4 * PATIENCE) and text_result("done")
    awake, asleep = keyspan.assistant("demo"), keyspan.assistant("demo")
    calls = awake.start_call("work"), asleep.start_call("work")
    allowed.wait_for("work", 2)
    suspend(asleep.process.pid)
    outlast_the_timeouts()
    psutil.Process(asleep.process.pid).resume()
    release.set()
    assert list(map(text_from, calls)) == ["done", "done"]

    keyspan.connect(provider, "signed-in")
    assistant, pid = keyspan.assistant("signed-in"), keyspan.hub_pid()
    answer_the_refresh = threading.Event()

    async def hold(_):
        await asyncio.to_thread(answer_the_refresh.wait, 4 * PATIENCE)

    provider.fail("refresh_token", hold, times=1)
    provider.store.expire_access_tokens()
    assistant.start_call("echo", {"text": "hi"})
    wait_until(lambda: provider.seen("refresh_token"))
    with running([executable("keyspan"), "hub", "stop"]) as first:
        wait_until(lambda: not keyspan.hub_pid(), "the hub to stop listening")
        with running([executable("keyspan"), "hub", "stop"]) as second:
            outlast_the_timeouts()
            assert (first.poll(), second.poll(), has_ended(pid)) == (None, None, False)
            answer_the_refresh.set()
            assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (0, 0)
    assert_works(assistant)
    assert (provider.store.refreshes, provider.store.replays) == (1, 0)
