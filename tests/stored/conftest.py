import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from keyspan.demo.loopback import listen

pytest.register_assert_rewrite("tests.stored.sample")

from tests.stored.sample import PORT, Sample


@pytest.fixture
def server(exit_stack, providers, monkeypatch):
    """The provider that the samples were made with. A sign-in belongs to one origin, so its port is fixed."""
    exit_stack.enter_context(FileLock(Path(tempfile.gettempdir(), f"keyspan-tests-{PORT}.lock")))
    monkeypatch.setattr("keyspan.demo.provider.listen", lambda: listen(PORT))
    provider = providers()

    @provider.mcp.tool()
    def stamp() -> str:
        """The samples hold this tool's digest, so it must never change."""
        return "stamped"

    return provider


@pytest.fixture
def sample(server, keyspan):
    """The version 1 home whose secrets are in a file."""
    return Sample("key-file", keyspan, server)
