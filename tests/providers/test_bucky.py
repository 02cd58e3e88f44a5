import json

import pytest
import tomlkit

from keyspan.ipc.requests import Role
from keyspan.ipc.views import State
from keyspan.system.files import RESOURCES
from tests.auth.faults import Hold
from tests.providers.bucky import EXPORT
from tests.providers.hosted import DAY
from tests.support.assistant import LEGACY, MODERN, text_of
from tests.support.provider import free_redirect_uri
from tests.support.waiting import wait_until

SITE = {"address": "1 Main St"}


@pytest.fixture
def signed_out(keyspan, bucky):
    return keyspan.assistant(bucky.url)


@pytest.fixture
def signed_in(keyspan, bucky):
    keyspan.connect("bucky", "bucky")
    return keyspan.assistant("bucky")


def granted(keyspan):
    return [scope.name for scope in keyspan.connection("bucky").scopes]


@pytest.mark.parametrize("version", [LEGACY, MODERN])
def test_open_tools_work_signed_out_and_protected_calls_share_one_sign_in(keyspan, bucky, browser, version):
    assistant = keyspan.assistant(bucky.url, version=version)
    assert "produceProjectReport" in assistant.tools()
    assert text_of(assistant.call("getFeasibilitySnapshot", SITE)) == "1 Main St is feasible."
    assert not browser.tabs
    assert keyspan.connection("bucky").state is State.NEW

    calls = [assistant.start_call("screenLots") for _ in range(3)]
    assert [text_of(call.result(30)["result"]) for call in calls] == ["3 lots"] * 3
    assert len(browser.tabs) == len(bucky.store.clients) == 1
    assert len(bucky.calls("screenLots")) == 3


def test_connect_signs_in_with_no_401_and_asks_only_for_mcp(keyspan, bucky, browser):
    keyspan.run("connect", "bucky")
    assert not bucky.seen(lambda request: request.status == 401)
    query = browser.tab().query
    assert (query["scope"], query["code_challenge_method"], query["resource"]) == ("mcp", "S256", bucky.url)
    assert "Connected to bucky" in browser.tab().page().text
    assert granted(keyspan) == ["mcp"]


def test_the_scopes_shown_are_those_granted(keyspan, bucky, browser):
    keyspan.connect("bucky", "bucky", scopes=["mcp", EXPORT, "unknown"])
    assert browser.tab().query["scope"] == f"mcp {EXPORT} unknown"
    assert granted(keyspan) == ["mcp", EXPORT]


def test_a_step_up_names_the_tool_and_scope_and_keeps_the_old_scopes(keyspan, signed_in, browser):
    browser.action = "stall"
    export = signed_in.start_call("produceProjectReport")
    assert browser.tab(1).query["scope"] == f"mcp {EXPORT}"
    reason = keyspan.connection("bucky").sign_in.reason
    assert "produceProjectReport" in reason
    assert EXPORT in reason
    browser.tab(1).finish()
    assert text_of(export.result(30)["result"]) == "report.pdf"
    assert granted(keyspan) == ["mcp", EXPORT]


def test_a_refused_step_up_leaves_the_old_grant_working_and_is_not_asked_again(signed_in, browser):
    browser.action = "deny"
    for _ in range(2):
        refusal = signed_in.call("produceProjectReport")
        assert refusal["isError"]
        assert all(word in text_of(refusal) for word in ("produceProjectReport", EXPORT, "denied"))
    assert text_of(signed_in.call("screenLots")) == "3 lots"
    assert len(browser.tabs) == 2


def test_a_step_up_that_does_not_bring_the_scope_is_not_repeated(bucky, signed_in, browser):
    bucky.auth_server.scopes.remove(EXPORT)
    for _ in range(2):
        assert "did not help" in text_of(signed_in.call("produceProjectReport"))
    assert len(browser.tabs) == 2


