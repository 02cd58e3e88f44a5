import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from starlette.responses import JSONResponse

from keyspan.demo.store import Account
from keyspan.ipc.views import State
from tests.support.waiting import wait_until

LINK = r"(http://\S+/authorize\S+)\n"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
KEY = "key-0123456789"


def redirect_after_consent(link):
    """Where a browser on another machine would fail to arrive."""
    fields = dict(parse_qsl(urlsplit(link).query)) | {"decision": "allow", "account": "you"}
    return httpx2.post(link, data=fields, trust_env=False).headers["location"]


@pytest.fixture
def two_accounts(keyspan, providers, browser):
    """Signed in as the first, with the browser about to choose the second."""
    provider = providers(accounts=[Account(id=id, email=f"{id}@example.com", spaces={id: id}) for id in ("a", "b")])
    keyspan.add_to_catalog(provider)
    keyspan.connect(provider)
    browser.account = "b"


def test_connect_opens_one_tab_and_reports_what_was_granted(keyspan, provider, browser):
    keyspan.add_to_catalog(provider)

    done = keyspan.run("connect", "demo", "--space", "team")

    assert len(browser.tabs) == 1
    assert "Connected to demo as you@example.com.\nScopes: mcp\nSpace: Team" in done.stderr
    assert done.stdout == ""


def test_scopes_and_entra_settings_reach_the_link(keyspan, providers, browser, terminal):
    provider = providers(scopes={"mcp": "", "export": ""})
    browser.action = "stall"

    terminal(
        "connect", provider.url, "--scope", "mcp", "--scope", "export", "--no-resource", "--authorize-param", "a=b=c"
    )

    query = browser.tab().query
    assert (set(query["scope"].split()), query["a"], query.get("resource")) == ({"mcp", "export"}, "b=c", None)


def test_denied_consent_is_a_failure(keyspan, provider, browser):
    browser.action = "deny"

    assert "Error:" in keyspan.run("connect", provider.url, code=1).stderr


def test_ctrl_c_cancels_the_sign_in(keyspan, provider, browser, terminal):
    browser.action = "stall"
    screen = terminal("connect", provider.url, "--name", "demo")
    screen.expect("Waiting for you to sign in")

    screen.press("\x03")

    screen.finish(1)
    wait_until(lambda: all(found["state"] != State.SIGNING_IN for found in keyspan.json("list")))


def test_without_a_browser_the_pasted_address_signs_in_after_a_wrong_one(keyspan, provider, browser, terminal):
    screen = terminal("connect", provider.url, "--no-browser")
    link = screen.expect(LINK)[1]

    screen.answer("Address:", "something else")
    screen.answer("Address:", redirect_after_consent(link))

    assert "Connected to" in screen.finish()
    assert browser.tabs == []


def test_the_callback_still_counts_and_the_space_prompt_gets_the_next_line(keyspan, provider, browser, terminal):
    keyspan.add_to_catalog(provider)
    screen = terminal("connect", "demo", "--no-browser")

    browser.open(screen.expect(LINK)[1])
    screen.answer(r"Which space\?", "")
    screen.expect("Type a number from 1 to 2")
    assert keyspan.connection().space is None
    screen.answer(r"Which space\?", "2")

    assert "Space: Team" in screen.finish()


def test_a_space_is_picked_by_name_after_a_mistyped_one(keyspan, provider, terminal):
    keyspan.add_to_catalog(provider)
    screen = terminal("connect", "demo")

    screen.answer(r"Which space\?", "taem")
    screen.answer(r"Did you mean 'team'\?(?s:.*)Which space\?", "TEAM")

    assert "Space: Team" in screen.finish()


def test_the_end_of_piped_input_does_not_end_the_wait(keyspan, provider, browser):
    keyspan.run("add", provider.url, "--name", "demo")
    with ThreadPoolExecutor() as pool:
        run = pool.submit(keyspan.run, "connect", "demo", "--no-browser")
        browser.open(wait_until(lambda: (step := keyspan.connection().sign_in) and step.url))

        assert "Address:" not in run.result().stderr


def test_the_device_code_is_shown_with_its_link(keyspan, provider, terminal):
    path, link = "/.well-known/oauth-authorization-server", f"{provider.origin}/activate"
    metadata = httpx2.get(provider.origin + path, trust_env=False).json()
    metadata["grant_types_supported"].append(DEVICE_GRANT)
    provider.fail(path, JSONResponse(metadata | {"device_authorization_endpoint": f"{provider.origin}/device"}))
    code = {"device_code": "unseen", "user_code": "WDJB-MJHT", "verification_uri": link, "expires_in": 600}
    provider.fail("/device", JSONResponse(code))
    provider.fail(DEVICE_GRANT, JSONResponse({"error": "authorization_pending"}, 400))

    started = time.time()
    screen = terminal("connect", provider.url, "--name", "demo", "--device", "--client-id", "mine")

    minutes = int(screen.expect(rf"within (\d+) min:\n{link}\nThen enter this code: WDJB-MJHT")[1])
    deadline = keyspan.connection().sign_in.deadline
    assert started <= deadline - code["expires_in"] <= time.time()
    assert round((deadline - time.time()) / 60) <= minutes <= 10
    assert "unseen" not in screen.text


def test_with_no_terminal_the_spaces_are_listed_and_none_is_guessed(keyspan, provider):
    keyspan.add_to_catalog(provider)

    done = keyspan.run("connect", "demo", stdin="1\n")

    assert "Team (team)" in done.stderr
    assert "keyspan space demo ID" in done.stderr
    assert keyspan.connection().state == State.NEEDS_SPACE


def test_a_key_is_read_unseen(keyspan, providers, terminal):
    screen = terminal("connect", providers(keys=[KEY]).url, "--api-key")

    screen.answer("The API key: ", KEY)

    assert KEY not in screen.finish()


def test_piped_secrets_take_a_line_each_however_they_were_saved(keyspan, providers, browser):
    provider = providers(keys=[KEY])

    headers = ("--header", "Authorization", "--header", "X-Team")
    keyspan.run("connect", provider.url, *headers, stdin=f"\ufeffBearer {KEY} \r\nblue")

    assert provider.seen("tools/list")[-1].headers["x-team"] == "blue"
    assert browser.tabs == []


def test_secret_headers_can_go_beside_oauth(keyspan, provider, browser):
    keyspan.run("connect", provider.url, "--oauth", "--header", "X-Team", stdin="blue\n")

    assert provider.seen("tools/list")[-1].headers["x-team"] == "blue"
    assert len(browser.tabs) == 1


@pytest.mark.parametrize(("typed", "code", "account"), [("", 1, "a@example.com"), ("y", 0, "b@example.com")])
def test_another_account_is_confirmed_first(keyspan, two_accounts, terminal, typed, code, account):
    screen = terminal("connect", "demo")

    screen.answer(r"Switch to b@example.com\?", typed)

    screen.finish(code)
    assert keyspan.connection().account == account


def test_with_no_terminal_another_account_takes_a_flag(keyspan, two_accounts):
    assert "--switch-account" in keyspan.run("connect", "demo", stdin="y\n", code=1).stderr
    assert keyspan.connection().account == "a@example.com"

    assert keyspan.json("connect", "demo", "--switch-account")["account"] == "b@example.com"
