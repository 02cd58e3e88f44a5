"""Servers that take their key in the URL. `keyspan` fails a test if one reaches a file, a log or any output."""

from urllib.parse import quote

import pytest

from keyspan.system.programs import executable
from tests.support.assistant import assert_works, error_of

FIRST, SECOND = "first-key-0123456789", "second/key+0123456789"


@pytest.fixture
def server(server, issuers):
    """Like Starlette, it redirects a URL without its last slash, query and all."""
    server.secrets, server.key = [FIRST, SECOND, quote(SECOND, safe="")], FIRST

    def check(exchange):
        path, mark, query = exchange.path.partition("?")
        if not path.endswith("/"):
            exchange.reply(307, headers={"Location": f"{path}/{mark}{query}"})
        elif quote(server.key, safe="") not in exchange.path or "Authorization" in exchange.headers:
            exchange.reply(401)

    server.before = check
    issuers.append(server)
    return server


def test_a_pasted_key_goes_to_the_keychain_and_can_be_replaced(keyspan, server, version):
    keyspan.run("connect", f"{server.url}?tools=all&apiKey={FIRST}", "--name", "demo")
    assert keyspan.connection().url == f"{server.url}?tools=all&apiKey={{key}}"
    keyspan.stop_hub()
    assistant = keyspan.assistant("demo", version=version)
    assert_works(assistant)
    server.key = SECOND
    keyspan.run("connect", "demo", "--api-key", stdin=SECOND)
    assert_works(assistant)


def test_a_slot_can_be_in_the_path(keyspan, server):
    url = server.url.replace("/mcp", "/s/{key}/mcp")
    assert "needs a key" in keyspan.run("connect", url, "--name", "demo", code=1).stderr
    keyspan.run("connect", url, "--name", "demo", "--api-key", stdin=FIRST)
    assert_works(keyspan.assistant("demo"))
    assert server.seen("echo")[0].path == f"/s/{FIRST}/mcp/"


def test_an_error_that_quotes_the_url_does_not_give_the_key_away(keyspan, server):
    server.on["echo"] = lambda exchange: exchange.refuse(200, -32000, f"No luck at {exchange.path}")
    server.key = SECOND
    keyspan.run("add", f"{server.url}?token={quote(SECOND)}", "--name", "demo")
    assert error_of(keyspan.assistant("demo").start_call("echo"))["message"] == "No luck at /mcp/?token=…"


def test_the_bridge_does_not_save_a_url_that_holds_a_key(keyspan, server):
    done = keyspan.run(f"{server.url}?token={FIRST}", program=executable("keyspan-bridge"), code=1)
    assert "holds a key" in done.stderr
    assert keyspan.json("list") == []


@pytest.mark.parametrize(("option", "words"), [("--oauth", "cannot be combined"), ("--api-key", "holds a key already")])
def test_a_second_way_to_sign_in_is_refused(keyspan, server, option, words):
    assert words in keyspan.run("add", f"{server.url}?token={FIRST}", option, stdin=SECOND, code=1).stderr
    assert keyspan.json("list") == []
