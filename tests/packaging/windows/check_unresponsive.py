"""A suspended hub, as a Windows process behind a named pipe."""

import psutil
import pytest

from keyspan.errors import HubUnresponsive
from keyspan.ipc.client import Client
from keyspan.ipc.requests import About, CallTool
from keyspan.ipc.stopping import find_hub, stop_hub
from tests.support.installation import has_ended
from tests.support.waiting import wait_until


def test_clients_time_out_and_stopping_ends_it(keyspan):
    with Client() as attached:
        psutil.Process(pid := attached.ask(About()).pid).suspend()
        with pytest.raises(HubUnresponsive):
            attached.ask(CallTool("notes", "more than the pipe holds", " " * (8 << 20)))
    for _ in range(2):  # The first takes the pipe's one free instance, and the second finds it busy.
        with pytest.raises(HubUnresponsive):
            Client()

    assert find_hub().pid == pid
    assert stop_hub() == "The hub has stopped."
    wait_until(lambda: has_ended(pid), "the hub to exit")
