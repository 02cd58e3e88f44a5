"""The demo provider is strict, or the tests that rest on it would prove little."""

import secrets
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge

REDIRECT_URI = "http://127.0.0.1:1/callback"


class App:
    """An OAuth client, by hand. In any step, None leaves a parameter out."""

    def __init__(self, provider, http, name="Test app"):
        self.provider = provider
        self.http = http
        self.verifier = secrets.token_urlsafe(48)
        metadata = {
            "client_name": name,
            "redirect_uris": [REDIRECT_URI],
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"],
        }
        self.id = http.post("/register", json=metadata).json()["client_id"]

    def query(self, **changes):
        pkce = {"code_challenge": create_s256_code_challenge(self.verifier), "code_challenge_method": "S256"}
        return self._fields({"response_type": "code", "redirect_uri": REDIRECT_URI, "state": "s"} | pkce | changes)

    def authorize(self, decision="allow", **changes):
        reply = self.http.post(
            "/authorize", params=self.query(**changes), data={"account": "you", "decision": decision}
        )
        return dict(parse_qsl(urlsplit(reply.headers["location"]).query))

    def exchange(self, code, **changes):
        fields = {"grant_type": "authorization_code", "redirect_uri": REDIRECT_URI, "code_verifier": self.verifier}
        return self.http.post("/token", data=self._fields(fields | {"code": code} | changes)).json()

    def sign_in(self, **changes):
        return self.exchange(self.authorize(**changes)["code"])

    def refresh(self, tokens, **changes):
        fields = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self.http.post("/token", data=self._fields(fields | changes)).json()

    def works(self, tokens):
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        return self.http.post("/mcp", json={}, headers=headers).status_code != 401

    def _fields(self, fields):
        fields = {"client_id": self.id, "resource": self.provider.url} | fields
        return {name: value for name, value in fields.items() if value is not None}


@pytest.fixture
def http(provider):
    with httpx2.Client(base_url=provider.origin, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def app(provider, http):
    return App(provider, http)


def test_a_challenge_leads_to_the_authorization_server(provider, http):
    challenge = http.post("/mcp", json={}).headers["www-authenticate"]
    resource = http.get(challenge.split('resource_metadata="')[1].split('"')[0]).json()
    issuer = http.get("/.well-known/oauth-authorization-server").json()["issuer"]
    assert (resource["resource"], resource["authorization_servers"]) == (provider.url, [issuer])


def test_consent_gives_a_code_that_works_once(app, provider):
    callback = app.authorize()
    assert (callback["state"], callback["iss"]) == ("s", provider.origin)
    assert app.works(app.exchange(callback["code"]))
    assert app.exchange(callback["code"])["error"] == "invalid_grant"


def test_denial_is_reported_with_the_state_and_issuer(app, provider):
    callback = app.authorize("deny")
    assert (callback["error"], callback["state"], callback["iss"]) == ("access_denied", "s", provider.origin)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"resource": None}, "invalid_target"),
        ({"resource": "http://127.0.0.1:1/mcp"}, "invalid_target"),
    ],
)
def test_authorization_needs_s256_and_the_resource(app, changes, error):
    assert app.authorize(**changes)["error"] == error


def test_the_token_endpoint_needs_the_verifier_and_the_resource(app):
    assert app.exchange(app.authorize()["code"], code_verifier="x" * 43)["error"] == "invalid_grant"
    assert app.exchange(app.authorize()["code"], resource=None)["error"] == "invalid_target"
    assert app.refresh(app.sign_in(), resource=None)["error"] == "invalid_target"


def test_only_the_port_of_a_redirect_uri_may_vary(app, http):
    assert "code" in app.authorize(redirect_uri="http://127.0.0.1:2/callback")
    assert http.get("/authorize", params=app.query(redirect_uri="http://127.0.0.1:1/other")).status_code == 400


def test_unknown_scopes_are_not_granted(app):
    assert app.sign_in(scope="mcp admin")["scope"] == "mcp"


def test_a_replayed_refresh_token_revokes_its_family_and_no_other(app, provider):
    first, bystander = app.sign_in(), app.sign_in()
    second = app.refresh(first)
    assert app.works(second)
    assert app.refresh(first)["error"] == "invalid_grant"
    assert not app.works(second)
    assert app.refresh(second)["error"] == "invalid_grant"
    assert app.works(bystander)
    assert (provider.store.refreshes, provider.store.replays) == (1, 1)


def test_revoking_the_refresh_token_ends_the_access_token(app, http):
    tokens = app.sign_in()
    assert http.post("/revoke", data={"client_id": app.id, "token": tokens["refresh_token"]}).status_code == 200
    assert not app.works(tokens)


def test_an_expired_token_is_refused_and_can_be_refreshed(app, provider):
    tokens = app.sign_in()
    provider.store.expire_access_tokens()
    assert not app.works(tokens)
    assert app.works(app.refresh(tokens))


def test_the_consent_page_shows_a_clients_name_as_text(provider, http):
    page = http.get("/authorize", params=App(provider, http, "<b>Bold</b>").query()).text
    assert "&lt;b&gt;Bold" in page
    assert "<b>" not in page
