import asyncio
import os

import psutil
import pytest

from keyspan.bridge.orphans import HUB_STOPPED
from keyspan.demo.notes import READ_ONLY
from keyspan.ipc.frames import MAX_MESSAGE
from tests.support.assistant import LEGACY, MODERN, text_of
from tests.support.waiting import PATIENCE, wait_until


@pytest.fixture(autouse=True)
def connected(keyspan, provider):
    @provider.mcp.tool(annotations=READ_ONLY)
    async def hang() -> None:
        await asyncio.Event().wait()

    keyspan.connect(provider)


def start_hanging_call(assistant, provider):
    answer = assistant.start_call("hang")
    wait_until(lambda: provider.calls("hang"))
    return answer


def assert_works(assistant):
    assert text_of(assistant.call("echo", {"text": "hi"})) == "hi"


@pytest.mark.parametrize("version", [LEGACY, MODERN])
def test_the_hubs_death_fails_the_call_in_flight_and_the_next_one_works(keyspan, provider, version):
    assistant = keyspan.assistant("demo", version=version)
    answer = start_hanging_call(assistant, provider)
    keyspan.kill_hub()
    assert answer.result(PATIENCE)["error"]["code"] == HUB_STOPPED
    assert_works(assistant)
    assert len(provider.calls("hang")) == 1
    assert assistant.unclaimed == []


def test_the_bridge_exits_when_stdin_closes_whatever_is_in_flight(keyspan, provider):
    assistant = keyspan.assistant("demo")
    start_hanging_call(assistant, provider)
    assert assistant.close() == 0


def test_the_hub_is_out_of_reach_of_an_assistant_that_kills_its_bridges_process_group(keyspan):
    keyspan.stop_hub()
    first = keyspan.assistant("demo")
    assert psutil.Process(first.process.pid).children(recursive=True) == []
    assert os.getpgid(keyspan.hub_pid()) != os.getpgid(first.process.pid)


def test_blank_lines_and_crlf_are_accepted(keyspan):
    assistant = keyspan.assistant("demo")
    assistant.send_raw(b'\r\n \n{"jsonrpc":"2.0","id":"raw","method":"ping"}\r\n')
    assert assistant.next_unclaimed() == {"jsonrpc": "2.0", "id": "raw", "result": {}}


def test_a_message_over_the_limit_is_refused_and_the_next_one_works(keyspan):
    assistant = keyspan.assistant("demo")
    refusal = assistant.start_call("echo", {"text": "x" * MAX_MESSAGE}).result(PATIENCE)
    assert "64 MiB" in refusal["error"]["message"]
    assert_works(assistant)
