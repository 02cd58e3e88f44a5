"""An assistant's start, against a server that wants a sign-in."""

from keyspan.ipc.requests import Revoke
from tests.support.assistant import LEGACY, MODERN, error_of
from tests.support.waiting import PATIENCE


def test_the_handshake_does_not_wait_for_sign_in_and_the_first_list_does(keyspan, provider, browser):
    browser.action = "stall"
    keyspan.control()  # It lends the hub its browser.
    assistant = keyspan.bridge(provider.url, version=MODERN)
    assert error_of(assistant.start("server/discover"))["code"] == -32601
    assistant.version = LEGACY
    assert assistant.handshake()["serverInfo"]["name"] == "local"  # The connection's name stands in for the server's.
    first_list = assistant.start("tools/list")
    tab = browser.tab()
    assert not first_list.done()
    assert provider.seen("/token") == []
    tab.finish()
    assert "echo" in [tool["name"] for tool in first_list.result(PATIENCE)["result"]["tools"]]
    assert len(browser.tabs) == 1


def test_a_first_list_that_cannot_wait_any_longer_is_empty_and_a_change_follows(keyspan, provider, browser):
    browser.action = "stall"
    keyspan.restart_hub(user_wait=0.5)
    keyspan.control()
    assistant = keyspan.assistant(provider.url)
    assert assistant.tools() == {}
    browser.tab().finish()
    assistant.notified("notifications/tools/list_changed")
    assert "echo" in assistant.tools()


def test_saved_lists_stand_in_while_signed_out_and_open_no_tab(keyspan, provider, browser):
    keyspan.connect(provider)
    tools = keyspan.assistant("demo").tools()
    keyspan.ask(Revoke("demo"))
    assert keyspan.assistant("demo", capabilities={"roots": {}}).tools() == tools
    assert len(browser.tabs) == 1
