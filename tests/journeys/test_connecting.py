import json

from starlette.responses import JSONResponse

from keyspan.ipc.views import State
from tests.support.assistant import text_of


def test_the_command_line_covers_a_connections_whole_life(keyspan, provider):
    keyspan.run("add", provider.url, "--name", "notes")
    assert not provider.requests

    keyspan.run("connect", "notes")
    listing = keyspan.run("list").stdout
    assert all(word in listing for word in ("notes", "connected", "mcp"))
    assert "delete_note" in keyspan.run("tools", "notes").stdout
    assert keyspan.run("call", "notes", "echo", '{"text": "hi"}').stdout.strip() == "hi"

    note = {"space_id": "team", "title": "Plan"}
    assert "nobody to ask" in keyspan.run("call", "notes", "add_note", json.dumps(note), code=1).stderr
    keyspan.run("rule", "notes", "add_*", "allow")
    keyspan.run("call", "notes", "add_note", json.dumps(note))
    assert provider.calls("add_note") == [note]

    keyspan.run("remove", "notes")
    assert keyspan.json("list") == []
    assert [family.revoked for family in provider.store.families] == [True]


def test_the_browser_is_sent_with_pkce_state_and_resource_and_comes_back_on_loopback(keyspan, provider, browser):
    keyspan.connect(provider)
    query = browser.tab().query
    assert (query["code_challenge_method"], query["resource"]) == ("S256", provider.url)
    assert len(query["state"]) >= 16
    assert browser.tab().page().url.startswith("http://127.0.0.1:")


def test_a_token_that_cannot_list_tools_is_not_kept(keyspan, provider, browser, keychain):
    provider.fail(
        lambda request: request.matches("tools/list") and "authorization" in request.headers,
        JSONResponse({"error": "forbidden"}, 403),
    )
    assert "tools" in keyspan.run("connect", provider.url, "--name", "demo", code=1).stderr
    assert "not connected" in browser.tab().page().text.lower()
    assert keyspan.connection().state is not State.CONNECTED
    assert provider.secrets
    assert not keychain.holding(provider.secrets)


def test_a_bridge_needs_only_home_and_path_and_starts_the_hub(keyspan, provider, browser, keychain):
    keyspan.connect(provider)
    keyspan.stop_hub()
    assistant = keyspan.assistant("demo", env={"KEYSPAN_HOME": None})
    assert text_of(assistant.call("echo", {"text": "hi"})) == "hi"
    assert len(browser.tabs) == 1


def test_bridges_given_a_new_url_at_once_share_one_sign_in(keyspan, provider, browser):
    assistants = [keyspan.bridge(provider.url, env={"BROWSER": browser.command}) for _ in range(5)]
    for assistant in assistants:
        assistant.handshake()
    for assistant in assistants:
        assert text_of(assistant.call("echo", {"text": "hi"})) == "hi"
    assert (len(browser.tabs), len(provider.store.clients), len(keyspan.json("list"))) == (1, 1, 1)


def test_a_tool_not_marked_read_only_is_refused_when_nobody_can_be_asked(keyspan, provider):
    keyspan.connect(provider)
    assistant = keyspan.assistant("demo")
    for tool in ("add_note", "delete_note", "sort_notes"):
        result = assistant.call(tool, {"space_id": "team", "title": "Welcome"})
        assert result["isError"]
        assert "nobody to ask" in text_of(result)
    assert not provider.seen("tools/call")
