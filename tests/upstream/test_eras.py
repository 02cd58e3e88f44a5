"""Telling which era a server speaks, and the modern era's headers."""

import pytest

from tests.support.assistant import LEGACY, MODERN, assert_works, error_of
from tests.support.server import READS, VERSION_KEY, WRITES, text_result, tool


def marked(header):
    return tool(
        "work", WRITES, schema={"type": "object", "properties": {"at": {"type": "string", "x-mcp-header": header}}}
    )


def test_a_legacy_assistant_is_not_translated_for_a_server_of_both_eras(relay, server):
    assert_works(relay.assistant(server))
    assert server.seen("echo")[0].params == {"name": "echo", "arguments": {"text": "still here"}}


def test_a_modern_assistant_is_sent_back_to_initialize_by_a_legacy_server(relay, servers):
    assistant = relay.bridge(servers("legacy"), MODERN)
    assert error_of(assistant.start("server/discover"))["code"] == -32601
    assistant.version = LEGACY
    assistant.handshake()
    assert_works(assistant)


@pytest.mark.parametrize("hints", [{}, {"ttlMs": 60_000, "cacheScope": "public"}])
def test_discovery_has_the_cache_hints_that_codex_requires_even_if_the_server_omits_them(relay, server, hints):
    server.on["server/discover"] = lambda exchange: server.usual(exchange) | hints
    result = relay.bridge(server, MODERN).handshake()
    assert {key: result.get(key) for key in ("ttlMs", "cacheScope")} == (hints or {"ttlMs": 0, "cacheScope": "private"})


def test_the_era_is_decided_for_each_message(relay, server):
    assistant = relay.assistant(server)
    for assistant.version in (MODERN, LEGACY):
        assert_works(assistant)
    assert [call.headers["MCP-Protocol-Version"] for call in server.seen("echo")] == [MODERN, LEGACY]


def test_a_modern_only_server_is_not_offered_initialize_twice(relay, servers):
    server, arrived = servers("modern"), []
    server.before = lambda exchange: arrived.append(exchange.what)
    for _ in range(2):
        assert_works(relay.assistant(server))
    assert arrived.count("initialize") == 1


def test_an_outage_says_nothing_about_the_era(relay, server):
    usual, server.before = server.before, lambda exchange: exchange.reply(503)
    assert error_of(relay.bridge(server, MODERN).start("server/discover"))["code"] == -32601
    legacy = relay.bridge(server)
    legacy.handshake()
    server.before = usual
    assert_works(legacy)
    assert server.seen("echo")[0].session
    assert relay.bridge(server, MODERN).handshake()["supportedVersions"] == [MODERN]


@pytest.mark.parametrize(("before", "after"), [("legacy", "modern"), ("modern", "legacy")])
def test_a_legacy_assistant_carries_on_when_the_server_changes_era(relay, servers, before, after):
    server = servers(before)
    assistant = relay.assistant(server)
    server.eras = [after]
    assert_works(assistant)
    assert len(server.seen("echo")) == 1


def test_a_refused_handshake_gets_the_servers_own_error(relay, servers):
    server = servers("legacy")
    server.on["initialize"] = lambda exchange: exchange.refuse(200, -32602, "Too old")
    assert error_of(relay.bridge(server).start("initialize", {})) == {"code": -32602, "message": "Too old"}


def test_a_version_that_the_server_lacks_gets_the_servers_list_of_versions(relay, server):
    server.before = lambda exchange: exchange.refuse(400, -32022, "No", data={"supported": [MODERN]})
    discovery = relay.bridge(server, "2099-01-01").start("server/discover")
    assert error_of(discovery)["data"] == {"supported": [MODERN]}


@pytest.mark.parametrize(
    ("method", "params", "name"),
    [
        ("prompts/get", {"name": "greet"}, "greet"),
        ("resources/read", {"uri": "note:é\r\n"}, "=?base64?bm90ZTrDqQ0K?="),
        ("tasks/get", {"taskId": "t-1"}, "t-1"),
        ("future/method", {"name": "x"}, None),
    ],
)
def test_a_modern_request_is_mirrored_in_headers(relay, server, method, params, name):
    relay.assistant(server, MODERN).request(method, params)
    [sent] = server.seen(method)
    assert (sent.headers["Mcp-Method"], sent.headers["Mcp-Name"]) == (method, name)
    assert sent.params["_meta"][VERSION_KEY] == sent.headers["MCP-Protocol-Version"]


def test_a_modern_assistants_notification_needs_no_version(relay, server):
    relay.assistant(server, MODERN).notify("notifications/future", {"a": 1})
    assert server.wait_for("notifications/future").params == {"a": 1}


def test_a_tool_with_an_invalid_header_mark_is_left_out(relay, server):
    server.tools = [tool("echo", READS), marked("has space")]
    assert list(relay.assistant(server, MODERN).tools()) == ["echo"]


def test_a_header_mismatch_lists_the_tools_again_and_retries(relay, servers, version):
    def work(exchange):
        region = exchange.headers["Mcp-Param-Region"]
        return text_result(region) if region else exchange.refuse(400, -32020, "Header mismatch")

    server = servers("modern")
    assistant = relay.assistant(server, version)
    server.tools, server.on["work"] = [marked("Region")], work
    assert assistant.call("work", {"at": "north"})["content"] == text_result("north")["content"]
