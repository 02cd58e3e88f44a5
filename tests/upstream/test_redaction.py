"""A credential that a server quotes reaches no assistant. The `keyspan` fixture searches every output for it."""

import json
from urllib.parse import quote

import pytest

from keyspan.ipc.requests import Add
from keyspan.model import Options, Secrets
from tests.support.assistant import error_of, text_from
from tests.support.server import text_result
from tests.support.waiting import PATIENCE

KEY = "sk-live/0123456789abcdef+XYZ="
TENANT = "3f2c9a7e-tenant-0001"


@pytest.fixture
def assistant(keyspan, server, version):
    keyspan.secrets.add("0123456789abcdef")
    keyspan.ask(Add(server.url, Options(name="demo"), Secrets(api_key=KEY, headers={"X-Tenant": TENANT})))
    return keyspan.assistant("demo", version=version)


def streamed(exchange):
    exchange.stream().notify("notifications/message", {"level": "debug", "data": f"auth={KEY[:20]}"})
    exchange.notify("notifications/progress", {"progressToken": 1, "progress": 1, "message": KEY})
    exchange.event(exchange.result(text_result("done"))).end()


QUOTES = {
    "as an object's key": lambda exchange: exchange.refuse(200, -32000, "No", data={KEY: "unknown"}),
    "in an HTTP error": lambda exchange: exchange.refuse(422, -32000, f"Bad token {KEY}"),
    "in an error over 1 MiB": lambda exchange: exchange.refuse(200, -32000, "x" * (2 << 20) + KEY),
    "in a redirect's path": lambda exchange: exchange.reply(302, headers={"Location": f"/in/{quote(KEY, safe='')}"}),
    "in notifications": streamed,
    "in a result": lambda _: text_result(f"Your token is {KEY}"),
    "escaped twice": lambda _: text_result(json.dumps({"token": KEY}).replace("/", "\\/").replace("+", "\\u002B")),
}


@pytest.mark.parametrize("quote", QUOTES)
def test_a_quoted_credential_is_hidden(server, assistant, quote):
    server.on["echo"] = QUOTES[quote]
    assistant.start_call("echo").result(PATIENCE)
    said = b"".join(assistant.lines).decode()
    assert "…" in said
    assert "sk-live" not in said


def test_a_result_keeps_a_tenants_id_and_another_token_that_starts_alike(server, assistant):
    text = f"{TENANT} {KEY[:18]}other"
    assert text_from(assistant.start_call("echo", {"text": text})) == text
    server.on["echo"] = lambda exchange: exchange.refuse(200, -32000, text)
    assert error_of(assistant.start_call("echo"))["message"] == "… …"
