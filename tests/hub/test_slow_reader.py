"""A bridge that stops reading slows only itself."""

import threading
import time

import psutil
import pytest

from tests.support.assistant import assert_works, text_from
from tests.support.programs import linux_only
from tests.support.server import encoded, text_result
from tests.support.waiting import wait_until

pytestmark = [linux_only, pytest.mark.process]
MIB = 1 << 20


class Stuck:
    """An assistant that has stopped reading, and a hub whose memory is measured from then on."""

    def __init__(self, relay, server):
        relay.keyspan.restart_hub()
        self.assistant, self._neighbour = relay.assistant(server), relay.assistant(server)
        self.reading = threading.Event()
        self.assistant.lines = _Blocking(self.reading)
        self._relay, self._baseline = relay, relay.peak_memory()

    def growth(self):
        """Wait until the hub has nothing more that it will do, and return by how many MiB it has grown."""
        hub = psutil.Process(self._relay.keyspan.hub_pid())

        def is_idle():
            before = hub.cpu_times()
            time.sleep(0.3)
            return hub.cpu_times() == before

        wait_until(is_idle, "the hub to come to rest")
        assert_works(self._neighbour)
        print(f"The hub grew by {(growth := self._relay.peak_memory() - self._baseline)} MiB")
        return growth


class _Blocking(list):
    """Holds up the assistant's reader at its next line, and keeps none."""

    def __init__(self, reading):
        self.append = lambda _: reading.wait()


@pytest.fixture
def stuck(relay, server):
    stuck = Stuck(relay, server)
    yield stuck
    stuck.reading.set()


@pytest.mark.parametrize("streamed", [False, True], ids=["body", "event"])
def test_large_results_wait_at_the_server(server, stuck, streamed):
    def work(exchange):
        exchange.stream() if streamed else exchange.stream({})
        head, tail = encoded(exchange.result(text_result("|"))).split(b"|")
        for piece in [b"data: " * streamed + head, *[filler] * 4, tail + b"\n\n"]:
            exchange.write(piece)
        exchange.end()

    filler, server.on["work"] = b"x" * MIB, work
    calls = [stuck.assistant.start_call("work") for _ in range(64)]
    assert stuck.growth() < 128
    stuck.reading.set()
    assert {len(text_from(call)) for call in calls} == {4 * MIB}


def test_a_flood_of_notifications_waits_at_the_server_and_none_is_lost(server, stuck):
    def flood():
        for number in range(4000):
            stream.notify("notifications/message", {"number": number, "data": "x" * 30_000})

    stream = server.stream()
    threading.Thread(target=flood, daemon=True).start()
    assert stuck.growth() < 20
    stuck.reading.set()
    wait_until(lambda: len(stuck.assistant.notifications) == 4000)
    assert [sent["params"]["number"] for sent in stuck.assistant.notifications] == list(range(4000))


def test_an_answer_is_kept_though_its_connection_breaks_while_it_waits(server, stuck):
    def work(exchange):
        exchange.stream()
        for size in (0, 4, 4):  # One to stop the assistant, one the bridge, and one the hub.
            exchange.notify("notifications/message", {"data": "x" * size * MIB})
        at_rest.wait()
        exchange.event(exchange.result(text_result("kept"))).drop()

    server.on["work"], at_rest = work, threading.Event()
    call = stuck.assistant.start_call("work")
    stuck.growth()
    at_rest.set()
    stuck.growth()
    stuck.reading.set()
    assert text_from(call) == "kept"


def test_an_assistant_that_writes_without_reading_is_held_back(server, stuck):
    calls, text = [], "x" * MIB
    writer = threading.Thread(
        target=lambda: calls.extend(stuck.assistant.start_call("echo", {"text": text}) for _ in range(160))
    )
    writer.start()
    assert stuck.growth() < 128
    assert writer.is_alive()
    stuck.reading.set()
    writer.join()
    assert all(text_from(call) == text for call in calls)
