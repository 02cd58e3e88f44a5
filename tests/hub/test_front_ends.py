"""With a display, the hub starts the real tray app to ask."""

import psutil
import pytest

from keyspan.ipc.requests import ShowWindow
from keyspan.model import Choice
from tests.support.assistant import refusal
from tests.support.programs import linux_only
from tests.support.waiting import wait_until

pytestmark = [linux_only, pytest.mark.process]


@pytest.fixture(autouse=True)
def _patient_hub(keyspan):
    """A busy machine starts Qt slowly. And a call that sits out this wait fails its test."""
    keyspan.restart_hub(tray_start=600)


def test_the_hub_starts_one_tray_app_for_the_calls_that_wait(keyspan, display, guarded):
    assistant = keyspan.assistant("demo", capabilities={"elicitation": {}})
    onlooker = keyspan.control()
    assistant.call("read")
    assert not keyspan.ask(ShowWindow())

    calls = [assistant.start_call("write") for _ in range(2)]
    onlooker.prompts(2)

    [tray] = psutil.Process(keyspan.hub_pid()).children()
    assert "keyspan-tray" in " ".join(tray.cmdline())
    assert keyspan.ask(ShowWindow())
    assistant.cancel(calls[0])
    assert onlooker.decide(calls[1], Choice.ONCE) == "ran"
    assert assistant.server_requests == []
    tray.kill()
    wait_until(lambda: not keyspan.ask(ShowWindow()))


def test_a_tray_app_that_cannot_start_is_nobody_to_ask(keyspan, add_server, monkeypatch):
    monkeypatch.setenv("WAYLAND_DISPLAY", str(keyspan.folder / "no-compositor"))
    add_server()
    assistant = keyspan.assistant("demo")

    for _ in range(2):
        assert "nobody to ask" in refusal(assistant.call("write"))
