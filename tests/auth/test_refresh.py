"""One refresh at a time; a refusal is final, and an outage is not a sign-out."""

import asyncio

import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response

from keyspan.errors import Refused, Unavailable
from keyspan.ipc.views import State
from tests.auth.faults import MAINTENANCE
from tests.support.assistant import text_of

HI = {"text": "hi"}
HI_TEXT = '{"text": "hi"}'


def test_fifty_calls_that_meet_an_expired_token_share_one_refresh_even_if_some_401s_are_late(provider, assistant):
    async def late(_):
        while not provider.store.refreshes:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        return Response(status_code=401)

    assistant.call("echo", HI)
    provider.store.expire_access_tokens()
    provider.fail("tools/call", late, 10)
    calls = [assistant.start_call("echo", {"text": str(number)}) for number in range(50)]
    assert [text_of(call.result(30)["result"]) for call in calls] == [str(number) for number in range(50)]
    assert len(provider.seen("refresh_token")) == 1


def test_every_401_on_a_token_that_has_worked_earns_a_refresh_on_a_new_connection(provider, assistant, browser):
    for _ in range(8):
        provider.store.expire_access_tokens()
        assert text_of(assistant.call("echo", HI)) == "hi"
    assert (provider.store.refreshes, len(browser.tabs)) == (8, 1)
    peers = [request.peer for request in provider.requests]
    assert {peers.count(request.peer) for request in provider.seen("refresh_token")} == {1}


def test_a_server_that_refuses_every_token_does_not_cause_a_storm(keyspan, provider, assistant, browser):
    browser.action = "deny"
    fault = provider.fail("tools/call", Response(status_code=401))
    for _ in range(5):
        assert assistant.call("echo", HI)["isError"]
    assert provider.store.refreshes <= 3
    assert len(browser.tabs) == 2
    fault.times = 0
    assert text_of(assistant.call("echo", HI)) == "hi"
    assert keyspan.connection().state is State.CONNECTED


def test_a_503_page_keeps_the_tokens_and_the_retry_comes_after_a_pause(keyspan, provider, assistant, browser):
    provider.fail("refresh_token", MAINTENANCE, 1)
    provider.store.expire_access_tokens()
    assert "still signed in" in assistant.start_call("echo", HI).result(30)["error"]["message"]
    assert text_of(assistant.call("echo", HI)) == "hi"
    first, second = provider.seen("refresh_token")
    assert second.time - first.time > 0.9
    assert (keyspan.connection().state, len(browser.tabs)) == (State.CONNECTED, 1)


@pytest.mark.parametrize(
    "reply",
    [
        JSONResponse({"error": "invalid_grant"}, 500),
        Response(status_code=429),
        HTMLResponse("Blocked by the firewall", 403),
        HTMLResponse("Log in to the Wi-Fi"),
    ],
    ids=lambda reply: str(reply.status_code),
)
async def test_an_outage_of_the_token_endpoint_is_not_a_sign_out(provider, direct, reply):
    await direct.connect(provider)
    provider.fail("refresh_token", reply, 1)
    provider.store.expire_access_tokens()
    with pytest.raises(Unavailable):
        await direct.call("echo", HI_TEXT)
    await direct.stop()
    assert await direct.call("echo", HI_TEXT) == "hi"


async def test_retry_after_is_honoured(provider, direct):
    await direct.connect(provider)
    provider.fail("refresh_token", Response(status_code=429, headers={"Retry-After": "120"}))
    provider.store.expire_access_tokens()
    for _ in range(3):
        with pytest.raises(Unavailable):
            await direct.call("echo", HI_TEXT)
    assert len(provider.seen("refresh_token")) == 1


@pytest.mark.parametrize(("status", "error"), [(400, "invalid_grant"), (401, "invalid_grant"), (401, "invalid_client")])
async def test_a_refusal_is_final_even_after_a_restart(provider, direct, browser, status, error):
    await direct.connect(provider)
    browser.action = "deny"
    provider.fail("refresh_token", JSONResponse({"error": error}, status), 1)
    provider.store.expire_access_tokens()
    for _ in range(2):
        with pytest.raises(Refused, match="has ended"):
            await direct.call("echo", HI_TEXT)
        assert direct.view.state is State.EXPIRED
        await direct.stop()
    assert len(provider.seen("refresh_token")) == 1


async def test_a_new_token_is_stored_before_it_is_used(provider, windows_keychain, direct):
    await direct.connect(provider)
    stored = []
    provider.fail("tools/call", lambda request: stored.append((request, "".join(windows_keychain.entries.values()))))
    provider.store.expire_access_tokens()
    await direct.call("echo", HI_TEXT)
    request, entries = stored[-1]
    assert provider.store.refreshes == 1
    assert request.headers["authorization"].removeprefix("Bearer ") in entries
