"""The proxy and the certificates follow the environment of the user's latest command."""

import json
import socket
import threading

import pytest
import trustme

from tests.net.proxy import Inside
from tests.support.assistant import MODERN, assert_works, error_of, text_from
from tests.support.server import text_result
from tests.support.waiting import PATIENCE, wait_until


@pytest.fixture
def demo(add_server, server, proxy):
    """A server that can be reached both directly and through the proxy."""
    added = add_server(server.tools)
    proxy.ports[f"127.0.0.1:{added.port}"] = added.port
    return added


@pytest.fixture
def with_proxy(proxy):
    return {"HTTPS_PROXY": proxy.url_with_password}


def uses(proxy, assistant):
    proxy.methods.clear()
    assert_works(assistant)
    return bool(proxy.methods)


@pytest.mark.parametrize("login", [{}, {"SSH_TTY": "/dev/pts/0"}], ids=["local", "ssh"])
def test_a_proxy_outlasts_stripped_clients_and_ends_with_a_command_that_lacks_it(
    keyspan, demo, proxy, with_proxy, login
):
    keyspan.run("list", env=login | with_proxy)
    keyspan.stop_hub()
    assistant = keyspan.assistant("demo", version=MODERN)
    assert uses(proxy, assistant)

    keyspan.run("list", env=login | with_proxy | {"NO_PROXY": "127.0.0.1"})
    assert not uses(proxy, assistant)
    keyspan.run("list", env=login | with_proxy)
    assert uses(proxy, assistant)

    keyspan.run("list", env=login)
    assert not uses(proxy, assistant)
    keyspan.stop_hub()
    assert not uses(proxy, assistant)


def test_an_assistants_own_proxy_is_not_ended_while_it_runs(keyspan, demo, proxy, with_proxy):
    assistant = keyspan.assistant("demo", version=MODERN, env=with_proxy)
    keyspan.run("list")
    assert uses(proxy, assistant)
    assistant.close()
    wait_until(lambda: keyspan.json("hub", "status")["bridges"] == 0)
    keyspan.run("list")
    assert not uses(proxy, keyspan.assistant("demo", version=MODERN))


def test_a_proxy_that_the_first_release_remembered_is_read_and_can_be_ended(keyspan, demo):
    keyspan.stop_hub()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        local = {"HTTPS_PROXY": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        (keyspan.home / "desktop.json").write_text(json.dumps({"version": 1, "local": local, "ssh": {}}))
        assistant = keyspan.bridge("demo", version=MODERN)
        assert "through the proxy" in error_of(assistant.start_call("echo"))["message"]
    keyspan.run("list")
    assert_works(assistant)


def test_an_authority_is_trusted_until_a_command_lacks_it(keyspan, providers, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    provider = providers(Inside, certificate=tmp_path / "server.pem")
    keyspan.run("connect", provider.url, "--name", "demo", env={"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca.pem")})
    assert_works(assistant := keyspan.assistant("demo"))
    keyspan.run("list")
    assert "not trusted" in error_of(assistant.start_call("echo", {"text": "hi"}))["message"]


def test_an_old_routes_connections_close_as_their_requests_end(keyspan, demo, with_proxy):
    def open_connections():
        return {each.socket for each in demo.exchanges if each.socket.fileno() >= 0}

    release, assistant = threading.Event(), keyspan.assistant("demo", version=MODERN)
    keyspan.run("rule", "demo", "work", "allow")
    demo.on["work"] = lambda _: release.wait(PATIENCE) and text_result("x" * 100_000)
    slow = assistant.start_call("work")
    demo.wait_for("work")
    for number in range(4):
        keyspan.run("list", env=with_proxy | {"NO_PROXY": f"127.0.0.1,{number}.test"})
        assert_works(assistant)
    wait_until(lambda: len(open_connections()) == 2, "only the slow call's connection and the newest to be open")
    release.set()
    assert len(text_from(slow)) == 100_000
    wait_until(lambda: len(open_connections()) == 1, "the slow call's connection to close")
