"""Each mistake gets its cause and its fix, and loses nothing. A traceback fails the test."""

import pytest
from starlette.responses import HTMLResponse, JSONResponse

from tests.support.assistant import text_of


@pytest.mark.parametrize("typed", ["not a url", "http://", "ftp://127.0.0.1/mcp", "http://[::1", "http://127.0.0.1:x/"])
def test_what_is_not_a_url_is_refused_with_an_example(keyspan, typed):
    before = keyspan.config.read_bytes()
    assert "https://" in keyspan.run("add", typed, code=1).stderr
    assert keyspan.config.read_bytes() == before


def test_plain_http_to_another_machine_is_refused(keyspan):
    assert "https" in keyspan.run("add", "http://server.invalid/mcp", code=1).stderr.lower()
    assert keyspan.json("list") == []


def test_a_pasted_url_may_have_white_space_around_it(keyspan, provider):
    keyspan.run("add", f" {provider.url}\r\n", "--name", "demo")
    assert keyspan.connection().url == provider.url


@pytest.mark.parametrize(
    "reply",
    [HTMLResponse("<h1>Welcome</h1>"), JSONResponse({"status": "ok"}), HTMLResponse("<h1>Not found</h1>", 404)],
    ids=["web page", "other API", "not found"],
)
def test_a_server_that_does_not_speak_mcp_is_named_as_such(keyspan, provider, browser, reply):
    provider.fail(lambda _: True, reply)
    told = keyspan.run("connect", provider.url, code=1).stderr
    assert "MCP server" in told
    assert "URL" in told or "address" in told
    assert not browser.tabs


def test_a_server_that_is_down_is_named(keyspan, provider):
    provider.stop()
    assert f"127.0.0.1:{provider.port}" in keyspan.run("connect", provider.url, code=1).stderr


def test_an_unknown_name_gets_the_nearest_known_one(keyspan, provider):
    keyspan.run("add", provider.url, "--name", "notebook")
    for command in ("connect", "tools", "revoke", "remove"):
        told = keyspan.run(command, "notebok", code=1).stderr
        assert "'notebok'" in told
        assert "'notebook'" in told
    bridge = keyspan.bridge("notebok")
    assert bridge.close() == 1
    assert "'notebook'" in bridge.stderr
    assert len(keyspan.json("list")) == 1


@pytest.mark.parametrize(
    ("mistake", "clue"),
    [("[connections.other\n", "line"), ("[settings.proxy]\n", "proxy"), ("[setings]\n", "setings")],
    ids=["syntax", "type", "spelling"],
)
def test_a_mistake_in_the_config_is_located_and_the_file_is_left_alone(keyspan, provider, browser, mistake, clue):
    keyspan.connect(provider)
    keyspan.stop_hub()
    good = keyspan.config.read_text()
    keyspan.config.write_text(good + mistake)

    for arguments in (["list"], ["add", provider.origin + "/second"], ["remove", "demo"]):
        told = keyspan.run(*arguments, code=1).stderr
        assert "config.toml" in told
        assert clue in told
    assert keyspan.config.read_text() == good + mistake

    keyspan.config.write_text(good)
    assert text_of(keyspan.assistant("demo").call("echo", {"text": "hi"})) == "hi"
    assert len(browser.tabs) == 1


def test_a_config_saved_by_notepad_works_and_keeps_its_comments(keyspan, provider):
    keyspan.config.write_text("# Café\n" + keyspan.config.read_text(), encoding="utf-8-sig", newline="\r\n")
    keyspan.run("add", provider.url, "--name", "demo")
    assert keyspan.connection().url == provider.url
    assert "# Café" in keyspan.config.read_text(encoding="utf-8")
