import json

import pytest

from keyspan.ipc.views import State
from tests.providers.buzzabout import NOT_FOUND
from tests.support.assistant import text_of
from tests.support.waiting import wait_until

LIST = "buzzabout__list_datasets"


def connect_with(keyspan, key, target="buzzabout", code=0):
    return keyspan.run("connect", target, "--api-key", stdin=key + "\n", code=code)


@pytest.mark.parametrize("slash", ["/", ""])
def test_an_assistants_first_use_signs_in_from_the_challenge(keyspan, buzzabout, browser, slash):
    assistant = keyspan.assistant(buzzabout.url.rstrip("/") + slash, env={"BROWSER": browser.command})
    assert LIST in assistant.tools()
    buzzabout.store.expire_access_tokens()
    assert text_of(assistant.call(LIST, {"limit": 2})) == "2 datasets"
    [tab] = browser.tabs
    assert tab.url.startswith(f"{buzzabout.origin}/mcp/oauth/authorize?")
    assert tab.query["resource"] == buzzabout.url


@pytest.mark.parametrize("slash", ["/", ""])
def test_a_key_goes_in_its_own_header_on_every_request(keyspan, buzzabout, browser, slash):
    connect_with(keyspan, key := buzzabout.new_key(), buzzabout.url.rstrip("/") + slash)
    assert text_of(keyspan.assistant("buzzabout").call(LIST)) == "5 datasets"
    sent = {(request.headers.get("x-api-key"), request.headers.get("authorization")) for request in buzzabout.requests}
    assert sent == {(key, None)}
    assert not browser.tabs


def test_a_key_is_kept_in_the_keychain_and_replaced_only_by_one_that_works(keyspan, buzzabout, keychain, browser):
    connect_with(keyspan, old := buzzabout.new_key())
    assistant = keyspan.assistant("buzzabout")
    assert "not kept" in connect_with(keyspan, "bz_live_mistyped", code=1).stderr
    assert text_of(assistant.call(LIST)) == "5 datasets"

    buzzabout.valid_keys.remove(old)
    assert "keyspan connect buzzabout --api-key" in text_of(assistant.call(LIST))
    assert keyspan.connection("buzzabout").state is State.EXPIRED

    connect_with(keyspan, new := buzzabout.new_key())
    assert text_of(assistant.call(LIST)) == "5 datasets"
    wait_until(lambda: len(keychain.contents()) == 1, "the old key to be deleted")
    assert new in keychain.contents()[0]
    assert not browser.tabs


def test_changing_the_way_to_sign_in_deletes_the_old_credential(keyspan, buzzabout, keychain):
    keyspan.run("connect", "buzzabout")
    [token] = buzzabout.store.by_refresh_token
    connect_with(keyspan, key := buzzabout.new_key())
    wait_until(lambda: buzzabout.store.families[0].revoked, "the grant to be revoked")
    keyspan.stop_hub()
    assert token not in "".join(keychain.contents())

    keyspan.run("connect", "buzzabout", "--oauth")
    assert text_of(keyspan.assistant("buzzabout").call(LIST)) == "5 datasets"
    assert "x-api-key" not in buzzabout.seen("tools/call")[-1].headers
    keyspan.stop_hub()
    assert key not in "".join(keychain.contents())


def test_a_tool_error_reaches_assistants_unchanged_and_people_as_message_and_code(keyspan, buzzabout):
    connect_with(keyspan, buzzabout.new_key())
    assert json.loads(text_of(keyspan.assistant("buzzabout").call("buzzabout__get_dataset"))) == NOT_FOUND
    done = keyspan.run("call", "buzzabout", "buzzabout__get_dataset", code=1)
    shown = done.stdout + done.stderr
    assert "Dataset not found" in shown
    assert "dataset_not_found" in shown
    assert "{" not in shown
