"""Saved lists, and a start that waits for nobody."""

import itertools
import sqlite3
import threading
from contextlib import closing

import pytest

from keyspan.ipc.requests import Connect, ListTools
from tests.support.assistant import LEGACY, MODERN, assert_works, error_of
from tests.support.server import READS, tool
from tests.support.waiting import PATIENCE, wait_until

CHANGED = "notifications/tools/list_changed"


def hold_back(server, what):
    """Until the event that it returns is set."""
    release = threading.Event()
    server.on[what] = lambda exchange: release.wait(PATIENCE) and server.usual(exchange)
    return release


def age_the_lists(relay, seconds):
    relay.keyspan.stop_hub()
    with closing(sqlite3.connect(relay.keyspan.home / "state.sqlite")) as database, database:
        database.execute("UPDATE lists SET checked = checked - ?", [seconds])


def listen(assistant):
    if assistant.version == MODERN:
        assistant.start("subscriptions/listen", {"notifications": {"toolsListChanged": True}})


def test_a_fresh_list_is_served_while_the_server_is_asked_and_a_change_is_announced(relay, server, version):
    relay.assistant(server, version).close()
    server.tools.append(tool("new"))
    release = hold_back(server, "tools/list")
    assistant = relay.bridge(server, version)
    assistant.handshake()
    assert list(assistant.tools()) == ["echo", "work"]
    listen(assistant)
    server.wait_for("tools/list", 2)
    release.set()
    assistant.notified(CHANGED)
    assert "new" in assistant.tools()


def test_a_list_that_is_still_true_is_checked_and_not_announced(relay, server):
    relay.assistant(server).close()
    assistant = relay.assistant(server)
    server.wait_for("tools/list", 2)
    assert_works(assistant)
    assert assistant.notifications == []


def test_the_servers_word_ends_a_lists_freshness_and_is_passed_on_once(relay, server):
    assistant = relay.assistant(server)
    server.tools.append(tool("new"))
    server.stream().notify(CHANGED)
    assistant.notified(CHANGED)
    assert "new" in assistant.tools()
    assert_works(assistant)
    assert len(assistant.notified(CHANGED)) == 1


def test_a_change_that_one_listing_shows_holds_for_every_assistants_next_call(relay, server, version):
    assistant = relay.assistant(server, version)
    relay.keyspan.ask(ListTools(relay.name(server)))
    server.tools = [tool("echo", READS)]
    relay.keyspan.ask(ListTools(relay.name(server)))
    assert "no tool named 'work'" in str(assistant.start_call("work").result(PATIENCE))
    assert not server.seen("work")


def test_a_list_that_differs_each_time_is_not_asked_for_again_and_again(relay, server):
    numbers = itertools.count()
    server.on["tools/list"] = lambda _: {"tools": [tool("echo", READS, description=str(next(numbers)))]}
    assistants = [relay.assistant(server) for _ in range(2)]
    for assistant in assistants * 10:
        assert_works(assistant)
    assert len(server.seen("tools/list")) < 10


@pytest.mark.parametrize(("age", "is_fresh"), [(270, True), (301, False)])
def test_a_list_is_fresh_for_five_minutes_and_served_without_waiting(relay, server, version, age, is_fresh):
    relay.assistant(server, version).close()
    age_the_lists(relay, age)
    relay.keyspan.restart_hub(list_wait=PATIENCE)
    server.tools.append(tool("new"))
    assistant = relay.bridge(server, version)
    assistant.handshake()
    assert ("new" not in assistant.tools()) == is_fresh
    relay.keyspan.stop_hub()


@pytest.mark.parametrize("trouble", ["down", "silent", "failing"])
def test_saved_answers_stand_in_after_a_restart_and_the_truth_follows(relay, server, version, trouble):
    first = relay.bridge(server, version)
    saved = first.handshake(), first.tools(), first.result("prompts/list")["prompts"]
    first.close()
    age_the_lists(relay, 86400)
    relay.keyspan.restart_hub(list_wait=0.2)
    back = threading.Event()
    if trouble == "down":
        server.stop()
    elif trouble == "silent":
        server.before = lambda _: back.wait(PATIENCE)
    else:
        server.before = lambda exchange: back.is_set() or exchange.reply(503)
    assistant = relay.bridge(server, version)
    assert (assistant.handshake(), assistant.tools(), assistant.result("prompts/list")["prompts"]) == saved
    listen(assistant)
    server.tools.append(tool("new"))
    server.start() if trouble == "down" else back.set()
    assistant.notified(CHANGED)
    relay.keyspan.stop_hub()


