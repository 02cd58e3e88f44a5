"""A hub that is killed or stopped, and assistants that go away."""

import os
import subprocess

import psutil
import pytest

from keyspan.bridge.orphans import HUB_STOPPED
from keyspan.ipc.requests import SetRules
from keyspan.model import Rule
from keyspan.system.programs import executable
from tests.support.assistant import assert_works, error_of
from tests.support.programs import linux_only
from tests.support.server import Exchange, encoded, tool
from tests.support.waiting import PATIENCE, wait_until

pytestmark = pytest.mark.process
CHANGED = "notifications/tools/list_changed"
PING = encoded({"jsonrpc": "2.0", "id": "é", "method": "ping"}) + b"\n"


@pytest.fixture
def bare_bridge(relay, server, exit_stack):
    def start(**pipes):
        command = [executable("keyspan-bridge"), relay.name(server)]
        bridge = exit_stack.enter_context(subprocess.Popen(command, bufsize=0, stdout=subprocess.PIPE, **pipes))
        exit_stack.callback(bridge.kill)
        return bridge

    return start


def test_a_killed_hub_costs_each_call_in_flight_one_error_and_nothing_more(relay, server):
    server.on["work"] = Exchange.hang
    assistants = [relay.assistant(server, name=f"number {number}") for number in range(3)]
    calls = [assistant.start_call("work") for assistant in assistants for _ in range(5)]
    server.wait_for("work", 15)
    relay.keyspan.kill_hub()
    assert {error_of(call)["code"] for call in calls} == {HUB_STOPPED}
    for assistant in assistants:
        assert_works(assistant)
        assert assistant.unclaimed == assistant.notifications == []
    assert len(server.seen("work")) == 15


def test_a_new_hub_restores_the_handshake_the_log_level_and_subscriptions(relay, server):
    assistant = relay.assistant(server, "2025-06-18", capabilities={"roots": {}})
    assistant.result("logging/setLevel", {"level": "error"})
    assistant.result("resources/subscribe", {"uri": "note:é"})
    for _ in range(2):
        relay.keyspan.kill_hub()
        assert_works(assistant)
    for method in ("initialize", "logging/setLevel", "resources/subscribe"):
        first, *later = (exchange.params for exchange in server.seen(method))
        assert later == [first, first]


def test_a_new_hub_tells_an_assistant_of_lists_that_changed(relay, server):
    assistant = relay.assistant(server)
    relay.keyspan.stop_hub()
    server.tools.append(tool("new"))
    assert_works(assistant)
    assistant.notified(CHANGED)
    relay.keyspan.ask(SetRules(relay.name(server), {"work": Rule.DENY}))
    wait_until(lambda: len(assistant.notified(CHANGED)) == 2)


def test_a_line_that_a_dead_hub_never_got_goes_to_the_next(relay, server, bare_bridge):
    server.on["large"] = lambda _: {"text": "x" * 100_000}
    bridge = bare_bridge(stdin=subprocess.PIPE)
    bridge.stdin.write(PING.replace(b"ping", b"large"))
    bridge.stdout.read(1)  # The bridge is now stuck in writing, and cannot notice the hub's death.
    relay.keyspan.kill_hub()
    bridge.stdin.write(PING)
    bridge.stdout.readline()
    assert b'"result":{}' in bridge.stdout.readline()


def test_the_others_carry_on_when_the_assistant_that_started_the_hub_is_killed(relay, server):
    relay.name(server)
    relay.keyspan.stop_hub()
    first, second = relay.assistant(server), relay.assistant(server)
    pid = relay.keyspan.hub_pid()
    first.process.kill()
    assert server.wait_for("DELETE").session == "session-1"
    assert_works(second)
    assert relay.keyspan.hub_pid() == pid


def test_an_assistant_that_leaves_takes_its_calls_with_it(relay, server, version):
    server.on["work"] = Exchange.hang
    assistant = relay.assistant(server, version)
    assistant.start_call("work")
    running = server.wait_for("work")
    assistant.close()
    wait_until(lambda: running.was_hung_up_on)


def test_the_bridge_exits_on_a_broken_pipe(bare_bridge):
    bridge = bare_bridge(stdin=subprocess.PIPE)
    bridge.stdout.close()
    bridge.stdin.write(PING)
    assert bridge.wait(PATIENCE) == 0


@linux_only
def test_the_bridge_exits_when_stdin_closes_though_the_hub_is_stuck(relay, server, bare_bridge):
    relay.name(server)
    hub = psutil.Process(relay.keyspan.hub_pid())
    hub.suspend()
    try:
        bridge = bare_bridge(stdin=subprocess.PIPE)
        bridge.stdin.close()
        assert bridge.wait(PATIENCE) == 0
    finally:
        hub.resume()


def test_an_empty_non_blocking_pipe_is_not_taken_for_the_end(bare_bridge):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading, "rb") as stdin, open(writing, "wb", buffering=0) as assistant:
        bridge = bare_bridge(stdin=stdin)
        for _ in range(2):
            assistant.write(PING)
            assert b'"result"' in bridge.stdout.readline()


def test_neither_a_stray_print_nor_the_locale_touches_what_the_assistant_reads(relay, server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.addaudithook(lambda event, _: event == 'socket.connect' and print('stray', flush=True))\n"
    )
    relay.name(server)
    locale = {"PYTHONPATH": tmp_path, "PYTHONIOENCODING": "cp1252", "LC_ALL": "C", "PYTHONUTF8": "0"}
    assistant = relay.assistant(server, env=locale)
    server.on["work"] = lambda call: call.reply(200, b'{"id":"raw","result":%b}' % call.body)
    call = '{"id":"raw","method":"tools/call","params":{"name":"work","arguments":{"a":"é世界\u2028\x85"}}}'.encode()
    assistant.send_raw(call + b"\r\n")
    assistant.next_unclaimed()
    assert assistant.lines[-1] == b'{"id":"raw","result":%b}\n' % call
    assert "stray" in assistant.stderr
    assert assistant.unclaimed == []
