import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit

from keyspan.ipc.requests import Add, Role
from keyspan.model import Options
from tests.guard.people import Person
from tests.guard.server import READS, WRITES, Server, as_text, scoped, tool


@pytest.fixture
def servers(keyspan, surroundings):
    """Starts a Server that needs no sign-in, and adds it as a connection."""

    def start(tools=None, name="demo", provider=None, **options):
        server = Server(tools, **options)
        surroundings.callback(server.stop)
        keyspan.ask(Add(server.url, Options(name=name, provider=provider)))
        return server

    return start


@pytest.fixture
def server(servers):
    """Connected as `demo`, with the tools read, write, destroy and unlabelled."""
    return servers()


@pytest.fixture
def spaced(keyspan, servers):
    """A server whose `read` and `write` take `space`, which is one of its `spaces`. None is chosen yet."""
    source = {"tool": "spaces", "argument": "space", "ambiguity": "which space"}
    (keyspan.home / "providers").mkdir()
    (keyspan.home / "providers" / "spaced.toml").write_text(
        tomlkit.dumps({"url": "http://127.0.0.1/unused", "ways": [], "spaces": source})
    )
    tools = [tool("read", READS, schema=scoped("space")), tool("write", WRITES, schema=scoped("space"))]
    server = servers([*tools, tool("spaces"), tool("status", READS)], provider="spaced")
    server.spaces = {"s1": "Home", "s2": "Work"}
    server.results["spaces"] = lambda _: as_text([{"id": id, "name": name} for id, name in server.spaces.items()])
    return server


@pytest.fixture
def person(keyspan):
    """Attached as the tray app is."""
    return Person(keyspan.control(Role.TRAY))


@pytest.fixture
def hasty_hub(keyspan):
    """Call it before anything else starts the hub."""

    def start(*limits):
        launcher = [sys.executable, "-P", str(Path(__file__).with_name("hasty_hub.py")), *limits]
        assert subprocess.run(launcher, stdout=subprocess.PIPE, check=True).stdout.strip() == b"ready"

    return start
