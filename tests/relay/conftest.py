"""The tests of one module share a hub. Each test has servers and connections of its own."""

import pytest

from tests.relay.rig import Relay
from tests.relay.server import Server
from tests.support.assistant import LEGACY, MODERN
from tests.support.lasting import lasting_installation


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with lasting_installation(tmp_path_factory.mktemp("user")) as installation:
        yield installation


@pytest.fixture
def relay(installation, surroundings):
    relay = Relay(installation)
    if not installation.hub_pid():
        relay.restart_hub()
    yield relay
    relay.close()


@pytest.fixture
def servers(surroundings):
    def start(*eras):
        server = Server(eras) if eras else Server()
        surroundings.callback(server.stop)
        return server

    return start


@pytest.fixture
def server(servers):
    return servers()


@pytest.fixture(params=[LEGACY, MODERN], ids=["legacy", "modern"])
def version(request):
    return request.param
