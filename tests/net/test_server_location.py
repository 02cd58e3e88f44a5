"""A server counts as private by where the user reached it, whatever its DNS says later.

Names come from a stub, and every connection goes to the test's own loopback server, even one meant for PUBLIC.
"""

import json
import socket

import msgspec
import pytest
import trustme

from keyspan.auth.record import Record
from keyspan.errors import Problem
from tests.auth.direct_hub import DirectHub
from tests.auth.faults import change_metadata
from tests.net.proxy import Inside
from tests.support.browser import over_http

PUBLIC, LOOPBACK = "8.8.8.8", "127.0.0.1"
PRIVATE_BUT_ANOTHERS = "10.0.0.1"


class TwoHosts(Inside):
    """The MCP server is mcp.test, and tokens come from login.test."""

    def __init__(self, certificate):
        super().__init__(certificate=certificate)
        self._http = {"host": "mcp.test"}
        self._faults.clear()
        login = f"https://login.test:{self.port}"
        change_metadata(
            self,
            token_endpoint=f"{login}/token",
            revocation_endpoint=f"{login}/revoke",
        )

    origin = property(lambda self: f"https://mcp.test:{self.port}", lambda *_: None)


@pytest.fixture
def authority(keyspan, tmp_path, monkeypatch):
    """Issues certificates that Keyspan trusts."""
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))

    def issue(*names):
        trusted.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(path := tmp_path / names[0])
        return path

    return issue


@pytest.fixture
def provider(providers, authority):
    return providers(TwoHosts, certificate=authority("mcp.test", "login.test"))


@pytest.fixture
def names(monkeypatch, providers, authority, provider):
    """The address of each name. At PRIVATE_BUT_ANOTHERS is a host that has a certificate for its own name only."""
    another = providers(Inside, certificate=authority("intranet.test"))
    known, real, connect = {}, socket.getaddrinfo, socket.socket.connect

    def look_up(host, port, *_, **__):
        return real(known.get(host, host), port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)

    def connect_to_loopback(self, address):
        return connect(self, (LOOPBACK, another.port if address[0] == PRIVATE_BUT_ANOTHERS else address[1]))

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", connect_to_loopback)
    return known


@pytest.fixture
async def hub(keyspan, names):
    keyspan.browser.engine = lambda browser, url, action: over_http(
        browser, url.replace("mcp.test", LOOPBACK, 1), action
    )
    yield (direct := DirectHub(keyspan))
    await direct.stop()


async def sign_in_and_restart(hub, provider, names, address, *, as_first_release):
    """Leave a sign-in that must be refreshed before its next use."""
    names.update({"mcp.test": address, "login.test": address})
    await hub.connect(provider)
    stored = json.loads(msgspec.json.encode(await hub.record()))
    stored["grant"]["expires_at"] = 1
    if as_first_release:
        stored["grant"].pop("server_is_private", None)
    await hub.hub.secrets.write("connection/demo", msgspec.convert(stored, Record))
    await hub.stop()
    provider.requests.clear()


@pytest.mark.parametrize(
    ("as_first_release", "claimed"), [(False, LOOPBACK), (False, PRIVATE_BUT_ANOTHERS), (True, PRIVATE_BUT_ANOTHERS)]
)
async def test_a_public_servers_dns_opens_no_private_address(hub, provider, names, as_first_release, claimed):
    await sign_in_and_restart(hub, provider, names, PUBLIC, as_first_release=as_first_release)
    names.update({"mcp.test": claimed, "login.test": LOOPBACK})
    with pytest.raises(Problem, match="private address"):
        await hub.connection.authenticator.authorize("POST", provider.url)
    await hub.revoke()
    assert provider.requests == []


@pytest.mark.parametrize("as_first_release", [False, True])
async def test_a_private_server_is_still_refreshed_and_revoked(hub, provider, names, as_first_release):
    await sign_in_and_restart(hub, provider, names, LOOPBACK, as_first_release=as_first_release)
    assert await hub.call("echo", '{"text": "hi"}') == "hi"
    await hub.stop()
    del names["mcp.test"]
    await hub.revoke()
    assert provider.store.refreshes == 1
    assert provider.seen("/revoke")


async def test_signing_in_again_decides_again(hub, provider, names):
    await sign_in_and_restart(hub, provider, names, PUBLIC, as_first_release=False)
    names.update({"mcp.test": LOOPBACK, "login.test": LOOPBACK})
    await hub.connect(provider)
    provider.store.expire_access_tokens()
    assert await hub.call("echo", '{"text": "hi"}') == "hi"
