"""Every leg uses the same proxy and certificates, though assistants' bridges run with a stripped environment."""

import subprocess
import sys

import pytest
import trustme

from keyspan.errors import Problem
from keyspan.ipc.requests import Diagnose, Revoke, SetSetting
from keyspan.ipc.views import State
from tests.net.proxy import PASSWORD, Inside
from tests.support.assistant import text_of
from tests.support.programs import needs


@pytest.fixture
def ca_file(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "ca.pem"


@pytest.fixture
def certificate(ca_file):
    return ca_file.with_name("server.pem")


def go_through_every_leg(keyspan, provider, environment=None):
    keyspan.run("connect", provider.url, "--name", "demo", env=environment)
    keyspan.stop_hub()
    provider.store.expire_access_tokens()
    assert text_of(keyspan.assistant("demo").call("echo", {"text": "hi"})) == "hi"
    assert [check for check in keyspan.ask(Diagnose("demo")) if not check.ok] == []
    assert keyspan.ask(Revoke("demo")).complete
    assert provider.store.refreshes == 1
    assert not provider.seen(lambda request: "proxy-authorization" in request.headers)


@pytest.mark.parametrize("tls", [True, False], ids=["connect", "plain"])
def test_from_the_settings(keyspan, providers, proxy, ca_file, certificate, tls):
    keyspan.run("config", "set", "proxy", proxy.url)
    keyspan.run("config", "set", "proxy-password", stdin=PASSWORD + "\n")
    keyspan.ask(SetSetting("ca-file", str(ca_file)))
    go_through_every_leg(keyspan, providers(Inside, proxy=proxy, certificate=certificate if tls else None))
    assert (set(proxy.methods) == {"CONNECT"}) == tls


@pytest.mark.parametrize("tls", [True, False], ids=["connect", "plain"])
def test_from_the_users_environment(keyspan, providers, proxy, ca_file, certificate, tls):
    environment = {
        "https_proxy" if tls else "HTTP_PROXY": proxy.url_with_password,
        "NODE_EXTRA_CA_CERTS": str(ca_file),
        "REQUESTS_CA_BUNDLE": __file__,  # Another program's mistake.
    }
    provider = providers(Inside, proxy=proxy, certificate=certificate if tls else None)
    go_through_every_leg(keyspan, provider, environment)


def test_an_unknown_authority_is_refused_with_the_fix_which_works_at_once(keyspan, providers, ca_file, certificate):
    provider = providers(Inside, certificate=certificate)
    with pytest.raises(Problem, match=r"not trusted.*ca-file"):
        keyspan.connect(provider)
    assert not provider.requests
    with pytest.raises(Problem, match="PEM"):
        keyspan.ask(SetSetting("ca-file", __file__))
    keyspan.ask(SetSetting("ca-file", str(ca_file)))
    go_through_every_leg(keyspan, provider)


@pytest.mark.skipif(sys.platform != "linux", reason="Only OpenSSL's store can be moved without touching the real one")
def test_the_systems_store_is_trusted(keyspan, providers, ca_file, certificate, monkeypatch):
    subprocess.run([needs("openssl"), "rehash", ca_file.parent], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_DIR", str(ca_file.parent))
    assert keyspan.connect(providers(Inside, certificate=certificate)).state is State.CONNECTED


@pytest.mark.parametrize("tls", [True, False], ids=["connect", "plain"])
def test_a_wrong_password_is_named_as_the_proxys_refusal(keyspan, providers, proxy, certificate, tls):
    keyspan.ask(SetSetting("proxy", f"ann:wrong@{proxy.address}"))
    with pytest.raises(Problem, match=f"The proxy {proxy.address} wants a user name and password"):
        keyspan.connect(providers(Inside, proxy=proxy, certificate=certificate if tls else None))
    assert "wrong" not in keyspan.config.read_text()


def test_the_environments_proxy_can_be_switched_off(keyspan, provider, proxy):
    keyspan.run("connect", provider.url, env={"HTTP_PROXY": proxy.url}, code=1)
    keyspan.ask(SetSetting("proxy", "none"))
    keyspan.run("connect", provider.url, env={"HTTP_PROXY": proxy.url})
