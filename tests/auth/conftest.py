import pytest

from tests.auth.direct_hub import DirectHub
from tests.auth.windows_keychain import WindowsKeychain


@pytest.fixture
def assistant(keyspan, provider):
    """Attached to the demo provider, which is signed in as "demo"."""
    keyspan.connect(provider)
    return keyspan.assistant("demo")


@pytest.fixture
async def direct(keyspan):
    hub = DirectHub(keyspan)
    yield hub
    await hub.stop()


@pytest.fixture
def windows_keychain(keyspan, monkeypatch):
    """For a hub in this process."""
    keychain = WindowsKeychain()
    keyspan.forget_key_file()
    monkeypatch.setattr("keyspan.auth.secrets.store.Keychain", lambda: keychain)
    return keychain
