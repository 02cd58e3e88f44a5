"""Idle connections stay warm, but no write goes on one that the server may be closing, and none keeps a client out."""

import threading
import time

import psutil
import pytest

from keyspan.ipc.requests import SetRules
from keyspan.model import Rule
from tests.support.assistant import MODERN, assert_works, text_from, text_of
from tests.support.programs import linux_only
from tests.support.server import text_result
from tests.support.waiting import PATIENCE, wait_until


def close_when_idle(server, seconds, headers=None):
    """Drop each request that comes on a connection which has been idle that long, as if the two had crossed."""
    last_used, dropped = {}, []

    def before(exchange):
        if exchange.time - last_used.get(exchange.socket, exchange.time) > seconds:
            dropped.append(exchange)
            exchange.drop()
        last_used[exchange.socket] = exchange.time

    server.before = before
    server.on["work"] = server.on["echo"] = lambda exchange: exchange.answer(text_result("ran"), headers)
    return dropped


def idle_for(server, seconds):
    wait_until(lambda: time.monotonic() - server.exchanges[-1].time > seconds)


def call_together(server, assistant, count):
    """Leave that many idle connections."""
    barrier = threading.Barrier(count)
    server.on["work"] = lambda _: text_result(barrier.wait(PATIENCE))
    assert len({text_from(call) for call in [assistant.start_call("work") for _ in range(count)]}) == count


def test_a_write_takes_a_new_connection_after_a_pause(relay, server, version):
    dropped, assistant = close_when_idle(server, 2), relay.assistant(server, version)
    assistant.call("work")
    idle_for(server, 2)
    assert (text_of(assistant.call("work")), dropped) == ("ran", [])


def test_reads_and_writes_in_quick_succession_keep_their_connection(relay, server):
    assistant = relay.assistant(server, MODERN)
    assistant.call("echo")
    idle_for(server, 2)
    for tool in ("echo", *["work"] * 5):
        assistant.call(tool)
    first, second, *writes = (call.socket for call in server.seen("tools/call"))
    assert first is second
    assert len(set(writes)) < len(writes)


def test_a_read_that_met_a_closing_connection_is_not_repeated_on_another(relay, server):
    assistant = relay.assistant(server, MODERN)
    dropped = close_when_idle(server, 2)
    call_together(server, assistant, 3)
    idle_for(server, 2.5)
    assert (text_of(assistant.call("echo")), len(dropped)) == ("ran", 1)


@pytest.mark.parametrize(("stated", "tool", "is_kept"), [(60, "work", True), (2, "echo", False)])
def test_keep_alive_is_honoured(relay, server, stated, tool, is_kept):
    close_when_idle(server, 600, {"Keep-Alive": f"timeout={stated}, max=100"})
    assistant = relay.assistant(server, MODERN)
    assistant.call(tool)
    idle_for(server, 2)
    assistant.call(tool)
    first, second = server.seen(tool)
    assert (first.socket is second.socket) == is_kept


@linux_only
def test_idle_connections_make_way_for_new_clients_and_a_refresh(keyspan, server, add_server, provider):
    import resource

    keyspan.connect(provider, "signed-in")
    busy = add_server(server.tools)
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    hub = psutil.Process(keyspan.hub_pid())
    assistant, signed_in = keyspan.assistant("demo", version=MODERN), keyspan.assistant("signed-in")
    assert_works(assistant)
    assert_works(signed_in)
    hub.rlimit(resource.RLIMIT_NOFILE, (256, 256))

    call_together(busy, assistant, 250 - hub.num_fds())
    controls = [keyspan.control() for _ in range(150)]
    provider.store.expire_access_tokens()

    assert_works(signed_in)
    assert_works(assistant)
    assert (provider.store.refreshes, keyspan.hub_pid()) == (1, hub.pid)
    assert not any(control.closed.done() for control in controls)
