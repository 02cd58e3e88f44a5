"""How Keyspan identifies itself, and the settings that unusual providers need."""

from urllib.parse import urlsplit

import pytest
from starlette.responses import JSONResponse, Response

from keyspan.demo.loopback import listen
from keyspan.demo.store import Client
from keyspan.errors import Problem
from keyspan.ipc.requests import Connect, ListScopes
from keyspan.ipc.views import State
from keyspan.model import AuthMethod, Options, Secrets
from tests.auth.faults import RESOURCE_METADATA, change_metadata
from tests.support.assistant import assert_works, text_of
from tests.support.provider import free_redirect_uri, redirect_uri_at

DOCUMENT = "https://example.com/keyspan.json"


def register(provider, client_id, secret=None):
    provider.store.clients[client_id] = Client(
        id=client_id,
        secret=secret,
        name=client_id,
        redirect_uris=["http://127.0.0.1/callback"],
        grant_types=["authorization_code", "refresh_token"],
        scopes=list(provider.scopes),
    )


def refresh_and_call(keyspan, provider):
    provider.store.expire_access_tokens()
    assert_works(keyspan.assistant("demo"))


def test_the_users_client_comes_first_then_a_metadata_document_then_registration(keyspan, provider, browser):
    register(provider, "mine")
    register(provider, DOCUMENT)
    options = {"client_metadata_url": DOCUMENT, "redirect_uri": free_redirect_uri()}
    keyspan.connect(provider, "unsupported", **options)
    change_metadata(provider, client_id_metadata_document_supported=True)
    keyspan.connect(provider, "document", **options)
    keyspan.connect(provider, "own", client_id="mine", **options)
    assert [tab.query["client_id"] for tab in browser.tabs] == list(provider.store.clients)[::-1]


def test_a_taken_port_is_left_for_another_unless_it_is_fixed(keyspan, provider, browser):
    keyspan.connect(provider)
    with listen(urlsplit(browser.tab().query["redirect_uri"]).port) as squatter:
        assert keyspan.connect(provider).state is State.CONNECTED
        with pytest.raises(Problem, match=f"Port {squatter.getsockname()[1]} is taken"):
            keyspan.connect(provider, client_id="mine", redirect_uri=redirect_uri_at(squatter))
    assert len(browser.tabs) == 2


def test_refused_registration_opens_no_tab_and_asks_for_the_users_own_client(keyspan, provider, browser):
    for reply in (Response("Forbidden", 403), JSONResponse({"error": "invalid_client_metadata"}, 400)):
        provider.fail("/register", reply, 1)
        with pytest.raises(Problem, match=r"needs your own client id.*--client-id"):
            keyspan.connect(provider)
    change_metadata(provider, registration_endpoint=None)
    with pytest.raises(Problem, match="needs your own client id"):
        keyspan.connect(provider)
    assert not browser.tabs


def test_a_clients_secret_does_not_follow_the_server_to_another_issuer(keyspan, provider, providers):
    register(provider, "mine", "the-clients-own-secret")
    options = Options(name="demo", client_id="mine", redirect_uri=free_redirect_uri())
    keyspan.ask(Connect(provider.url, options, Secrets(client_secret="the-clients-own-secret")))
    other = providers()
    provider.fail(RESOURCE_METADATA, JSONResponse({"resource": provider.url, "authorization_servers": [other.origin]}))
    with pytest.raises(Problem, match="your client was registered at"):
        keyspan.ask(Connect("demo"))
    assert not other.seen("/token")
    refresh_and_call(keyspan, provider)


def test_client_credentials_that_are_withdrawn_end_the_sign_in(keyspan, providers, browser):
    provider = providers(keys=["token-for-the-machine"])
    provider.fail("client_credentials", JSONResponse({"access_token": provider.keys[0]}), 1)
    options = Options(name="demo", way=AuthMethod.CLIENT_CREDENTIALS, client_id="mine")
    keyspan.ask(Connect(provider.url, options, Secrets(client_secret="the-clients-own-secret")))
    provider.keys.clear()
    provider.fail("client_credentials", JSONResponse({"error": "invalid_client"}, 401))
    assert "has ended" in text_of(keyspan.assistant("demo").call("echo", {"text": "hi"}))
    assert (keyspan.connection().state, browser.tabs) == (State.EXPIRED, [])


def test_the_device_grant_says_when_it_is_not_offered_or_is_denied(keyspan, provider):
    register(provider, "mine")
    connect = Connect(provider.url, Options(client_id="mine"), device=True)
    with pytest.raises(Problem, match="does not offer the device grant"):
        keyspan.ask(connect)
    change_metadata(provider, device_authorization_endpoint=f"{provider.origin}/device")
    offer = {"device_code": "d", "user_code": "U", "verification_uri": provider.origin, "expires_in": 60, "interval": 1}
    provider.fail("/device", JSONResponse(offer))
    for error in ("authorization_pending", "access_denied"):
        provider.fail("/token", JSONResponse({"error": error}, 400), 1)
    with pytest.raises(Problem, match="denied"):
        keyspan.ask(connect)
    assert len(provider.seen("/token")) == 2


def test_the_user_sees_the_scopes_on_offer_and_only_those_chosen_are_asked_for(keyspan, providers, browser):
    provider = providers(scopes={"read": "Read notes", "write": "Change notes", "admin": "Everything"})
    keyspan.add_to_catalog(provider)
    offered = [(scope.name, scope.meaning, scope.default) for scope in keyspan.ask(ListScopes("demo"))]
    assert offered == [("read", "Read notes", True), ("write", "Change notes", False), ("admin", "Everything", False)]
    keyspan.connect(provider, scopes=["read", "write"])
    keyspan.ask(Connect("demo"))
    assert [tab.query["scope"] for tab in browser.tabs] == ["read write"] * 2


def test_a_resource_with_no_path_gains_no_slash(keyspan, provider, browser):
    provider.auth_server.resource = resource = provider.origin
    provider.fail(RESOURCE_METADATA, JSONResponse({"resource": resource, "authorization_servers": [provider.origin]}))
    keyspan.connect(provider)
    refresh_and_call(keyspan, provider)
    sent = [browser.tab().query, *(request.form for request in provider.seen("/token"))]
    assert [each["resource"] for each in sent] == [resource] * 3


@pytest.mark.parametrize("resource", ["api://1234", ""])
def test_entra_ids_settings_hold_on_authorize_token_and_refresh(keyspan, provider, browser, resource):
    provider.auth_server.resource = resource or None
    change_metadata(provider, issuer="https://login.example/{tenantid}/v2.0", code_challenge_methods_supported=None)
    with pytest.raises(Problem, match="--issuer"):
        keyspan.connect(provider)
    keyspan.connect(provider, resource=resource, issuer=provider.origin, authorize_params={"domain_hint": "a&b"})
    refresh_and_call(keyspan, provider)
    sent = [browser.tab().query, *(request.form for request in provider.seen("/token"))]
    assert [each.get("resource") for each in sent] == [resource or None] * 3
    assert sent[0]["domain_hint"] == "a&b"