def test_only_the_newest_refresh_token_is_sent_with_the_resource_and_never_an_origin(keyspan, bucky, signed_in):
    for _ in range(2):
        bucky.store.expire_access_tokens()
        assert text_of(signed_in.call("screenLots")) == "3 lots"
        keyspan.kill_hub()
        keyspan.connection("bucky")
    assert (bucky.store.refreshes, bucky.store.replays) == (2, 0)
    assert {request.form["resource"] for request in bucky.seen("/token")} == {bucky.url}
    assert not bucky.seen(lambda request: "origin" in request.headers)


def test_after_revoking_at_the_provider_open_tools_go_on_and_a_protected_one_signs_in(
    keyspan, bucky, signed_in, browser
):
    bucky.store.families[0].revoked = True
    assert text_of(signed_in.call("getFeasibilitySnapshot", SITE)) == "1 Main St is feasible."
    assert (keyspan.connection("bucky").state, len(browser.tabs)) == (State.EXPIRED, 1)
    assert text_of(signed_in.call("screenLots")) == "3 lots"
    assert len(bucky.seen("refresh_token")) == 1


def hurry(keyspan, bucky, limit):
    """Have the catalog say that this limit is 2 seconds."""
    entry = bucky.catalog_entry() | {"tokens": {limit: 2 / DAY}}
    (keyspan.home / "providers/bucky.toml").write_text(tomlkit.dumps(entry))


def test_a_running_hub_refreshes_an_idle_connection(keyspan, bucky, browser):
    hurry(keyspan, bucky, "idle-days")
    keyspan.connect("bucky", "bucky")
    wait_until(lambda: bucky.store.refreshes >= 2, "the refreshes")
    assert len(browser.tabs) == 1


def test_the_tray_app_is_told_of_the_end_unasked(keyspan, bucky):
    hurry(keyspan, bucky, "max-days")
    bucky.fail("refresh_token", (hold := Hold()).wait)  # One that worked after the end would withdraw the warning.
    tray = keyspan.control(Role.TRAY)
    keyspan.connect("bucky", "bucky")
    wait_until(lambda: "Sign in again before then" in tray.transcript, "the warning")
    hold.release()


def test_the_signed_out_limit_passes_through_with_advice_to_sign_in(keyspan, bucky, signed_out, browser):
    bucky.free_calls = 0
    error = signed_out.start_call("getFeasibilitySnapshot", SITE).result(30)["error"]
    assert error["code"] == -32011
    assert "Rate limit exceeded" in error["message"]
    view = keyspan.connection("bucky")
    assert view.needs_user
    assert "keyspan connect bucky" in view.detail
    assert not browser.tabs


def test_a_tools_own_failure_stays_a_result(signed_out):
    result = signed_out.call("getFeasibilitySnapshot", {"address": "nowhere"})
    assert result["isError"]
    assert "cannot be found" in text_of(result)


@pytest.mark.parametrize(
    "flags", [["--api-key"], ["--header", "Authorization"], ["--header", "Authorization", "--oauth"]], ids=" ".join
)
def test_a_pasted_key_is_refused_with_the_reason_and_never_sent(keyspan, bucky, flags):
    keyspan.secrets.add(key := "bk_live_0123456789abcdef")
    assert "HTTP API only" in keyspan.run("connect", "bucky", *flags, stdin=key + "\n", code=1).stderr
    assert not bucky.requests


def test_the_shipped_metadata_document_replaces_registration(keyspan, bucky, browser):
    document = json.loads((RESOURCES / "client-metadata.json").read_text())
    bucky.auth_server.documents[url := document["client_id"]] = document
    keyspan.connect("bucky", "bucky", client_metadata_url=url, redirect_uri=free_redirect_uri())
    bucky.store.expire_access_tokens()
    assert text_of(keyspan.assistant("bucky").call("screenLots")) == "3 lots"
    assert browser.tab().query["client_id"] == url
    assert not bucky.seen("/register")
