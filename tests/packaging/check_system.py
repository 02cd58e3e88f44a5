"""The frozen hub with the system's own keychain, resolver and trust store, which the other tests go round."""

import ctypes
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from keyspan.auth.secrets.index import Index
from keyspan.storage.lock import HubLock
from tests.support.assistant import text_of
from tests.support.programs import REAL_ENVIRONMENT
from tests.support.provider import WatchedProvider


class NamedProvider(WatchedProvider):
    host = "localhost"


@pytest.fixture
def system_keychain(request, keyspan, monkeypatch):
    """Each home's entries carry its random id, so the user's own are left alone."""
    if sys.platform == "linux":
        request.getfixturevalue("keychain")
    else:
        keyspan.forget_key_file()
    if sys.platform == "darwin":  # It finds the user's keychains through HOME.
        monkeypatch.setenv("HOME", REAL_ENVIRONMENT["HOME"])


def test_a_sign_in_to_a_host_name_is_kept_in_the_keychain_across_hubs(keyspan, providers, system_keychain):
    provider = providers(NamedProvider)
    keyspan.run("connect", provider.url, "--name", "demo")
    entries = [
        name
        for slot in Index(keyspan.home / "ledger.json", HubLock(keyspan.home)).slots.values()
        for name in slot.current
    ]
    keyspan.run("hub", "stop")
    provider.store.expire_access_tokens()

    assert text_of(keyspan.assistant("demo").call("echo", {"text": "hi"})) == "hi"

    assert {name.partition("/")[0] for name in entries} == {"keychain"}
    assert {seen.headers["host"] for seen in provider.seen("/token")} == {f"localhost:{provider.port}"}
    assert (provider.store.refreshes, provider.store.replays) == (1, 0)
    keyspan.run("remove", "demo")


@pytest.mark.parametrize("sends_root", [True, False])
def test_the_trust_store_refuses_an_unknown_authority(keyspan, exit_stack, sends_root):
    if not sends_root and sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"):
        pytest.skip("Wine 8 accepts a chain that has no root")
    tls, authority = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), trustme.CA()
    authority.issue_cert("localhost").configure_cert(tls)
    if sends_root:
        authority.configure_trust(tls)  # OpenSSL completes the chain that it sends from what it trusts.
    server = exit_stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    exit_stack.callback(server.shutdown)

    refusal = keyspan.run("connect", f"https://localhost:{server.server_port}/mcp", code=1).stderr

    assert "certificate" in refusal
    assert keyspan.hub_pid()