def test_each_version_and_set_of_capabilities_has_a_list_of_its_own(relay, server):
    kinds = [(LEGACY, {}), (LEGACY, {"sampling": {}}), ("2025-03-26", {}), (MODERN, {})]
    relay.keyspan.restart_hub(other_list_wait=PATIENCE)
    for number, (version, capabilities) in enumerate(kinds):
        server.tools = [tool(f"kind-{number}")]
        assistant = relay.bridge(server, version, capabilities=capabilities)
        assistant.handshake()
        assert list(assistant.tools()) == [f"kind-{number}"]
        assistant.close()
    relay.keyspan.stop_hub()
    server.stop()
    for number, (version, capabilities) in enumerate(kinds):
        assert list(relay.assistant(server, version, capabilities=capabilities).tools()) == [f"kind-{number}"]


def test_the_list_from_connect_serves_any_kind_of_assistant_when_the_server_is_slow(relay, server):
    relay.keyspan.ask(Connect(relay.name(server)))
    server.before = server.ignore
    assistant = relay.bridge(server, "2025-03-26", capabilities={"roots": {}})
    assistant.request("ping")
    result = assistant.handshake()
    assert server.is_awaited()
    assert (result["protocolVersion"], result["serverInfo"]["name"]) == ("2025-03-26", "scripted")
    assert list(assistant.tools()) == ["echo", "work"]


def test_with_nothing_saved_a_slow_server_is_promised_everything_and_lacks_nothing(relay, server):
    server.capabilities = {"tools": {}}
    release = hold_back(server, "initialize")
    assistant = relay.bridge(server, "2025-06-18")
    assistant.request("ping")
    result = assistant.handshake()
    assistant.result("logging/setLevel", {"level": "debug"})
    assert not server.wait_for("initialize").has_replied
    assert result["protocolVersion"] == "2025-06-18"
    assert result["capabilities"] == {name: {"listChanged": True} for name in ("tools", "prompts", "resources")}
    first_list = assistant.start("tools/list")
    release.set()
    assert first_list.result(PATIENCE)["result"] == {"tools": server.tools}
    assert assistant.result("resources/list") == {"resources": []}
    assert (len(server.seen("initialize")), len(server.seen("logging/setLevel"))) == (1, 1)


def test_with_nothing_saved_the_era_of_a_slow_server_is_not_guessed(relay, server):
    server.before = server.ignore
    assistant = relay.bridge(server, MODERN)
    assert error_of(assistant.start("server/discover"))["code"] == -32601
    assert server.is_awaited()


def test_list_changed_is_offered_with_each_list_that_the_server_has(relay, server, version):
    server.capabilities = {"tools": {"future": 1}, "resources": {"listChanged": False}, "logging": {}}
    assert relay.bridge(server, version).handshake()["capabilities"] == {
        "tools": {"future": 1, "listChanged": True},
        "resources": {"listChanged": True},
        "logging": {},
    }


def test_tools_come_as_one_page_and_other_lists_keep_their_pages(relay, server, version):
    def paged(member):
        def page(exchange):
            number = int(exchange.params.get("cursor", 0))
            return {member: [tool(f"item-{number}")]} | ({"nextCursor": str(number + 1)} if number < 2 else {})

        return page

    server.on = {"tools/list": paged("tools"), "prompts/list": paged("prompts")}
    assistant = relay.assistant(server, version)
    assert list(assistant.tools()) == ["item-0", "item-1", "item-2"]
    assert "nextCursor" not in assistant.result("tools/list")
    assert assistant.result("prompts/list")["nextCursor"] == "1"
    assert assistant.result("prompts/list", {"cursor": "2"})["prompts"] == [tool("item-2")]


def test_a_cursor_that_goes_round_in_circles_ends_the_list(relay, server):
    server.on["tools/list"] = lambda _: {"tools": server.tools, "nextCursor": "again"}
    assert relay.assistant(server).result("tools/list") == {"tools": server.tools}


def test_what_the_server_says_during_the_handshake_waits_for_its_end(relay, server):
    assistant = relay.bridge(server)
    assistant.result("initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": assistant.info})
    server.stream().notify("notifications/message").event({"jsonrpc": "2.0", "id": 0, "method": "ping"})
    assistant.result("ping")
    assert assistant.notifications == []
    assistant.notify("notifications/initialized")
    wait_until(lambda: assistant.notifications and server.seen("answer"))


def test_a_server_that_says_a_great_deal_during_the_handshake_is_not_held_back(relay, server):
    assistant = relay.bridge(server)
    assistant.result("initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": assistant.info})
    for _ in range(2000):
        server.stream().notify("notifications/message", {"data": "x" * 1000})
    wait_until(lambda: len(assistant.notifications) == 2000)
