"""The generic flows, against an authorization server that others wrote."""

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from joserfc import jwk

from keyspan.errors import Problem
from keyspan.ipc.requests import Connect, Revoke
from keyspan.ipc.views import Progress, State
from keyspan.model import AuthMethod, Options, Secrets
from tests.support.assistant import text_of
from tests.support.provider import free_redirect_uri
from tests.support.waiting import wait_until

SECRET = "a secret: with/odd+characters%"
MACHINE = {"client_id": "mine", "grant_types": ["client_credentials"], "response_types": [], "redirect_uris": []}
BRIEF = 3
"""Seconds that an access token lives, so that a test sees it renewed."""


def outlives_its_token(keyspan, everything):
    assistant, issued = keyspan.assistant("demo"), len(everything.secrets)
    wait_until(lambda: len(everything.secrets) > issued, "a new token")
    assert text_of(assistant.call("echo", {"message": "hi"})) == "Echo: hi"


@pytest.mark.parametrize(("scopes", "needs_offline_access"), [(None, False), (None, True), (["mcp"], True)])
def test_a_sign_in_is_refreshed_and_revoked(keyspan, everythings, browser, scopes, needs_offline_access):
    everything = everythings(lifetime=BRIEF, needs_offline_access=needs_offline_access)
    keyspan.connect(everything, scopes=scopes)
    outlives_its_token(keyspan, everything)
    assert keyspan.ask(Revoke("demo")).complete
    facts = everything.facts
    assert (facts.registrations, facts.refused_grants, facts.revoked_grants, len(browser.tabs)) == (1, 0, 1, 1)


def test_without_a_refresh_token_the_end_is_known_and_opens_no_tab(keyspan, everythings, browser):
    everything = everythings(lifetime=BRIEF, needs_offline_access=True)
    assert keyspan.connect(everything, authorize_params={"prompt": "login"}).sign_in_by  # It ignores offline_access.
    wait_until(lambda: keyspan.connection().state is State.EXPIRED, "the token to run out")
    assert "echo" in keyspan.assistant("demo").tools()
    assert len(browser.tabs) == 1


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_pre_registered_client_signs_in_on_its_fixed_port(keyspan, everythings, method):
    keyspan.secrets.add(SECRET)
    client = {
        "client_id": "mine",
        "client_secret": SECRET,
        "token_endpoint_auth_method": method,
        "grant_types": ["authorization_code", "refresh_token"],
        "redirect_uris": [uri := free_redirect_uri()],
    }
    everything = everythings(lifetime=BRIEF, clients=[client])
    flags = "--name", "demo", "--client-id", "mine", "--client-secret", "--redirect-uri", uri
    assert uri in keyspan.run("connect", everything.url, *flags, stdin=SECRET).stderr
    outlives_its_token(keyspan, everything)
    assert everything.facts.registrations == 0


def test_client_credentials_by_secret(keyspan, everythings, browser):
    keyspan.secrets.add(SECRET)
    everything = everythings(lifetime=BRIEF, clients=[MACHINE | {"client_secret": SECRET}])
    options = Options(name="demo", way=AuthMethod.CLIENT_CREDENTIALS, client_id="mine")
    with pytest.raises(Problem, match="Check the client id and secret"):
        keyspan.ask(Connect(everything.url, options, Secrets(client_secret="wrong")))
    keyspan.ask(Connect(everything.url, options, Secrets(client_secret=SECRET)))
    outlives_its_token(keyspan, everything)
    assert not browser.tabs


@pytest.mark.parametrize(("kind", "size"), [("RSA", 2048), ("EC", "P-256")])
def test_client_credentials_by_signed_assertion(keyspan, everythings, tmp_path, kind, size):
    key = jwk.generate_key(kind, size)
    pem = key.private_key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    (tmp_path / "key.pem").write_bytes(pem.replace(b"\n", b"\r\n"))
    keyspan.secrets.add(pem.decode().splitlines()[1])
    signing = {"token_endpoint_auth_method": "private_key_jwt", "jwks": {"keys": [key.as_dict(private=False)]}}
    everything = everythings(lifetime=BRIEF, clients=[MACHINE | signing])
    flags = "--name", "demo", "--client-id", "mine", "--client-credentials", "--private-key", tmp_path / "key.pem"
    keyspan.run("connect", everything.url, *flags)
    outlives_its_token(keyspan, everything)


def test_the_device_grant_signs_in_from_another_machine(keyspan, everythings, browser):
    everything, control = everythings(lifetime=BRIEF), keyspan.control()
    connecting = control.submit(Connect(everything.url, Options(name="demo"), device=True))
    [offer] = wait_until(lambda: [event.sign_in for event in control.received(Progress) if event.sign_in.user_code])
    assert not browser.tabs
    browser.open(offer.url)
    assert connecting.result(30).state is State.CONNECTED
    outlives_its_token(keyspan, everything)
