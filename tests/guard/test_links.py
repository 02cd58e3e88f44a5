import json

import pytest

from keyspan.config.catalog import LinkSource
from keyspan.hub.account import link_card
from keyspan.ipc.requests import Revoke, SetRules, Status
from keyspan.mcp import messages
from keyspan.model import Rule
from tests.support.assistant import wrapped
from tests.support.server import READS, text_result, tool

URL = "https://example.com/embed/bearer-of-this-link"
NEW_YEAR_2030 = 1893456000


def cards(*results):
    source, call = LinkSource(tool="share", expires="ends"), messages.request("tools/call")
    return [card for each in results if (card := link_card("demo", source, messages.result(call, text_result(each))))]


def test_busabases_embed_link_becomes_a_card_and_stays_off_the_disk(keyspan, add_server):
    server = add_server([tool("embed_links_create"), tool("other")], provider="busabase")
    result = text_result({"url": URL, "nodeName": "Roadmap", "expiresAt": "2030-01-01T00:00:00.000Z"})
    server.on = {"embed_links_create": result, "other": result}
    keyspan.ask(SetRules("demo", {"*": Rule.ALLOW}))
    assistant = keyspan.assistant("demo")

    assert assistant.call("embed_links_create") == assistant.call("other") == result
    keyspan.assistant("--all").call(*wrapped("embed_links_create"))

    shown = [(card.connection, card.name, card.url, card.expires_at) for card in keyspan.ask(Status()).links]
    assert shown == [("demo", "Roadmap", URL, NEW_YEAR_2030)] * 2
    assert URL not in json.dumps([keyspan.json("list"), keyspan.json("log")])
    keyspan.ask(Revoke("demo"))
    assert keyspan.ask(Status()).links == []
    keyspan.stop_hub()
    assert not any(URL.encode() in path.read_bytes() for path in keyspan.user_home.rglob("*") if path.is_file())


@pytest.mark.parametrize("url", ["javascript:alert(1)", "file:///etc/passwd", "http://example.com/", "", None, 5])
def test_only_a_secure_web_link_gets_a_card(url):
    assert cards({"url": url}) == []


@pytest.mark.parametrize("written", [NEW_YEAR_2030, NEW_YEAR_2030 * 1000, "2030-01-01T02:00+02:00", "2030-01-01T00:00"])
def test_an_expiry_is_read_however_it_is_written(written):
    assert cards({"url": URL, "ends": written})[0].expires_at == NEW_YEAR_2030


@pytest.mark.parametrize("written", ["soon", None, "9" * 400, "²"])
def test_an_unreadable_expiry_is_left_out(written):
    assert cards({"url": URL, "ends": written})[0].expires_at is None


def test_only_the_newest_cards_are_kept(keyspan, add_server):
    server = add_server([tool("embed_links_create", READS)], provider="busabase")
    server.on["embed_links_create"] = lambda call: text_result(call.params["arguments"])
    assistant = keyspan.assistant("demo")
    for n in range(25):
        assistant.call("embed_links_create", {"url": f"{URL}/{n}"})
    assert [card.url for card in keyspan.ask(Status()).links] == [f"{URL}/{n}" for n in range(24, 4, -1)]
