"""When a browser tab may open, and what becomes of it."""

import socket
from urllib.parse import urlsplit

import httpx2
import pytest
from starlette.responses import Response

from keyspan.errors import Problem, Refused
from keyspan.ipc.requests import CancelSignIn, Connect, PasteRedirect, Role
from keyspan.ipc.views import Progress, State
from keyspan.limits import Limits
from tests.support.assistant import text_of
from tests.support.waiting import wait_until

HI = {"text": "hi"}


@pytest.fixture
def newcomer(keyspan, provider, browser):
    """Starts an assistant on a URL that has never been used."""
    return lambda: keyspan.assistant(provider.url, env={"BROWSER": browser.command})


def is_listening(tab):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(tab.query["redirect_uri"]).port)) == 0


def test_a_slow_sign_in_outlives_an_assistant_that_restarts_in_a_loop(provider, browser, newcomer):
    browser.action = "stall"
    for _ in range(4):
        assistant = newcomer()
        assistant.start("tools/list")
        browser.tab()
        assistant.close()
    assert "Connected" in browser.tab().finish().text
    assert text_of(newcomer().call("echo", HI)) == "hi"
    assert len(browser.tabs) == len(provider.store.clients) == 1


async def test_a_call_that_outwaits_the_sign_in_says_so_and_the_sign_in_goes_on(provider, direct, browser):
    direct.limits = Limits(user_wait=0)
    await direct.connect(provider)
    provider.store.families[0].revoked = True
    with pytest.raises(Refused, match="waiting for the user"):
        await direct.call("echo", '{"text": "hi"}')
    await direct.hub.sign_ins.attempts[direct.connection].task
    assert await direct.call("echo", '{"text": "hi"}') == "hi"


def test_after_a_denial_only_the_user_opens_another_tab_even_if_the_hub_restarts(keyspan, browser, newcomer):
    browser.action = "deny"
    assert "denied" in newcomer().request("tools/list")["error"]["message"]
    assert "denied" in browser.tab().page().text
    wait_until(lambda: not is_listening(browser.tab()), "the listener to close")
    assert newcomer().call("echo", HI)["isError"]
    keyspan.stop_hub()
    assert newcomer().call("echo", HI)["isError"]
    assert len(browser.tabs) == 1

    browser.action = "consent"
    assert keyspan.ask(Connect("local")).state is State.CONNECTED


def test_a_sign_in_that_cannot_start_gives_the_assistant_the_real_fix(provider, browser, newcomer):
    provider.fail("/register", Response(status_code=403))
    for _ in range(2):
        assert "--client-id" in text_of(newcomer().call("echo", HI))
    assert not browser.tabs


def test_cancel_ends_the_wait_and_closes_the_listener(keyspan, browser, newcomer):
    browser.action = "stall"
    assistant = newcomer()
    call = assistant.start_call("echo", HI)
    assert is_listening(browser.tab())
    keyspan.ask(CancelSignIn("local"))
    assert "cancelled" in text_of(call.result(30)["result"])
    assert not is_listening(browser.tab())
    assert assistant.call("echo", HI)["isError"]
    assert len(browser.tabs) == 1


def test_an_ended_grant_opens_a_tab_for_a_tool_call_and_nothing_else(keyspan, provider, browser):
    keyspan.connect(provider)
    keyspan.stop_hub()
    provider.store.families[0].revoked = True
    keyspan.control(Role.TRAY)
    assistant = keyspan.assistant("demo")
    assert "echo" in assistant.tools()
    assistant.request("prompts/get", {"name": "any"})
    keyspan.run("doctor", "demo", code=1)
    assert (keyspan.connection().state, len(browser.tabs)) == (State.EXPIRED, 1)

    assert text_of(assistant.call("echo", HI)) == "hi"
    assert len(browser.tabs) == 2


def test_a_callback_with_the_wrong_state_is_ignored_and_a_providers_error_stays_text(keyspan, provider, browser):
    browser.action = "stall"
    connecting = keyspan.control().submit(Connect(provider.url))
    query = browser.tab().query

    def call_back(**params):
        return httpx2.get(query["redirect_uri"], params=params | {"iss": provider.origin}, trust_env=False)

    assert call_back(state="forged", code="any").status_code == 400
    assert not connecting.done()
    page = call_back(state=query["state"], error="invalid_scope", error_description="<script>go()</script>")
    assert "&lt;script&gt;" in page.text
    assert "--scope" in str(connecting.exception(30))
    assert not provider.seen("/token")


def test_with_no_browser_the_pasted_address_finishes_the_sign_in(keyspan, provider, browser):
    control = keyspan.control()
    connecting = control.submit(Connect(provider.url, browser=False))
    [link] = wait_until(lambda: [event.sign_in.url for event in control.received(Progress) if event.sign_in.url])
    answer = {"decision": "allow", "account": provider.accounts[0].id}
    address = httpx2.post(link, data=answer, trust_env=False).headers["location"]
    with pytest.raises(Problem, match="not the address"):
        control.ask(PasteRedirect("local", link))
    control.ask(PasteRedirect("local", f' "{address}"\r\n'))
    assert connecting.result(30).state is State.CONNECTED
    assert not browser.tabs
