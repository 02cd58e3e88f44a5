"""A public server cannot aim Keyspan at private addresses.

Names come from a stub, and every request is for the test's own loopback server, so a broken guard reaches no other.
"""

import socket

import httpx2
import pytest

from keyspan.errors import Problem
from keyspan.net import private
from keyspan.net.route import Route, with_password
from keyspan.net.sdk_transport import Transport
from tests.net.proxy import PASSWORD

PUBLIC, LOOPBACK = "8.8.8.8", "127.0.0.1"
SERVER = "https://mcp.test/mcp"


@pytest.fixture
def names(monkeypatch):
    """The address of each name. PUBLIC is only ever judged: a connection to anything but loopback fails the test."""
    known, real, connect = {"mcp.test": PUBLIC, "inside.test": LOOPBACK}, socket.getaddrinfo, socket.socket.connect

    def look_up(host, port, *_, **__):
        return real(known.get(host, host), port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)

    def connect_to_loopback(self, address):
        assert address[0] == LOOPBACK
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(socket.socket, "connect", connect_to_loopback)
    return known


async def fetch(host, provider, *, issuer=None, route=None, server=SERVER):
    transport = Transport(route=route or Route(), chosen=[server, *filter(None, [issuer])], server_headers={})
    async with httpx2.AsyncClient(transport=transport, trust_env=False) as client:
        return (await client.get(f"http://{host}:{provider.port}/.well-known/oauth-authorization-server")).status_code


@pytest.mark.parametrize("host", ["inside.test", LOOPBACK, "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]"])
async def test_loopback_is_refused_however_it_is_spelt(provider, names, host):
    with pytest.raises(Problem, match="private address"):
        await fetch(host, provider)
    assert not provider.requests


async def test_a_proxy_does_not_hide_a_private_name(provider, proxy, names):
    proxy.ports[f"inside.test:{provider.port}"] = proxy.ports[f"far.test:{provider.port}"] = provider.port
    route = Route(proxy=with_password(proxy.url, PASSWORD))
    with pytest.raises(Problem, match="private address"):
        await fetch("inside.test", provider, route=route)
    assert not proxy.methods
    assert await fetch("far.test", provider, route=route) == 200, "A name that only the proxy knows"


async def test_a_name_that_turns_private_after_the_check_is_refused(provider, names, monkeypatch):
    async def check_then_change(host):
        names[host] = PUBLIC
        await private.require_public(host)
        names[host] = LOOPBACK

    monkeypatch.setattr("keyspan.net.sdk_transport.require_public", check_then_change)
    with pytest.raises(Problem, match="private address"):
        await fetch("inside.test", provider)
    assert not provider.requests


async def test_the_users_issuer_may_be_private_but_opens_no_other_host(provider, names):
    assert await fetch("inside.test", provider, issuer="https://inside.test") == 200
    with pytest.raises(Problem, match="private address"):
        await fetch(LOOPBACK, provider, issuer="https://inside.test")


async def test_a_private_server_may_name_private_addresses(provider, names):
    assert await fetch("inside.test", provider, server=provider.url) == 200


@pytest.mark.parametrize("address", ["10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "fd00::1"])
async def test_private_networks_count_as_private(names, address):
    names["inside.test"] = address
    with pytest.raises(Problem, match="private address"):
        await private.require_public("inside.test")
    await private.require_public("mcp.test")
