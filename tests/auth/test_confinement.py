"""A credential goes only to its own origin, and shows nowhere. The `keyspan` fixture searches for it at the end."""

import pytest
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse

from keyspan.errors import Problem
from keyspan.ipc.requests import Connect
from keyspan.model import AuthMethod, Options, Secrets
from tests.auth.faults import RESOURCE_METADATA, Hold, change_metadata
from tests.support.assistant import text_of

KEY = "key-0123456789abcdefghijklmnop"
HI = {"text": "hi"}


@pytest.mark.parametrize("address", ["file:///etc/hostname", "javascript:alert(1)", "ftp://127.0.0.1/authorize"])
async def test_only_a_secure_link_is_opened(provider, direct, browser, address):
    change_metadata(provider, authorization_endpoint=address)
    with pytest.raises(Problem, match="metadata is at fault"):
        await direct.connect(provider)
    assert not browser.tabs


def test_shell_syntax_in_a_link_is_not_run(keyspan, provider, browser):
    link = f"{provider.origin}/authorize?x=$(touch${{IFS}}ran);`touch${{IFS}}ran`"
    change_metadata(provider, authorization_endpoint=link)
    keyspan.run("connect", provider.url)
    assert browser.tab().query["x"] == link.partition("=")[2]
    assert not list(keyspan.folder.rglob("ran"))


def test_neither_a_token_nor_a_refresh_token_follows_a_redirect_elsewhere(provider, providers, assistant):
    other = providers()
    provider.fail("tools/call", RedirectResponse(other.url, 307), 1)
    assert "error" in assistant.start_call("echo", HI).result(30)
    provider.fail("/token", RedirectResponse(f"{other.origin}/token", 307))
    provider.store.expire_access_tokens()
    assistant.start_call("echo", HI).result(30)
    assert provider.seen("refresh_token")
    assert not other.requests


def test_a_token_does_not_follow_a_connection_that_is_edited_to_another_origin(
    keyspan, provider, providers, assistant, browser
):
    other, browser.action = providers(), "deny"
    keyspan.config.write_text(keyspan.config.read_text().replace(provider.url, other.url))
    assert assistant.call("echo", HI)["isError"]
    assert other.seen("/mcp")
    assert not other.seen(lambda request: "authorization" in request.headers)


def test_a_late_401_from_the_old_origin_does_not_fetch_the_new_origins_token(keyspan, provider, providers, assistant):
    other, hold = providers(), Hold()

    async def refuse_late(request):
        await hold.wait(request)
        return PlainTextResponse("", 401)

    provider.fail("tools/call", refuse_late, 1)
    call = assistant.start_call("echo", HI)
    assert hold.arrived.wait(30)
    keyspan.config.write_text(keyspan.config.read_text().replace(provider.url, other.url))
    keyspan.ask(Connect("demo"))
    hold.release()
    answer = call.result(30)
    sent = {request.headers.get("authorization", "").removeprefix("Bearer ") for request in provider.requests}
    assert sent.isdisjoint(other.secrets)
    assert "did not run" in text_of(answer["result"])


def test_a_secret_header_goes_to_the_server_and_not_to_its_authorization_server(keyspan, provider, providers):
    keyspan.secrets.add(KEY)
    issuer = providers()
    issuer.auth_server.resource, provider.store = provider.url, issuer.store
    provider.fail(RESOURCE_METADATA, JSONResponse({"resource": provider.url, "authorization_servers": [issuer.origin]}))
    keyspan.ask(Connect(provider.url, Options(name="demo", way=AuthMethod.OAUTH), Secrets(headers={"X-Gateway": KEY})))
    issuer.store.expire_access_tokens()
    assert text_of(keyspan.assistant("demo").call("echo", HI)) == "hi"
    assert {request.headers.get("x-gateway") for request in provider.requests} == {KEY}
    assert {request.headers.get("x-gateway") for request in issuer.requests} == {None}


def test_a_key_that_the_server_quotes_in_an_error_is_not_repeated(keyspan, providers):
    provider = providers(keys=[KEY])
    error = {"code": -32000, "message": f"{'Unknown. ' * 19}Key: {KEY}"}
    provider.fail("initialize", lambda seen: JSONResponse({"jsonrpc": "2.0", "id": seen.json["id"], "error": error}), 1)
    provider.fail("/mcp", PlainTextResponse(f"Bad key {KEY}", 400))
    for _ in range(2):
        assert KEY[:16] not in keyspan.run("connect", provider.url, "--api-key", stdin=KEY, code=1).stderr


def test_a_token_that_the_server_quotes_in_a_later_error_is_not_repeated(keyspan, provider, assistant):
    provider.fail("tools/call", lambda seen: PlainTextResponse(f"Bad header {seen.headers['authorization']}", 400))
    assert "400" in assistant.start_call("echo", HI).result(30)["error"]["message"]
    keyspan.assert_clean(provider.secrets)


def test_a_code_that_the_token_endpoint_quotes_is_not_repeated(keyspan, provider, browser):
    def quote(request):
        keyspan.secrets |= {request.form["code"], request.form["code_verifier"]}
        return JSONResponse({"error": "invalid_grant", "error_description": request.body.decode()}, 400)

    provider.fail("/token", quote)
    assert "invalid_grant" in keyspan.run("connect", provider.url, code=1).stderr
    assert not any(secret in browser.tab().page().html for secret in keyspan.secrets)


@pytest.mark.parametrize(("status", "member"), [(200, "error"), (403, "error"), (200, "result")])
def test_a_token_that_the_server_quotes_in_a_json_rpc_error_is_hidden(provider, assistant, status, member):
    def quote(seen):
        text = f"Not allowed: {seen.headers['authorization']}!"
        error = {"code": -32050, "message": text, "data": {"sent": [text], "limit": 5}}
        failure = {"content": [{"type": "text", "text": text}], "isError": True}
        body = {"jsonrpc": "2.0", "id": seen.json["id"], member: error if member == "error" else failure}
        return JSONResponse(body, status)

    provider.fail("tools/call", quote)
    answer = assistant.start_call("echo", HI).result(30)
    hidden = "Not allowed: Bearer …!"
    if member == "error":
        assert answer["error"] == {"code": -32050, "message": hidden, "data": {"sent": [hidden], "limit": 5}}
    else:
        assert text_of(answer["result"]) == hidden
